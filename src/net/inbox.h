/* Turns the bytes from a socket into frames. Zeroed is empty, and between
 * frames it holds no memory, so idle connections cost next to nothing. */
#pragma once

#include "net/channel.h"
#include "net/transport.h"

struct inbox {
    struct list frames;    /* whole, and not yet taken */
    struct frame *partial; /* being filled */
    size_t room;           /* in `partial`; less than its size until the owner allows that */
    size_t filled;         /* of `partial`, or else of `length` */
    uint8_t length[4];
    bool after_large; /* the last frame was large, so the next may well be */
};

/* Reads once. `events` and `owner` judge each frame's size. False when the connection is over. */
bool inbox_read(struct inbox *inbox, struct transport *transport,
                const struct channel_events *events, void *owner, struct error *error);

void inbox_free(struct inbox *inbox);
