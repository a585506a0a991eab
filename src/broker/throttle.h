/* Limits on the bytes that replicas copy while they are catching up: one for what a broker sends,
 * and one for what it receives.
 *
 * The leader applies both, since only it knows who is nearly in sync. A follower says in each
 * fetch how much it can take, and is told which records count against that. */
#pragma once

#include "cluster/config.h"

struct broker;
struct partition;

#define THROTTLE_NO_LIMIT INT64_MAX

/* Zeroed is ready. */
struct throttle {
    int64_t version; /* of the cluster, when the rate was looked up */
    int64_t rate;    /* bytes a second */
    int64_t filled_ms;
    double balance_bytes; /* batches are sent whole, so it can fall below 0 */
};

/* How much may be copied now; 0 if nothing. */
int64_t throttle_allowance(struct broker *broker, enum throttle_side side);

void throttle_spend(struct broker *broker, enum throttle_side side, int64_t size_bytes);

/* How long an allowance of 0 will last, or `limit_ms` if that is less. */
int64_t throttle_wait_ms(const struct broker *broker, enum throttle_side side, int64_t limit_ms);

/* Whether that side's limit covers a follower's fetch from `offset`, at the leader. */
bool throttle_covers(const struct partition *partition, enum throttle_side side, int32_t follower,
                     int64_t offset);
