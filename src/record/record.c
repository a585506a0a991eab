#include "record/record.h"

bool record_reader_open(struct record_reader *reader, const struct batch *batch,
                        struct error *error)
{
    struct slice records = batch_body(batch);
    reader->records_left = 0;
    /* Compaction can leave a header with no body at all. */
    if (batch_codec(batch) != CODEC_NONE && (batch->record_count > 0 || records.size > 0)) {
        reader->unpacked.size = 0;
        size_t max_bytes =
            reader->unpacked_max_bytes ? reader->unpacked_max_bytes : BATCH_UNPACKED_MAX_BYTES;
        if (!codec_decompress(&reader->codec, batch_codec(batch), records, max_bytes,
                              &reader->unpacked, error))
            return false;
        records = buffer_slice(&reader->unpacked);
    }
    reader->cursor = cursor_over(records);
    reader->records_left = batch->record_count;
    reader->base_offset = batch->base_offset;
    reader->same_time = batch->attributes & BATCH_LOG_APPEND_TIME;
    reader->base_timestamp_ms =
        reader->same_time ? batch->max_timestamp_ms : batch->base_timestamp_ms;
    return true;
}

bool record_reader_finish(const struct record_reader *reader, struct error *error)
{
    if (reader->cursor.failed)
        return error_set(error, ERROR_DATA, "a record is malformed or missing");
    return cursor_finished(&reader->cursor) ||
           error_set(error, ERROR_DATA, "a batch holds more than the records it announces");
}

void record_reader_free(struct record_reader *reader)
{
    buffer_free(&reader->unpacked);
    codec_free(&reader->codec);
}

bool record_find_time(struct record_reader *reader, const struct batch *batch, int64_t floor_offset,
                      int64_t timestamp_ms, struct record *record)
{
    struct error ignored;
    if (batch->max_timestamp_ms < timestamp_ms || !record_reader_open(reader, batch, &ignored))
        return false;
    while (record_next(reader, record))
        if (record->offset >= floor_offset && record->timestamp_ms >= timestamp_ms)
            return true;
    return false;
}

bool record_check_all(struct record_reader *reader, const struct batch *batch,
                      struct record_summary *summary, struct error *error)
{
    if (batch->record_count - 1 != batch->last_offset_delta)
        return error_set(error, ERROR_DATA, "a batch's record count and last offset disagree");
    if (!record_reader_open(reader, batch, error))
        return false;
    int64_t min_timestamp_ms = INT64_MAX;
    int64_t max_timestamp_ms = -1;
    bool all_keyed = true;
    int64_t expected = batch->base_offset;
    for (struct record record; record_next(reader, &record);) {
        if (record.offset != expected++)
            return error_set(error, ERROR_DATA, "offsets inside a batch do not count up by one");
        max_timestamp_ms = MAX(max_timestamp_ms, record.timestamp_ms);
        min_timestamp_ms = MIN(min_timestamp_ms, record.timestamp_ms);
        all_keyed &= record.key.data != NULL;
    }
    *summary = (struct record_summary){min_timestamp_ms, max_timestamp_ms, all_keyed};
    return record_reader_finish(reader, error);
}
