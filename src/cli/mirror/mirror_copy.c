/* A mirror's records: each parcel that is read is put right where it lies, and sent on. */
#include "base/clock.h"
#include "cli/mirror/mirror_state.h"
#include "cli/progress.h"
#include "client/consumer.h"
#include "client/request.h"
#include "record/builder.h"

#include <inttypes.h>

/* Enough under way for one flush to cover much, and for the next to be gathered meanwhile. */
#define WINDOW_BYTES (8 * MIB)
#define WINDOW_SHIPMENTS 512

/* One request to the target. */
struct shipment {
    struct list_link link;
    struct call *call;
    struct parcel *parcel; /* that the request points into, or NULL */
    ARRAY(struct mirror_lane *) lanes;
};

struct copy {
    struct mirror *mirror;
    struct source *source;
    struct list shipments;
    size_t shipped_bytes; /* in those */
    bool probing; /* a lane that the target refuses for now is left out, and fails nothing */
};

static struct shipment *begin_shipment(struct copy *copy, struct parcel *parcel)
{
    struct shipment *shipment = MEMORY_NEW(struct shipment);
    shipment->call = call_create(&mirror_api);
    shipment->parcel = parcel;
    /* Well within the connection's patience, so that the broker gets to say what is wrong. */
    ((struct mirror_request *)shipment->call->request)->timeout_ms =
        request_timeout_ms(copy->mirror->target) / 3;
    list_append(&copy->shipments, &shipment->link);
    copy->shipped_bytes += parcel ? parcel->batches.size : 0;
    return shipment;
}

static void free_shipment(struct copy *copy, struct shipment *shipment)
{
    list_remove(&shipment->link);
    call_free(shipment->call);
    if (shipment->parcel) {
        copy->shipped_bytes -= shipment->parcel->batches.size;
        parcel_free(shipment->parcel);
    }
    ARRAY_FREE(shipment->lanes);
    memory_free(shipment);
}

/* `batches` take the lane as far as it has been read. */
static struct mirror_request_partition *add_lane(struct shipment *shipment,
                                                 struct mirror_lane *lane, struct slice batches)
{
    struct mirror_request *request = shipment->call->request;
    struct mirror_request_partition *part =
        WIRE_PUSH(&shipment->call->arena, mirror_request_partition, request->partitions);
    part->topic_id = lane->target->id;
    part->index = lane->span.partition;
    part->from_offset = lane->sent_offset;
    part->start_offset = lane->source_start;
    part->records.bytes = batches;
    lane->sent_offset = lane->read_offset;
    lane->sent_epoch = lane->read_epoch;
    *ARRAY_PUSH(shipment->lanes) = lane;
    return part;
}

static bool blame_lane(const struct mirror_lane *lane, struct error *error)
{
    return error_wrap(error, "target: topic %s, partition %d", lane->span.topic,
                      lane->span.partition);
}

static struct client_node *leader_of(const struct copy *copy, const struct mirror_lane *lane,
                                     struct error *error)
{
    struct client_node *node = client_node(
        copy->mirror->target, lane->target->partitions.items[lane->span.partition].leader_id);
    if (node == NULL) {
        call_check_code(KAFKA_LEADER_NOT_AVAILABLE, SLICE_NULL, error);
        blame_lane(lane, error);
    }
    return node;
}

static bool is_wanted(const struct batch *batch)
{
    return batch->record_count > 0 && !(batch->attributes & BATCH_CONTROL);
}

/* Leaves only batches of records at the parcel's front, with no producer, and sets their size. */
static bool clear_batches(const struct parcel *parcel, struct mirror_lane *lane, size_t *size,
                          struct error *error)
{
    uint8_t *front = (uint8_t *)parcel->batches.data;
    struct batch batch;
    struct batch last = {0};
    *size = 0;
    for (struct slice rest = parcel->batches; batch_next(&rest, &batch);) {
        if (!batch_intact(&batch) || batch.base_offset < lane->read_offset) {
            error_format(error, ERROR_DATA,
                         batch_intact(&batch) ? "the log has changed since it was copied"
                                              : "a batch does not match its checksum");
            parcel_blame(&parcel->span, batch.base_offset, error);
            return mirror_blame_source(error);
        }
        lane->read_offset = batch_end_offset(&batch);
        lane->read_epoch = batch.leader_epoch;
        if (parcel->aborted || !is_wanted(&batch))
            continue;
        if (batch.start != front + *size)
            memmove(front + *size, batch.start, batch.size);
        batch.producer_id = batch.producer_epoch = -1;
        batch.base_sequence = lane->read_epoch; /* see mirror_history.c */
        batch.attributes &= ~BATCH_TRANSACTIONAL;
        batch_seal(&batch, front + *size);
        *size += batch.size;
        last = batch;
    }
    /* A last marker's offset goes to the batch before it, so that readers get to the end. */
    if (*size > 0 && batch_end_offset(&last) < lane->read_offset) {
        lane->read_offset = MIN(lane->read_offset, last.base_offset + INT32_MAX);
        last.last_offset_delta = (int32_t)(lane->read_offset - last.base_offset - 1);
        last.base_sequence = lane->read_epoch;
        batch_seal(&last, (uint8_t *)last.start);
    }
    return true;
}

