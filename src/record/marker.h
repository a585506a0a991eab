/* The control batch that ends a transaction in one partition. Its one record
 * has the key (int16 0, int16 type) and the value (int16 0, int32 epoch of the
 * transaction coordinator). */
#pragma once

#include "record/batch.h"

struct marker {
    bool committed;
    int32_t coordinator_epoch;
};

/* False if the whole batch is anything else, or a marker that compaction emptied. */
bool marker_parse(const struct batch *batch, struct marker *marker);
