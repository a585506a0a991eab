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