/* Retention goes on from when the source got them. Kafka's goes by their timestamps. */
static void add_arrivals(struct mirror_request_partition *part, const struct parcel *parcel,
                         struct arena *arena)
{
    if (parcel->answer->arrivals.count > 0) {
        WIRE_BORROW(part->arrivals, parcel->answer->arrivals);
        return;
    }
    struct batch batch;
    for (struct slice rest = part->records.bytes; batch_next(&rest, &batch);)
        *WIRE_PUSH(arena, fetch_response_arrival, part->arrivals) = (struct fetch_response_arrival){
            batch_end_offset(&batch),
            batch.max_timestamp_ms < 0 ? INT64_MAX : batch.max_timestamp_ms};
}

static bool has_gap(struct slice rest, int64_t offset)
{
    for (struct batch batch; batch_next(&rest, &batch); offset = batch_end_offset(&batch))
        if (batch_end_offset(&batch) - offset > batch.record_count)
            return true;
    return false;
}

/* Nothing tells what compaction took from a gap, so the copy stops short of one that is in doubt,
 * and every later run finds it again. A first copy gets time to read even the hastiest source. */
static bool check_gaps(const struct mirror *mirror, const struct mirror_topic *topic,
                       const struct parcel *parcel, struct error *error)
{
    const struct mirror_lane *lane = &topic->lanes[parcel->span.partition];
    int64_t since_ms = lane->began_empty ? mirror->began_wall_ms + MINUTE_MS : topic->current_ms;
    if (topic->patience_ms < 0 || clock_wall_ms() - since_ms <= topic->patience_ms ||
        !has_gap(parcel->batches, lane->read_offset))
        return true;
    return error_set(error, ERROR_DATA,
                     "%s-%d: the copy is further behind than delete.retention.ms, and the source "
                     "has compacted what it lacks, so it may keep deleted keys; delete the topic "
                     "on the target, and mirror it again",
                     topic->name, parcel->span.partition);
}

/* Takes the parcel over. */
static bool ship(struct copy *copy, struct parcel *parcel, struct error *error)
{
    const struct mirror_topic *topic =
        table_get(&copy->mirror->topics, slice_text(parcel->span.topic));
    struct mirror_lane *lane = &topic->lanes[parcel->span.partition];
    lane->source_start = MAX(lane->source_start, parcel->answer->log_start_offset);
    struct client_node *node = leader_of(copy, lane, error);
    size_t size = 0;
    int64_t from = MAX(lane->read_offset, lane->span.from);
    bool sound = node && check_gaps(copy->mirror, topic, parcel, error) &&
                 clear_batches(parcel, lane, &size, error);
    progress_add(lane->read_offset - from);
    if (!sound || size == 0) {
        parcel_free(parcel);
        return sound;
    }
    struct shipment *shipment = begin_shipment(copy, parcel);
    add_arrivals(add_lane(shipment, lane, slice_make(parcel->batches.data, size)), parcel,
                 &shipment->call->arena);
    connection_send(&node->data, shipment->call);
    return true;
}

static bool check_shipment(const struct copy *copy, const struct shipment *shipment,
                           struct error *error)
{
    const struct mirror_response *response = shipment->call->response;
    if (response == NULL) {
        *error = shipment->call->error;
        return mirror_blame_target(error);
    }
    if (!call_check_code(response->error_code, SLICE_NULL, error))
        return mirror_blame_target(error);
    for (int32_t i = 0; i < shipment->lanes.count; i++) {
        int code = i < response->error_codes.count ? response->error_codes.items[i]
                                                   : KAFKA_INVALID_REQUEST;
        /* The next round sees whether it was promoted, and where it really ends. */
        if (code == KAFKA_POLICY_VIOLATION)
            error_format(error, ERROR_RETRY, "the topic is not a mirror");
        else if (code == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER)
            error_format(error, ERROR_RETRY, "the records do not follow on from its end");
        else if (call_check_code(code, SLICE_NULL, error))
            continue;
        blame_lane(shipment->lanes.items[i], error);
        if (!copy->probing || error->kind != ERROR_RETRY)
            return false;
        mirror_leave_out(copy->mirror, shipment->lanes.items[i], error);
    }
    return true;
}

