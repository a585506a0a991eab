/* Evens out how many items each node holds, with the fewest departures from where they began.
 * It serves for replicas and for leaderships alike.
 *
 * This is a minimum-cost flow. A node that holds too many passes one to a node that holds too few,
 * perhaps through others, along the cheapest path. A step costs 1 if it makes a new copy, nothing
 * if it only redirects one, and -1 if it takes one back. */
#pragma once

#include "cluster/broker_set.h"

struct leveller_item {
    struct broker_set holders; /* nodes from `node_count` on keep what they have, and get nothing */
    struct broker_set origin;  /* those that can have it for free */

    /* Between items that cost the same: a family is kept spread out, and then bytes even. */
    int32_t family;
    int64_t size_bytes;
};

struct levelling {
    struct leveller_item *items;
    int32_t item_count;
    int32_t family_count;
    int32_t node_count;

    /* Whether a holder may pass the item to a node that lacks it. The sets of holders that can be
     * reached must be the bases of a matroid, as "two of these" and "one in each rack" are. */
    bool (*allows)(const void *owner, int32_t item, int32_t from, int32_t to);
    const void *owner;
};

/* Each item must start with as few holders outside its origin as it can have. */
void leveller_run(const struct levelling *levelling);
