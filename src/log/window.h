/* Reads a file front to back through one buffer. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

/* Bytes from the journal that belong in a file, and may not have reached it. */
struct patch {
    int64_t position;
    struct buffer bytes;
};

struct patches {
    ARRAY(struct patch) list; /* by position */
};

/* Zeroed but for the first three. */
struct window {
    int fd;                        /* -1 reads as an empty file */
    int64_t limit;                 /* nothing beyond it is read */
    const struct patches *patches; /* laid over the file; may be NULL */
    int64_t position;              /* of `bytes` */
    struct buffer bytes;
    size_t step_bytes;
    int error_number; /* of a read that failed */
};

/* The bytes from `position` on: at least `size` of them, unless the file ends or
 * fails first. They last until the next call. */
struct slice window_at(struct window *window, int64_t position, size_t size);

/* Closes the file too. */
void window_close(struct window *window);

void patches_add(struct patches *patches, int64_t position, struct slice bytes);

/* Creates the file if need be, and does not flush it. */
bool patches_write(const struct patches *patches, const char *path, struct error *error);
void patches_free(struct patches *patches);
