/* One simulated file: what readers see, what the disk holds, and the changes between them. */
#pragma once

#include "base/array.h"
#include "unit/dice.h"

#define PAGE_BYTES INT64_C(4096)
#define SECTOR_BYTES INT64_C(512)

/* Sparse bytes. Beyond `size` every page holds zeros. */
struct pages {
    ARRAY(uint8_t *) table;
    int64_t size;
    int64_t used; /* pages that take space */
};

/* Zeroed is an empty file. */
struct content {
    struct pages cached;
    struct pages stored;
    ARRAY(struct edit) edits;
};

size_t content_copy_out(const struct content *content, void *bytes, size_t size, int64_t position);

/* How many of `size` bytes at `position` can be written with `free_pages` more pages. */
int64_t content_room(const struct content *content, int64_t position, int64_t size,
                     int64_t free_pages);

void content_write(struct content *content, struct slice bytes, int64_t position);
void content_allocate(struct content *content, int64_t size);
void content_truncate(struct content *content, int64_t size);

void content_flush(struct content *content);

/* Keeps the size, and loses the bytes that were not flushed. */
void content_fail_flush(struct content *content);

/* Each change has that chance to be kept whole; the others are dropped or torn. */
void content_lose_power(struct content *content, struct dice *dice, int keep_percent);

void content_free(struct content *content);
