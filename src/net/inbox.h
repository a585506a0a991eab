/* Turns the bytes from a socket into frames. Zeroed is empty, and between
 * frames it holds no memory, so idle connections cost next to nothing. */
#pragma once

#include "net/channel.h"

struct inbox {
    struct list frames;    /* whole, and not yet taken */
    struct frame *partial; /* being filled */
    size_t filled;         /* of `partial`, or else of `length` */
    uint8_t length[4];
    bool after_large; /* the last frame was large, so the next may well be */
};

/* Reads from `fd` once. False when the connection is over; see channel_events. */
bool inbox_read(struct inbox *inbox, int fd, size_t frame_max_bytes, struct error *error);

void inbox_free(struct inbox *inbox);
