#include "record/builder.h"

void builder_reset(struct builder *builder)
{
    builder->bytes.size = 0;
    buffer_extend(&builder->bytes, BATCH_HEADER_BYTES);
    builder->batch = (struct batch){
        .leader_epoch = -1,
        .base_timestamp_ms = -1,
        .max_timestamp_ms = -1,
        .producer_id = -1,
        .producer_epoch = -1,
        .base_sequence = -1,
    };
}

void builder_free(struct builder *builder)
{
    buffer_free(&builder->bytes);
}

void builder_encode_header(struct buffer *headers, struct record_header header)
{
    buffer_put_uvarint(headers, bytes_zigzag((int64_t)header.name.size));
    buffer_append(headers, header.name);
    buffer_put_uvarint(headers, bytes_zigzag(builder_length_of(header.value)));
    buffer_append(headers, header.value);
}

__attribute__((always_inline)) static inline size_t
store_values(struct builder *builder, struct record record, int64_t timestamp_delta,
             const struct slice *values, size_t count, size_t limit_bytes)
{
    uint8_t *at = buffer_reserve(&builder->bytes, limit_bytes - builder->bytes.size);
    const uint8_t *end = builder->bytes.data + limit_bytes;
    int32_t first_delta = builder->batch.record_count;
    size_t added = 0;
    for (; added < count; added++) {
        record.value = values[added];
        if (builder_bound(&record) > (size_t)(end - at))
            break;
        at = builder_store(at, record, timestamp_delta, first_delta + (int32_t)added);
    }
    builder->bytes.size = (size_t)(at - builder->bytes.data);
    builder->batch.record_count += (int32_t)added;
    builder->batch.last_offset_delta = builder->batch.record_count - 1;
    return added;
}

size_t builder_add_values(struct builder *builder, const struct record *like,
                          const struct slice *values, size_t count, size_t limit_bytes)
{
    int64_t delta = builder_note_time(&builder->batch, like->timestamp_ms);
    /* Bare lines are the commonest case, and the compiler makes much of the constants. */
    if (like->key.data == NULL && like->header_count == 0)
        return store_values(builder, (struct record){0}, delta, values, count, limit_bytes);
    return store_values(builder, *like, delta, values, count, limit_bytes);
}

void builder_compress(struct builder *builder, enum codec_kind kind, struct codec *codec,
                      struct buffer *scratch)
{
    if (kind == CODEC_NONE)
        return;
    struct slice plain = slice_after(buffer_slice(&builder->bytes), BATCH_HEADER_BYTES);
    scratch->size = 0;
    codec_compress(codec, kind, plain, scratch);
    if (scratch->size >= plain.size)
        return;
    builder->bytes.size = BATCH_HEADER_BYTES;
    buffer_append(&builder->bytes, buffer_slice(scratch));
    builder->batch.attributes = (int16_t)(builder->batch.attributes | (int)kind);
}

struct slice builder_finish(struct builder *builder)
{
    builder->batch.size = builder->bytes.size;
    batch_seal(&builder->batch, builder->bytes.data);
    return batch_bytes(&builder->batch);
}
