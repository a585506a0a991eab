/* Where each leader epoch begins in a log. Two replicas that agree on an
 * offset's epoch agree on everything before it. Zeroed is empty. */
#pragma once

#include "log/format.h"

struct epochs {
    ARRAY(struct epoch_start) starts;
};

/* Records that `epoch` is in force from `offset` on, if it is not already. */
void epochs_begin(struct epochs *epochs, int32_t epoch, int64_t offset);

/* The epoch in force at `offset`, or -1. */
int32_t epochs_at(const struct epochs *epochs, int64_t offset);

/* The greatest known epoch not above `epoch`, and the offset where it ends.
 * An epoch older than all that are known ends where the first of them begins. */
struct epoch_start epochs_end_of(const struct epochs *epochs, int32_t epoch, int64_t log_end);

/* Forget what lies outside the log. */
void epochs_trim(struct epochs *epochs, int64_t start_offset);
void epochs_truncate(struct epochs *epochs, int64_t end_offset);
