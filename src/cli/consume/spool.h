/* Bytes that are written and then read once, of which only so many stay in memory. */
#pragma once

#include "base/buffer.h"

/* Zeroed is empty. */
struct spool {
    struct buffer bytes; /* the last of them: append here, and call spool_spill() */
    int fd;              /* unless 0, a file with no name that holds those before */
    int64_t filed_bytes;
    int64_t read_bytes;
};

bool spool_spill(struct spool *spool, struct error *error);

/* Appends the next bytes, or none at the end. */
bool spool_read(struct spool *spool, struct buffer *out, struct error *error);

void spool_free(struct spool *spool);