static bool collect(struct copy *copy, struct error *error)
{
    for (struct shipment *shipment;
         (shipment = LIST_ITEM(copy->shipments.first, struct shipment, link));) {
        if (!shipment->call->finished)
            return true;
        if (!check_shipment(copy, shipment, error))
            return false;
        if (shipment->parcel)
            copy->mirror->progress_ms = clock_steady_ms();
        free_shipment(copy, shipment);
    }
    return true;
}

/* A frozen leader would be waited for long after the cluster has chosen another. */
static void await_target(struct copy *copy)
{
    struct client *target = copy->mirror->target;
    const struct shipment *first = LIST_ITEM(copy->shipments.first, struct shipment, link);
    struct error ignored;
    ARRAY_EACH (node, target->nodes) {
        struct connection *connection = &(*node)->data;
        if (first->call->link.list != &connection->calls || !connection_slow(connection))
            continue;
        catalog_refresh(target);
        if (leader_of(copy, first->lanes.items[0], &ignored) != *node)
            connection_reset(connection, "it is silent, and no longer the leader");
    }
    client_wait(target, CLIENT_TICK_MS);
}

static bool drain(struct copy *copy, struct error *error)
{
    while (collect(copy, error)) {
        if (copy->shipments.count == 0)
            return true;
        await_target(copy);
    }
    return false;
}

static bool pump(struct copy *copy, int64_t until_ms, struct error *error)
{
    while (clock_steady_ms() < until_ms) {
        if (!collect(copy, error))
            return false;
        if (copy->shipped_bytes >= WINDOW_BYTES || copy->shipments.count >= WINDOW_SHIPMENTS) {
            await_target(copy);
            continue;
        }
        struct parcel *parcel;
        enum source_status status = copy->source->next(copy->source, false, &parcel, error);
        if (status == SOURCE_FAILED)
            return mirror_blame_source(error);
        if (status == SOURCE_END && until_ms == INT64_MAX)
            return true;
        if (status != SOURCE_READY)
            consumer_wait(copy->source, until_ms - clock_steady_ms());
        else if (!ship(copy, parcel, error))
            return false;
    }
    return true;
}

/* A batch with no record takes the target's end past what was left out. */
static void add_rest_of_lane(struct shipment *shipment, struct mirror_lane *lane)
{
    struct arena *arena = &shipment->call->arena;
    if (lane->read_offset == lane->sent_offset) {
        add_lane(shipment, lane, SLICE_NULL);
        return;
    }
    struct builder builder = {0};
    builder_reset(&builder);
    builder.batch.base_offset = lane->read_offset - 1;
    builder.batch.base_sequence = lane->read_epoch;
    struct mirror_request_partition *part =
        add_lane(shipment, lane, arena_copy(arena, builder_finish(&builder)));
    WIRE_PUSH(arena, fetch_response_arrival, part->arrivals)->end_offset = lane->read_offset;
    builder_free(&builder);
}

/* Tells each leader of all its lanes' starts and ends. That also shows that none was promoted. */
static bool settle(struct copy *copy, struct error *error)
{
    ARRAY_EACH (node, copy->mirror->target->nodes) {
        struct shipment *shipment = NULL;
        TABLE_EACH (topic, &copy->mirror->topics, struct mirror_topic) {
            for (struct mirror_lane *lane = topic->lanes; lane < topic->lanes + topic->lane_count;
                 lane++) {
                if (lane->away)
                    continue;
                const struct client_node *leader = leader_of(copy, lane, error);
                if (leader == NULL)
                    return false;
                if (leader == *node)
                    add_rest_of_lane(shipment = shipment ? shipment : begin_shipment(copy, NULL),
                                     lane);
            }
        }
        if (shipment)
            connection_send(&(*node)->data, shipment->call);
    }
    return drain(copy, error);
}

bool mirror_copy(struct mirror *mirror, int64_t until_ms, struct error *error)
{
    struct source_options options = {
        .skip_gaps = true, .wants_arrivals = true, .warn = mirror->source->warn};
    struct copy copy = {.mirror = mirror, .source = consumer_open(mirror->source, &options)};
    copy.probing = mirror->wary;
    bool copied = !copy.probing || settle(&copy, error);
    copy.probing = false;
    for (int32_t i = 0; i < mirror->spans.list.count; i++)
        if (!mirror_lane_at(mirror, i)->away)
            copy.source->assign(copy.source, &mirror_lane_at(mirror, i)->span);
    /* A start moves only over what is committed, so the second time is for that. */
    copied = copied && pump(&copy, until_ms, error) && settle(&copy, error) && settle(&copy, error);
    LIST_EACH (shipment, &copy.shipments, struct shipment, link)
        free_shipment(&copy, shipment);
    copy.source->close(copy.source);
    return copied;
}
