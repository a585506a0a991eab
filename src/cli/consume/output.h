/* Records on their way to standard output, in large writes.
 *
 * Where a reader can make a write wait, a worker does the writing, so the loop
 * goes on running. A failure is kept, and reported by the next output_check(). */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"

/* A write of this size is made from the cache, and costs little per byte. */
#define OUTPUT_WRITE_BYTES (256 * KIB)

struct output {
    struct buffer bytes; /* append here, and call output_spill() now and then */
    bool terminal;
    bool holding; /* nothing spills: its owner decides when to flush */
    int64_t flushed_bytes;
    int64_t written_bytes; /* those of them whose write has ended, and succeeded */

    struct loop *loop;
    bool can_wait;
    struct watch *hangup;
    bool pending;          /* the members below are then the worker's */
    struct buffer writing; /* afterwards its size is what was written */
    bool failed;
    struct error failure;
};

void output_open(struct output *output, struct loop *loop);

/* Ends the process by SIGPIPE as soon as the reader has gone, with no need for a write. */
void output_die_with_reader(struct output *output);

/* Starts writing all that has been appended. */
void output_flush(struct output *output);

static inline void output_spill(struct output *output)
{
    if (output->bytes.size >= OUTPUT_WRITE_BYTES && !output->holding)
        output_flush(output);
}

/* Writes large bytes from where they lie, if that can be done now. Else they are to be appended. */
bool output_write_large(struct output *output, struct slice bytes);

/* False if a write that has ended failed. */
bool output_check(const struct output *output, struct error *error);

/* Returns when everything has been written. */
bool output_close(struct output *output, struct error *error);
