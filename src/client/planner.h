/* Where replicas should lie. It does no I/O, and the same input gives the same plan.
 *
 * Its aims, each as far as those before it allow:
 *
 *  1. A partition's replicas spread over as many racks as they can.
 *  2. Brokers hold the same number of replicas.
 *  3. The fewest replicas are copied.
 *  4. Brokers are the preferred leader of the same number of partitions.
 *
 * Where that leaves a choice, it keeps each topic spread out, and evens out the bytes. */
#pragma once

#include "base/slice.h"
#include "cluster/broker_set.h"

enum planner_role {
    PLANNER_OPEN,
    PLANNER_DOWN,     /* keeps what it has, and gets nothing */
    PLANNER_DRAINING, /* loses everything */
};

struct planner_broker {
    int32_t id;
    struct slice rack; /* with none, it shares a rack with nobody */
    enum planner_role role;
};

struct planner_partition {
    int32_t topic; /* numbered from 0 */
    int64_t size_bytes;
    int32_t replica_count; /* that it should have */
    struct broker_set from;
    struct broker_set to; /* the result; it is short if there are too few brokers */
};

/* `brokers` has all that the partitions name. */
void planner_run(const struct planner_broker *brokers, int32_t broker_count,
                 struct planner_partition *partitions, int32_t partition_count);
