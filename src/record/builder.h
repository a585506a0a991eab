/* Writing a batch, record by record. */
#pragma once

#include "record/record.h"

/* The most that a record takes beyond its key, value and encoded headers. */
#define BUILDER_RECORD_OVERHEAD_BYTES 36

/* Zeroed is ready for builder_reset(). */
struct builder {
    struct buffer bytes; /* room for the header, then the records */
    struct batch batch;  /* the header so far; set the producer's fields before finishing */
};

/* Starts an empty batch at offset 0 with no producer, in the memory it has. */
void builder_reset(struct builder *builder);
void builder_free(struct builder *builder);

/* Appends one header to `headers`, in the form that a record carries. */
void builder_encode_header(struct buffer *headers, struct record_header header);

/* Compresses the records, unless that gains nothing. `scratch` is working memory. */
void builder_compress(struct builder *builder, enum codec_kind kind, struct codec *codec,
                      struct buffer *scratch);

/* Writes the header and returns the batch. After a change to `builder->batch`
 * it can be called again. */
struct slice builder_finish(struct builder *builder);

static inline int64_t builder_length_of(struct slice field)
{
    return field.data ? (int64_t)field.size : -1;
}

static inline uint8_t *builder_copy(uint8_t *at, struct slice bytes)
{
    if (bytes.size > 0)
        memcpy(at, bytes.data, bytes.size);
    return at + bytes.size;
}

/* The most that a record can take in a batch. */
static inline size_t builder_bound(const struct record *record)
{
    return record->key.size + record->value.size + record->headers.size +
           BUILDER_RECORD_OVERHEAD_BYTES;
}

/* Enters a record's time in the header, and returns the delta that the record carries. */
static inline int64_t builder_note_time(struct batch *batch, int64_t timestamp_ms)
{
    if (batch->record_count == 0 && !(batch->attributes & BATCH_DELETE_HORIZON))
        batch->base_timestamp_ms = timestamp_ms;
    batch->max_timestamp_ms = MAX(batch->max_timestamp_ms, timestamp_ms);
    return (int64_t)((uint64_t)timestamp_ms - (uint64_t)batch->base_timestamp_ms);
}

/* Writes a record where there is room for its bound, and returns its end. */
__attribute__((always_inline)) static inline uint8_t *
builder_store(uint8_t *at, struct record record, int64_t timestamp_delta, int32_t offset_delta)
{
    int64_t key_length = builder_length_of(record.key);
    int64_t value_length = builder_length_of(record.value);
    size_t size = 1 + bytes_varint_size(timestamp_delta) + bytes_varint_size(offset_delta) +
                  bytes_varint_size(key_length) + record.key.size +
                  bytes_varint_size(value_length) + record.value.size +
                  bytes_varint_size(record.header_count) + record.headers.size;
    at = bytes_store_varint(at, (int64_t)size);
    *at++ = 0;
    at = bytes_store_varint(at, timestamp_delta);
    at = bytes_store_varint(at, offset_delta);
    at = builder_copy(bytes_store_varint(at, key_length), record.key);
    at = builder_copy(bytes_store_varint(at, value_length), record.value);
    return builder_copy(bytes_store_varint(at, record.header_count), record.headers);
}

/* Adds a record at `offset_delta` from the batch's base, which must rise. */
__attribute__((always_inline)) static inline void
builder_add_at(struct builder *builder, const struct record *record, int32_t offset_delta)
{
    int64_t timestamp_delta = builder_note_time(&builder->batch, record->timestamp_ms);
    builder->batch.last_offset_delta = offset_delta;
    builder->batch.record_count++;
    uint8_t *start = buffer_reserve(&builder->bytes, builder_bound(record));
    builder->bytes.size +=
        (size_t)(builder_store(start, *record, timestamp_delta, offset_delta) - start);
}

/* Adds a record at the next offset; its own `offset` is ignored. */
__attribute__((always_inline)) static inline void builder_add(struct builder *builder,
                                                              const struct record *record)
{
    builder_add_at(builder, record, builder->batch.record_count);
}

/* Adds records that are as `like` but for their values, for as long as the batch
 * is sure to stay within `limit_bytes`, as it must with the first. Returns how many. */
size_t builder_add_values(struct builder *builder, const struct record *like,
                          const struct slice *values, size_t count, size_t limit_bytes);
