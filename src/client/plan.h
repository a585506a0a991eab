/* Moves of replicas, as they are planned, written down, and found under way. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "cluster/broker_set.h"

/* The first replica of each set is the preferred leader. */
struct move {
    const char *topic;
    int32_t partition;
    struct broker_set from;
    struct broker_set to;
    int32_t line; /* of the file that it was read from */
};

/* Zeroed is empty. */
struct plan {
    ARRAY(struct move) moves; /* a topic's stand together */
    struct arena arena;
};

void plan_free(struct plan *plan);

/* Whether that move of the plan is the first of its topic. */
bool plan_starts_topic(const struct plan *plan, const struct move *move);

/* Removes the moves that change nothing. */
void plan_drop_idle(struct plan *plan);

static inline struct broker_set move_newcomers(const struct move *move)
{
    return broker_set_minus(&move->to, &move->from);
}
