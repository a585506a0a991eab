#include "record/batch.h"

#include "base/cursor.h"
#include "record/checksum.h"

#include <assert.h>

#define MAGIC 2
#define MAGIC_AT 16
#define CHECKSUM_AT 17
#define CHECKED_FROM 21

/* The offset and the length itself are not part of the length. */
#define LENGTH_EXCLUDES 12

/* Keeps arithmetic on offsets from overflowing. */
#define BASE_OFFSET_MAX (INT64_MAX / 2)

enum batch_status batch_parse(struct slice bytes, struct batch *batch)
{
    if (bytes.size > MAGIC_AT && bytes.data[MAGIC_AT] != MAGIC)
        return bytes.data[MAGIC_AT] < MAGIC ? BATCH_OLD_FORMAT : BATCH_MALFORMED;
    if (bytes.size < BATCH_HEADER_BYTES)
        return BATCH_NO_HEADER;

    struct cursor cursor = cursor_over(slice_make(bytes.data, BATCH_HEADER_BYTES));
    batch->start = bytes.data;
    batch->base_offset = cursor_int64(&cursor);
    batch->size = (size_t)(uint32_t)cursor_int32(&cursor) + LENGTH_EXCLUDES;
    batch->leader_epoch = cursor_int32(&cursor);
    cursor_int8(&cursor);
    batch->checksum = (uint32_t)cursor_int32(&cursor);
    batch->attributes = cursor_int16(&cursor);
    batch->last_offset_delta = cursor_int32(&cursor);
    batch->base_timestamp_ms = cursor_int64(&cursor);
    batch->max_timestamp_ms = cursor_int64(&cursor);
    batch->producer_id = cursor_int64(&cursor);
    batch->producer_epoch = cursor_int16(&cursor);
    batch->base_sequence = cursor_int32(&cursor);
    batch->record_count = cursor_int32(&cursor);

    if (batch->size < BATCH_HEADER_BYTES || batch->size > BATCH_MAX_BYTES ||
        batch->base_offset < -1 || batch->base_offset > BASE_OFFSET_MAX ||
        batch->last_offset_delta < 0 || batch->record_count < 0)
        return BATCH_MALFORMED;
    return batch->size <= bytes.size ? BATCH_WHOLE : BATCH_PARTIAL;
}

bool batch_next(struct slice *rest, struct batch *batch)
{
    if (batch_parse(*rest, batch) != BATCH_WHOLE)
        return false;
    *rest = slice_after(*rest, batch->size);
    return true;
}

size_t batch_next_candidate(struct slice bytes)
{
    assert(bytes.size >= BATCH_HEADER_BYTES);
    struct slice rest = slice_after(bytes, MAGIC_AT + 1);
    const uint8_t *magic = memchr(rest.data, MAGIC, rest.size);
    return 1 + (magic ? (size_t)(magic - rest.data) : rest.size);
}

bool batch_intact(const struct batch *batch)
{
    return checksum_of(slice_after(batch_bytes(batch), CHECKED_FROM)) == batch->checksum;
}

void batch_seal(struct batch *batch, uint8_t *start)
{
    batch->start = start;
    batch_stamp(batch, start, batch->base_offset, batch->leader_epoch);
    bytes_store32(start + 8, (int32_t)(batch->size - LENGTH_EXCLUDES));
    start[MAGIC_AT] = MAGIC;
    bytes_store16(start + 21, batch->attributes);
    bytes_store32(start + 23, batch->last_offset_delta);
    bytes_store64(start + 27, batch->base_timestamp_ms);
    bytes_store64(start + 35, batch->max_timestamp_ms);
    bytes_store64(start + 43, batch->producer_id);
    bytes_store16(start + 51, batch->producer_epoch);
    bytes_store32(start + 53, batch->base_sequence);
    bytes_store32(start + 57, batch->record_count);
    batch->checksum = checksum_of(slice_after(batch_bytes(batch), CHECKED_FROM));
    bytes_store32(start + CHECKSUM_AT, (int32_t)batch->checksum);
}

void batch_stamp(struct batch *batch, uint8_t *start, int64_t base_offset, int32_t leader_epoch)
{
    batch->base_offset = base_offset;
    batch->leader_epoch = leader_epoch;
    bytes_store64(start, base_offset);
    bytes_store32(start + 12, leader_epoch);
}
