/* When a log's records arrived, by the brokers' clocks. Retention goes by this,
 * because a producer's timestamps can say anything.
 *
 * The map is sparse: it may take a record for younger than it is, by a second
 * or a 32nd of its age, and never for older. Zeroed is empty. */
#pragma once

#include "log/format.h"

struct arrivals {
    ARRAY(struct arrival) spans;
};

/* Records that the log reached `end_offset` at `time_ms`. */
void arrivals_add(struct arrivals *arrivals, int64_t end_offset, int64_t time_ms);

/* An offset below which everything had arrived by `time_ms`, or -1. */
int64_t arrivals_end_by(const struct arrivals *arrivals, int64_t time_ms);

/* Forget what lies outside the log. */
void arrivals_trim(struct arrivals *arrivals, int64_t start_offset);
void arrivals_truncate(struct arrivals *arrivals, int64_t end_offset);
