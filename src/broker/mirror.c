/* The request by which a mirror fills a topic, at offsets of its choosing. Sending one twice does
 * no harm, so a mirror needs no memory: it goes on from the committed end. */
#include "base/clock.h"
#include "broker/admission.h"
#include "broker/guard.h"
#include "broker/partition.h"
#include "broker/peer.h"

struct part {
    struct partition_wait wait;
    struct request *request;
    int16_t *code;
};

struct mirroring {
    int32_t checked;      /* partitions that a worker has been through */
    size_t checked_bytes; /* of the next */
    int64_t checked_offset;
    bool bulky;
    struct part *parts;
    int32_t waiting;
};

static bool records_fit(struct record_reader *reader, const struct batch *batch)
{
    struct error ignored;
    if (batch_codec(batch) >= CODEC_COUNT || !record_reader_open(reader, batch, &ignored))
        return false;
    int64_t next_offset = batch->base_offset;
    for (struct record record; record_next(reader, &record); next_offset = record.offset + 1)
        if (record.offset < next_offset || record.offset >= batch_end_offset(batch))
            return false;
    return record_reader_finish(reader, &ignored);
}

/* Goes on through a partition's batches. False if it stops before one for lack of room. */
static bool check_batches(struct mirroring *mirroring, struct record_reader *reader, size_t *room,
                          struct slice all, int16_t *code)
{
    struct slice rest = slice_after(all, mirroring->checked_bytes);
    for (struct batch batch; *code == KAFKA_NONE && batch_next(&rest, &batch);) {
        if (*room == 0)
            return false;
        reader->unpacked_max_bytes = mirroring->bulky ? BATCH_UNPACKED_MAX_BYTES : *room;
        reader->unpacked.size = 0;
        if (!batch_intact(&batch)) {
            *code = KAFKA_CORRUPT_MESSAGE;
        } else if (batch.base_offset < mirroring->checked_offset || batch.producer_id != -1 ||
                   (batch.attributes & (BATCH_TRANSACTIONAL | BATCH_CONTROL))) {
            *code = KAFKA_INVALID_RECORD;
        } else if (!records_fit(reader, &batch)) {
            if (!mirroring->bulky)
                return false;
            *code = KAFKA_INVALID_RECORD;
        }
        *room -= MIN(*room, reader->unpacked.size);
        mirroring->checked_bytes += batch.size;
        mirroring->checked_offset = batch_end_offset(&batch);
    }
    if (*code == KAFKA_NONE && rest.size > 0)
        *code = KAFKA_CORRUPT_MESSAGE;
    mirroring->checked_bytes = 0;
    mirroring->checked_offset = 0;
    return true;
}

static void check_some(void *owner)
{
    const struct request *request = owner;
    const struct mirror_request *body = request->body;
    struct mirror_response *response = request->response;
    struct mirroring *mirroring = request->work;
    struct record_reader reader = {0};
    size_t room = admission_room(request->frame->size, mirroring->bulky);
    while (mirroring->checked < body->partitions.count &&
           check_batches(mirroring, &reader, &room,
                         body->partitions.items[mirroring->checked].records.bytes,
                         &response->error_codes.items[mirroring->checked]))
        mirroring->checked++;
    record_reader_free(&reader);
}

/* What the source has stored cannot be refused for its total, so it takes as many turns as it
 * needs, for as long as somebody waits for the answer. */
static void on_checked(void *owner)
{
    struct request *request = owner;
    struct mirroring *mirroring = request->work;
    struct mirror_response *response = request->response;
    while (request->peer->channel == NULL && mirroring->checked < response->error_codes.count)
        response->error_codes.items[mirroring->checked++] = KAFKA_REQUEST_TIMED_OUT;
    mirroring->bulky = true;
    if (mirroring->checked < response->error_codes.count)
        job_submit(request->broker->loop, LANE_BULKY, check_some, on_checked, request);
    else
        request_prepared(request);
}

void mirror_prepare(struct request *request)
{
    const struct mirror_request *body = request->body;
    struct mirror_response *response = request->response;
    request->work = ARENA_NEW(&request->arena, struct mirroring);
    enum kafka_error denial = guard_examine(request);
    for (int32_t i = 0; i < body->partitions.count; i++)
        WIRE_PUSH_VALUE(&request->arena, response->error_codes, (int16_t)denial);
    if (denial == KAFKA_NONE)
        job_submit(request->broker->loop, LANE_COMPUTE, check_some, on_checked, request);
    else
        request_prepared(request);
}

