/* Making a plan for a running cluster, and seeing whether a plan still fits it. */
#pragma once

#include "client/plan.h"
#include "client/roster.h"

struct planning_goal {
    ARRAY(int32_t) draining;
    int32_t replica_count; /* -1 keeps each partition's */
    bool named;            /* else the cluster's own topics lose no replica */
};

/* Evens out the spans' partitions. One with no leader cannot be copied, and is left out. */
bool planning_make(struct client *client, const struct spans *spans, const struct roster *brokers,
                   const struct planning_goal *goal, struct plan *plan, struct error *error);

/* A failure names the line. */
bool planning_check(struct client *client, const struct roster *brokers, const struct plan *plan,
                    struct error *error);
