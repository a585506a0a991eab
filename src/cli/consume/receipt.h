/* How much of standard output has been delivered: taken out of a pipe or a socket by its reader,
 * flushed to a file's disk, or else just written. */
#pragma once

#include "cli/consume/output.h"

enum receipt_kind { RECEIPT_WRITTEN, RECEIPT_PIPE, RECEIPT_SOCKET, RECEIPT_FILE };

struct receipt {
    struct output *output;
    enum receipt_kind kind;
    int64_t delivered_bytes;
    bool reader_gone;
    struct watch *hangup;

    /* What had been delivered when this period of time began, and the one before it. */
    int64_t period_ms;
    int64_t period_bytes[2];

    bool flushing; /* the next two are then the worker's */
    int64_t flushing_bytes;
    int flush_errno;
};

void receipt_open(struct receipt *receipt, struct output *output);
void receipt_close(struct receipt *receipt);

/* Whether there is a reader who may leave bytes lying. No event tells when it takes them. */
static inline bool receipt_has_reader(const struct receipt *receipt)
{
    return receipt->kind == RECEIPT_PIPE || receipt->kind == RECEIPT_SOCKET;
}

/* Moves `delivered_bytes`. With `flush` it has a file flushed, and stops the loop when that is
 * done. It fails if a flush has. */
bool receipt_update(struct receipt *receipt, bool flush, struct error *error);

/* For what a command has written: if standard output is a file, returns once it is flushed. */
bool receipt_flush(struct loop *loop, struct error *error);

/* How much may be on its way: about what the reader takes in a second. So a slow reader soon
 * catches up when its partitions are to change hands. */
int64_t receipt_allowance_bytes(const struct receipt *receipt);
