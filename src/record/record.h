/* Reading the records inside a batch. Each is, in signed varints:
 *
 *   length, one unused byte, timestamp delta, offset delta,
 *   key length, key, value length, value, header count,
 *   and for each header: name length, name, value length, value
 *
 * A length of -1 is null. builder.h writes them. */
#pragma once

#include "base/cursor.h"
#include "record/batch.h"

/* Its slices point into the batch, or into the reader if that was compressed. */
struct record {
    int64_t offset;
    int64_t timestamp_ms;
    struct slice key;
    struct slice value;
    int32_t header_count;
    struct slice headers; /* still encoded; see record_header_next() */
};

struct record_header {
    struct slice name;
    struct slice value;
};

/* Keeps its memory from batch to batch. Zeroed is ready. */
struct record_reader {
    struct cursor cursor;
    int32_t records_left;
    int64_t base_offset;
    int64_t base_timestamp_ms;
    bool same_time;            /* the broker set one time for the whole batch */
    size_t unpacked_max_bytes; /* of a batch; 0 for the most that any may have */
    struct buffer unpacked;
    struct codec codec;
};

/* Starts on a whole batch, and unpacks it if need be. */
bool record_reader_open(struct record_reader *reader, const struct batch *batch,
                        struct error *error);

/* After record_next() has returned false: whether the batch held just what it announced. */
bool record_reader_finish(const struct record_reader *reader, struct error *error);

void record_reader_free(struct record_reader *reader);

/* Takes the next header off `headers`, a cursor over a record's. */
static inline bool record_header_next(struct cursor *headers, struct record_header *header)
{
    header->name = cursor_take(headers, (uint64_t)cursor_varint(headers));
    header->value = cursor_take_nullable(headers, cursor_varint(headers));
    return !headers->failed;
}

/* False at the end of the batch, and at a malformed record. */
__attribute__((always_inline)) static inline bool record_next(struct record_reader *reader,
                                                              struct record *record)
{
    if (reader->records_left == 0)
        return false;
    struct cursor outer = reader->cursor;
    struct cursor fields = cursor_over(cursor_take(&outer, (uint64_t)cursor_varint(&outer)));
    cursor_int8(&fields);
    uint64_t timestamp_delta = (uint64_t)cursor_varint(&fields);
    uint64_t offset_delta = (uint64_t)cursor_varint(&fields);
    record->timestamp_ms =
        (int64_t)((uint64_t)reader->base_timestamp_ms + (reader->same_time ? 0 : timestamp_delta));
    record->offset = (int64_t)((uint64_t)reader->base_offset + offset_delta);
    record->key = cursor_take_nullable(&fields, cursor_varint(&fields));
    record->value = cursor_take_nullable(&fields, cursor_varint(&fields));
    int64_t header_count = cursor_varint(&fields);
    record->header_count = (int32_t)header_count;
    record->headers = cursor_rest(&fields);
    for (struct record_header header; header_count > 0 && record_header_next(&fields, &header);)
        header_count--;

    if (__builtin_expect(header_count != 0 || !cursor_finished(&fields), 0)) {
        cursor_fail(&reader->cursor);
        return false;
    }
    reader->cursor.at = outer.at;
    reader->records_left--;
    return true;
}

/* Finds the batch's first record that is at `floor_offset` or beyond, and at least that late. */
bool record_find_time(struct record_reader *reader, const struct batch *batch, int64_t floor_offset,
                      int64_t timestamp_ms, struct record *record);

/* What a broker needs to know of a producer's batch. */
struct record_summary {
    int64_t min_timestamp_ms;
    int64_t max_timestamp_ms;
    bool all_keyed;
};

/* Checks that every record is well formed and that their offsets count up by one. */
bool record_check_all(struct record_reader *reader, const struct batch *batch,
                      struct record_summary *summary, struct error *error);