static enum kafka_error append(struct partition *partition,
                               const struct mirror_request_partition *asked)
{
    int64_t end_offset = partition->log->end_offset;
    if (asked->from_offset > end_offset)
        return KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER;
    struct slice fresh = asked->records.bytes;
    struct batch batch;
    for (struct slice rest = fresh; batch_next(&rest, &batch);) {
        if (batch_end_offset(&batch) <= end_offset)
            fresh = rest;
        else if (batch.base_offset < end_offset)
            return KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER;
        batch_stamp(&batch, (uint8_t *)batch.start, batch.base_offset, partition->leader_epoch);
    }
    if (fresh.size == 0)
        return KAFKA_NONE;

    struct arrivals arrivals = {0};
    int64_t now_ms = clock_wall_ms();
    ARRAY_EACH (span, asked->arrivals)
        arrivals_add(&arrivals, span->end_offset, MIN(MAX(span->time_ms, 0), now_ms));
    enum kafka_error code = partition_append_stamped(partition, fresh, &arrivals);
    ARRAY_FREE(arrivals.spans);
    return code;
}

static void count_down(void *owner)
{
    struct request *request = owner;
    if (--((struct mirroring *)request->work)->waiting == 0)
        request_respond(request);
}

static void on_wait_over(struct partition_wait *wait, enum kafka_error code)
{
    struct part *part = (struct part *)wait;
    *part->code = (int16_t)code;
    count_down(part->request);
}

static enum kafka_error serve(struct part *part, const struct mirror_request_partition *asked)
{
    struct broker *broker = part->request->broker;
    struct mirroring *mirroring = part->request->work;
    const struct cluster_topic *topic = cluster_topic_by_id(&broker->cluster, asked->topic_id);
    struct partition *partition;
    enum kafka_error code = partition_find(broker, topic, asked->index, -1, false, &partition);
    if (code != KAFKA_NONE)
        return code;
    if (broker->stage > STAGE_SERVING)
        return KAFKA_NOT_LEADER_OR_FOLLOWER;
    if (!topic->config.mirror_enable || cluster_topic_is_internal(slice_text(topic->name)))
        return KAFKA_POLICY_VIOLATION;
    if (!leader_has_enough_in_sync(&partition->leader))
        return KAFKA_NOT_ENOUGH_REPLICAS;
    if ((code = append(partition, asked)) != KAFKA_NONE)
        return code;

    struct log *log = partition->log;
    int64_t start_offset = MIN(asked->start_offset, log->committed_offset);
    if (start_offset > log->start_offset) {
        log_trim(log, start_offset);
        partition_advance(partition);
        mirroring->waiting++;
        store_sync(broker->store, count_down, part->request);
    }
    part->wait = (struct partition_wait){.offset = log->end_offset, .done = on_wait_over};
    mirroring->waiting += partition_await(partition, WAIT_COMMITTED, &part->wait);
    return KAFKA_NONE;
}

static void time_out(struct request *request)
{
    struct part *parts = ((struct mirroring *)request->work)->parts;
    int32_t count = ((struct mirror_response *)request->response)->error_codes.count;
    int32_t unflushed = store_cancel_syncs(request->broker->store, request);
    for (int32_t i = 0; i < count; i++) {
        partition_give_up(&parts[i].wait);
        if (unflushed > 0 && *parts[i].code == KAFKA_NONE)
            *parts[i].code = KAFKA_REQUEST_TIMED_OUT;
    }
    while (unflushed-- > 0)
        count_down(request);
}

void mirror_handle(struct request *request)
{
    const struct mirror_request *body = request->body;
    int16_t *codes = ((struct mirror_response *)request->response)->error_codes.items;
    struct mirroring *mirroring = request->work;
    mirroring->parts =
        arena_allocate(&request->arena, (size_t)body->partitions.count, sizeof(struct part));
    mirroring->waiting = 1; /* for this loop, since a later append can end an earlier part's wait */
    for (int32_t i = 0; i < body->partitions.count; i++) {
        mirroring->parts[i] = (struct part){.request = request, .code = &codes[i]};
        if (codes[i] == KAFKA_NONE)
            codes[i] = (int16_t)serve(&mirroring->parts[i], &body->partitions.items[i]);
    }
    if (--mirroring->waiting == 0) {
        request_respond(request);
    } else {
        request_limit_wait(request, body->timeout_ms, time_out);
        request_step_aside(request);
    }
}
