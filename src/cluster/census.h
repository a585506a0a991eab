/* The health of the whole cluster in a few numbers, for both daemons' metrics and logs. */
#pragma once

#include "base/metrics.h"
#include "cluster/cluster.h"

struct census {
    int32_t offline;          /* partitions with no leader */
    int32_t unwritable;       /* with one, but too few in sync to commit */
    int32_t under_replicated; /* with a replica out of sync, unless a move is adding it */
    int32_t moving;
};

struct census census_take(const struct cluster *cluster);

void census_report(const struct cluster *cluster, struct metrics *page);
