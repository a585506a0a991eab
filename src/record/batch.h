/* Kafka's v2 record batch, the one format from producer to disk to consumer.
 *
 *    0  base offset        int64        27  base timestamp     int64
 *    8  length of the rest int32        35  max timestamp      int64
 *   12  leader epoch       int32        43  producer id        int64
 *   16  magic, 2           int8         51  producer epoch     int16
 *   17  CRC-32C from 21 on uint32       53  base sequence      int32
 *   21  attributes         int16        57  record count       int32
 *   23  last offset delta  int32        61  records, perhaps compressed
 *
 * The checksum leaves out the offset and the epoch, so a broker stamps those
 * without touching the rest. record.h has what is inside. */
#pragma once

#include "base/memory.h"
#include "record/codec.h"

#define BATCH_HEADER_BYTES 61

/* No setting can raise these: the largest batch, and the most that one unpacks to. */
#define BATCH_MAX_BYTES (64 * MIB)
#define BATCH_UNPACKED_MAX_BYTES (128 * MIB)

enum batch_attribute {
    BATCH_CODEC_MASK = 0x07,
    BATCH_LOG_APPEND_TIME = 0x08, /* every record's time is max_timestamp_ms */
    BATCH_TRANSACTIONAL = 0x10,
    BATCH_CONTROL = 0x20,
    BATCH_DELETE_HORIZON = 0x40, /* base_timestamp_ms says when tombstones may go */
};

/* A parsed header. */
struct batch {
    const uint8_t *start; /* where it was parsed from */
    size_t size;          /* of the whole batch */
    int64_t base_offset;
    int32_t leader_epoch;
    uint32_t checksum;
    int16_t attributes;
    int32_t last_offset_delta;
    int64_t base_timestamp_ms;
    int64_t max_timestamp_ms;
    int64_t producer_id; /* -1 without idempotence */
    int16_t producer_epoch;
    int32_t base_sequence;
    int32_t record_count;
};

enum batch_status {
    BATCH_WHOLE,
    BATCH_PARTIAL,    /* the header is parsed, and the body is cut short */
    BATCH_NO_HEADER,  /* too few bytes to tell */
    BATCH_OLD_FORMAT, /* magic 0 or 1 */
    BATCH_MALFORMED,
};

/* Parses the header that starts `bytes`. It does not check the checksum. */
enum batch_status batch_parse(struct slice bytes, struct batch *batch);

/* Takes the next whole batch off `rest`; false if none is there. */
bool batch_next(struct slice *rest, struct batch *batch);

/* For a search through damage: how far on another batch might begin. At least 1. */
size_t batch_next_candidate(struct slice bytes);

/* Whether a whole batch matches its checksum. */
bool batch_intact(const struct batch *batch);

/* Writes `batch` as the header of the `batch->size` bytes at `start`, with a
 * fresh checksum, and points `batch` there. */
void batch_seal(struct batch *batch, uint8_t *start);

/* Sets what the checksum leaves out, at `start` and in `batch`. */
void batch_stamp(struct batch *batch, uint8_t *start, int64_t base_offset, int32_t leader_epoch);

static inline struct slice batch_bytes(const struct batch *batch)
{
    return slice_make(batch->start, batch->size);
}

static inline struct slice batch_body(const struct batch *batch)
{
    return slice_after(batch_bytes(batch), BATCH_HEADER_BYTES);
}

static inline enum codec_kind batch_codec(const struct batch *batch)
{
    return (enum codec_kind)(batch->attributes & BATCH_CODEC_MASK);
}

/* The offset that follows its last. */
static inline int64_t batch_end_offset(const struct batch *batch)
{
    return batch->base_offset + batch->last_offset_delta + 1;
}

/* Sequence numbers wrap from INT32_MAX to 0. */
static inline int32_t batch_sequence_after(int32_t sequence, int64_t count)
{
    return (int32_t)((sequence + count) & INT32_MAX);
}
