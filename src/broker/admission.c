#include "broker/admission.h"

#include "base/clock.h"
#include "cluster/shippers.h"

#define ZSTD_PRODUCE_VERSION 7
#define USUAL_RATIO_MAX 64
#define USUAL_UNPACKED_MAX_BYTES (32 * MIB)
#define UNPACKED_MAX_BYTES (256 * MIB)

static void check_header(struct admission *admission, int16_t produce_version)
{
    const struct batch *batch = &admission->batch;
    bool idempotent = batch->producer_id >= 0;
    if (!batch_intact(batch))
        admission_refuse(admission, KAFKA_CORRUPT_MESSAGE, "the batch does not match its checksum");
    else if (batch->attributes & (BATCH_CONTROL | BATCH_DELETE_HORIZON))
        admission_refuse(admission, KAFKA_INVALID_RECORD, "only a broker may write such a batch");
    else if (batch->attributes & BATCH_LOG_APPEND_TIME)
        admission_refuse(admission, KAFKA_INVALID_TIMESTAMP,
                         "only a broker may set the append time");
    else if (idempotent ? batch->base_sequence < 0 || batch->producer_epoch < 0
                        : batch->attributes & BATCH_TRANSACTIONAL)
        admission_refuse(admission, KAFKA_INVALID_RECORD,
                         "the batch's producer fields are not valid");
    else if (batch_codec(batch) >= CODEC_COUNT ||
             (batch_codec(batch) == CODEC_ZSTD && produce_version < ZSTD_PRODUCE_VERSION))
        admission_refuse(admission, KAFKA_UNSUPPORTED_COMPRESSION_TYPE,
                         "the request's version has no such compression");
}

void admission_parse(struct admission *admission, struct slice records, int16_t produce_version)
{
    admission->bytes = (uint8_t *)records.data;
    enum batch_status status = batch_parse(records, &admission->batch);
    if (records.size > BATCH_MAX_BYTES)
        admission_refuse(admission, KAFKA_MESSAGE_TOO_LARGE,
                         "the batch is larger than any topic takes");
    else if (status == BATCH_OLD_FORMAT)
        admission_refuse(admission, KAFKA_INVALID_RECORD,
                         "the batch is in a format older than version 2");
    else if (status != BATCH_WHOLE && records.size > 0)
        admission_refuse(admission, KAFKA_CORRUPT_MESSAGE, "the batch is malformed or cut short");
    else if (status != BATCH_WHOLE || admission->batch.size != records.size)
        admission_refuse(admission, KAFKA_INVALID_RECORD,
                         "a partition takes exactly one batch a request");
    else
        check_header(admission, produce_version);
}

static bool holds_own_positions(const struct admission *admission, struct record_reader *reader)
{
    bool owned = (admission->batch.attributes & BATCH_TRANSACTIONAL) &&
                 record_reader_open(reader, &admission->batch, &(struct error){0});
    for (struct record record; owned && record_next(reader, &record);)
        owned = shippers_id_owns(admission->shipper, record.key);
    return owned;
}

void admission_check_records(struct admission *admission, struct record_reader *reader)
{
    struct error error;
    if (admission->code == KAFKA_NONE &&
        !record_check_all(reader, &admission->batch, &admission->summary, &error))
        admission_refuse(admission, KAFKA_INVALID_RECORD,
                         "the batch's records are malformed, or unpack to more than 128 MiB");
    admission->owned = admission->shipper.data && admission->code == KAFKA_NONE &&
                       holds_own_positions(admission, reader);
}

size_t admission_room(size_t request_bytes, bool bulky)
{
    return bulky ? UNPACKED_MAX_BYTES
                 : MIN(MAX(USUAL_RATIO_MAX * request_bytes, MIB), USUAL_UNPACKED_MAX_BYTES);
}

static void take_rules(struct admission *admission, const struct config *config)
{
    bool any_time =
        config->timestamp_type == TIMESTAMP_LOG_APPEND || admission->summary.max_timestamp_ms < 0 ||
        MIN(config->timestamp_before_max_ms, config->timestamp_after_max_ms) == INT64_MAX;
    int64_t now_ms = any_time ? 0 : clock_wall_ms();
    admission->needs_keys = config->cleanup_policy & CLEANUP_COMPACT;
    admission->earliest_ms = any_time ? INT64_MIN : now_ms - config->timestamp_before_max_ms;
    admission->latest_ms =
        any_time ? INT64_MAX : now_ms + MIN(config->timestamp_after_max_ms, INT64_MAX - now_ms);
    admission->has_rules = admission->needs_keys || !any_time;
}

static bool in_time(const struct admission *admission, int64_t first_ms, int64_t last_ms)
{
    return first_ms >= admission->earliest_ms && last_ms <= admission->latest_ms;
}

void admission_finish(struct admission *admission, const struct config *config)
{
    struct batch *batch = &admission->batch;
    bool append_time = config->timestamp_type == TIMESTAMP_LOG_APPEND;
    take_rules(admission, config);
    if (config->mirror_enable) {
        admission_refuse(
            admission, KAFKA_POLICY_VIOLATION,
            "the topic is a mirror, and takes no other records until 'mq-replicate promote'");
    } else if ((int64_t)batch->size > config->max_message_bytes) {
        admission_refuse(admission, KAFKA_MESSAGE_TOO_LARGE,
                         "the batch is larger than max.message.bytes");
    } else if (admission->needs_keys && !admission->summary.all_keyed) {
        admission_refuse(admission, KAFKA_INVALID_RECORD,
                         "a compacted topic takes only records that have a key");
    } else if (!in_time(admission, admission->summary.min_timestamp_ms,
                        admission->summary.max_timestamp_ms)) {
        admission_refuse(admission, KAFKA_INVALID_TIMESTAMP,
                         "a timestamp is outside the topic's range");
    } else if (append_time || batch->max_timestamp_ms != admission->summary.max_timestamp_ms) {
        /* Some clients leave the latest time out of the header, and searches rely on it. */
        batch->max_timestamp_ms =
            append_time ? clock_wall_ms() : admission->summary.max_timestamp_ms;
        batch->attributes =
            (int16_t)(batch->attributes | (append_time ? BATCH_LOG_APPEND_TIME : 0));
        batch_seal(batch, admission->bytes);
    }
}

void admission_name_culprits(const struct admission *admission, size_t *room_bytes,
                             struct produce_response_partition *answer, struct arena *arena)
{
    if (!admission->has_rules || *room_bytes == 0 ||
        (admission->code != KAFKA_INVALID_RECORD && admission->code != KAFKA_INVALID_TIMESTAMP))
        return;
    struct record_reader reader = {.unpacked_max_bytes = *room_bytes};
    bool whole = record_reader_open(&reader, &admission->batch, &(struct error){0});
    size_t used_bytes = reader.unpacked.size;
    for (struct record record; whole && record_next(&reader, &record);) {
        if ((record.key.data || !admission->needs_keys) &&
            in_time(admission, record.timestamp_ms, record.timestamp_ms))
            continue;
        WIRE_PUSH(arena, produce_response_record_error, answer->record_errors)->batch_index =
            (int32_t)(record.offset - admission->batch.base_offset);
        used_bytes += sizeof *answer->record_errors.items;
        whole = used_bytes <= *room_bytes;
    }
    answer->record_errors.count = whole ? answer->record_errors.count : 0;
    *room_bytes = whole ? *room_bytes - MIN(used_bytes, *room_bytes) : 0;
    record_reader_free(&reader);
}
