/* Decompressing a parcel ahead of its reader, on a worker thread.
 *
 * It is only ever a shortcut. At a batch that is damaged, or too large to be
 * held ahead of time, it stops and leaves the rest as it was for the reader. */
#pragma once

#include "base/loop.h"
#include "client/parcel.h"

/* Zeroed is ready. It keeps its memory from parcel to parcel. */
struct unpacker {
    struct loop *loop;
    bool pending; /* nothing here may be touched until it is false; the loop is stopped then */

    /* The first batches, checked and decompressed, and those that follow them. */
    struct buffer plain;
    struct slice rest;
    struct codec codec;
};

void unpacker_start(struct unpacker *unpacker, struct loop *loop, const struct parcel *parcel);
void unpacker_free(struct unpacker *unpacker);
