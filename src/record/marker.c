#include "record/marker.h"

enum { TYPE_ABORT, TYPE_COMMIT };

bool marker_parse(const struct batch *batch, struct marker *marker)
{
    if (!(batch->attributes & BATCH_CONTROL) || batch_codec(batch) != CODEC_NONE)
        return false;
    struct record_reader reader = {0};
    struct record record;
    struct error ignored;
    if (!record_reader_open(&reader, batch, &ignored) || !record_next(&reader, &record))
        return false;
    struct cursor key = cursor_over(record.key);
    struct cursor value = cursor_over(record.value);
    cursor_int16(&key);
    cursor_int16(&value);
    int16_t type = cursor_int16(&key);
    *marker = (struct marker){type == TYPE_COMMIT, cursor_int32(&value)};
    return !key.failed && !value.failed && (type == TYPE_ABORT || type == TYPE_COMMIT);
}

void marker_build(struct builder *builder, struct marker marker, int64_t producer_id,
                  int16_t producer_epoch, int64_t timestamp_ms)
{
    uint8_t key[4] = {0};
    uint8_t value[6] = {0};
    bytes_store16(key + 2, marker.committed ? TYPE_COMMIT : TYPE_ABORT);
    bytes_store32(value + 2, marker.coordinator_epoch);
    builder_reset(builder);
    builder_add(builder, &(struct record){.timestamp_ms = timestamp_ms,
                                          .key = SLICE_OF(key),
                                          .value = SLICE_OF(value)});
    builder->batch.attributes = BATCH_TRANSACTIONAL | BATCH_CONTROL;
    builder->batch.producer_id = producer_id;
    builder->batch.producer_epoch = producer_epoch;
    builder_finish(builder);
}
