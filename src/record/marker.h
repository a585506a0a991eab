/* The control batch that ends a transaction in one partition. Its one record
 * has the key (int16 0, int16 type) and the value (int16 0, int32 epoch of the
 * transaction coordinator). */
#pragma once

#include "record/builder.h"

struct marker {
    bool committed;
    int32_t coordinator_epoch;
};

/* False if the whole batch is anything else, or a marker that compaction emptied. */
bool marker_parse(const struct batch *batch, struct marker *marker);

/* Leaves the finished batch in `builder`. */
void marker_build(struct builder *builder, struct marker marker, int64_t producer_id,
                  int16_t producer_epoch, int64_t timestamp_ms);
