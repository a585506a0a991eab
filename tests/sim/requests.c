#include "sim/requests.h"

#include "broker/fetch_entry.h"
#include "record/builder.h"

#define TIMEOUT_MS 20000

/* The last in which a client can ask a follower. */
#define ANY_REPLICA_VERSION 14

struct create_topics_request *requests_create(struct topic_plan plan, struct arena *arena)
{
    struct create_topics_request *request = WIRE_NEW(arena, create_topics_request);
    struct create_topics_request_topic *topic =
        WIRE_PUSH(arena, create_topics_request_topic, request->topics);
    topic->name = slice_text(plan.name);
    topic->num_partitions = plan.assigned.count > 0 ? -1 : MAX(plan.partitions, 1);
    topic->replication_factor = (int16_t)(plan.replicas > 0 ? plan.replicas : -1);
    for (int32_t i = 0; plan.assigned.count > 0 && i < MAX(plan.partitions, 1); i++) {
        struct create_topics_request_assignment *assignment =
            WIRE_PUSH(arena, create_topics_request_assignment, topic->assignments);
        assignment->index = i;
        BROKER_SET_EACH (id, plan.assigned)
            WIRE_PUSH_VALUE(arena, assignment->broker_ids, id);
    }
    for (struct slice rest = slice_text(plan.settings), name, value;
         fleet_next_setting(&rest, &name, &value);)
        *WIRE_PUSH(arena, create_topics_request_config, topic->configs) =
            (struct create_topics_request_config){name, value};
    return request;
}

struct delete_topics_request *requests_delete(const char *topic, struct arena *arena)
{
    struct delete_topics_request *request = WIRE_NEW(arena, delete_topics_request);
    WIRE_PUSH(arena, delete_topics_request_topic, request->topics)->name = slice_text(topic);
    return request;
}

static struct slice make_batch(const struct offer *offer, struct arena *arena)
{
    struct builder builder = {0};
    builder_reset(&builder);
    struct record record = {.timestamp_ms = 1};
    for (struct slice rest = slice_text(offer->values); slice_split(&rest, ' ', &record.value);) {
        record.key = SLICE_NULL;
        if (memchr(record.value.data, '=', record.value.size)) {
            slice_split(&record.value, '=', &record.key);
            record.value = record.value.size > 0 ? record.value : SLICE_NULL;
        }
        builder_add(&builder, &record);
    }
    if (offer->producer_id > 0) {
        builder.batch.producer_id = offer->producer_id;
        builder.batch.producer_epoch = offer->producer_epoch;
        builder.batch.base_sequence = offer->sequence;
    }
    if (offer->transactional_id)
        builder.batch.attributes = BATCH_TRANSACTIONAL;
    struct slice batch = arena_copy(arena, builder_finish(&builder));
    builder_free(&builder);
    return batch;
}

struct produce_request *requests_produce(struct offer offer, struct arena *arena)
{
    struct produce_request *request = WIRE_NEW(arena, produce_request);
    request->transactional_id = slice_text(offer.transactional_id);
    request->acks = offer.leader_only ? KAFKA_ACKS_LEADER : KAFKA_ACKS_ALL;
    request->timeout_ms = offer.timeout_ms ? offer.timeout_ms : TIMEOUT_MS;
    struct produce_request_topic *topic = WIRE_PUSH(arena, produce_request_topic, request->topics);
    topic->name = slice_text(offer.topic ? offer.topic : "t");
    *WIRE_PUSH(arena, produce_request_partition, topic->partitions) =
        (struct produce_request_partition){offer.index, {make_batch(&offer, arena), NULL}};
    return request;
}

struct fetch_request *requests_fetch(const struct cluster_topic *topic, int32_t index,
                                     int64_t offset, struct arena *arena)
{
    struct fetch_request *request = WIRE_NEW(arena, fetch_request);
    request->min_bytes = 1;
    struct fetch_request_topic *asked = WIRE_PUSH(arena, fetch_request_topic, request->topics);
    asked->topic = arena_copy(arena, slice_text(topic->name));
    asked->topic_id = topic->id;
    struct fetch_request_partition *partition =
        WIRE_PUSH(arena, fetch_request_partition, asked->partitions);
    partition->partition = index;
    partition->fetch_offset = offset;
    partition->partition_max_bytes = MIB;
    return request;
}

struct alter_reassignments_request *requests_move(const char *topic, int32_t index,
                                                  struct broker_set target, struct arena *arena)
{
    struct alter_reassignments_request *request = WIRE_NEW(arena, alter_reassignments_request);
    struct alter_reassignments_request_topic *asked =
        WIRE_PUSH(arena, alter_reassignments_request_topic, request->topics);
    asked->name = slice_text(topic);
    struct alter_reassignments_request_partition *partition =
        WIRE_PUSH(arena, alter_reassignments_request_partition, asked->partitions);
    partition->index = index;
    partition->replicas.count = target.count > 0 ? 0 : WIRE_NULL_ARRAY;
    BROKER_SET_EACH (id, target)
        WIRE_PUSH_VALUE(arena, partition->replicas, id);
    return request;
}

struct delete_records_request *requests_trim(const char *topic, int32_t index, int64_t offset,
                                             struct arena *arena)
{
    struct delete_records_request *request = WIRE_NEW(arena, delete_records_request);
    request->timeout_ms = TIMEOUT_MS;
    struct delete_records_request_topic *asked =
        WIRE_PUSH(arena, delete_records_request_topic, request->topics);
    asked->name = slice_text(topic);
    *WIRE_PUSH(arena, delete_records_request_partition, asked->partitions) =
        (struct delete_records_request_partition){index, offset};
    return request;
}

struct list_offsets_request *requests_offset(const char *topic, int32_t index, int64_t time_ms,
                                             struct arena *arena)
{
    struct list_offsets_request *request = WIRE_NEW(arena, list_offsets_request);
    request->replica_id = -1;
    struct list_offsets_request_topic *asked =
        WIRE_PUSH(arena, list_offsets_request_topic, request->topics);
    asked->name = slice_text(topic);
    *WIRE_PUSH(arena, list_offsets_request_partition, asked->partitions) =
        (struct list_offsets_request_partition){index, -1, time_ms};
    return request;
}

void ask_create(struct topic_plan plan)
{
    const struct create_topics_response *response =
        caller_ask(1, &create_topics_api, requests_create(plan, &fleet.arena));
    if (response->topics.items[0].error_code != KAFKA_NONE)
        FAIL("%.*s", SLICE_PRINT(response->topics.items[0].error_message));
    AWAIT(fleet_is_whole());
}

struct pending *ask_produce_later(int32_t broker, struct offer offer)
{
    return caller_start(NULL, broker, &produce_api, requests_produce(offer, &fleet.arena));
}

struct produce_response_partition ask_produce(int32_t broker, struct offer offer)
{
    return ONLY_ANSWER(produce,
                       caller_ask(broker, &produce_api, requests_produce(offer, &fleet.arena)));
}

static bool is_led(void)
{
    const struct cluster_partition *state = fleet_partition("t", 0);
    const struct partition *replica =
        state->leader == NO_BROKER ? NULL : node_replica(fleet_broker(state->leader), "t", 0);
    return replica && replica->leads && replica->leader.version == state->version &&
           leader_has_enough_in_sync(&replica->leader);
}

void ask_write(const char *values)
{
    AWAIT(is_led());
    int32_t leader = fleet_partition("t", 0)->leader;
    CHECK_EQUAL(ask_produce(leader, (struct offer){.values = values}).error_code, KAFKA_NONE);
}

enum kafka_error ask_batches(int32_t broker, const char *topic, int32_t index,
                             void (*take)(void *owner, const struct batch *batch), void *owner)
{
    struct caller *caller = ARENA_NEW(&fleet.arena, struct caller);
    caller->version = ANY_REPLICA_VERSION;
    struct fetch_response_partition answer = {.high_watermark = 1};
    for (int64_t offset = 0; answer.error_code == KAFKA_NONE && offset < answer.high_watermark;) {
        struct fetch_request *request = requests_fetch(
            cluster_topic(fleet_cluster(), slice_text(topic)), index, offset, &fleet.arena);
        request->replica_id = FETCH_ANY_REPLICA;
        const void *response = caller_await(caller_start(caller, broker, &fetch_api, request));
        if (response == NULL)
            return KAFKA_NETWORK_EXCEPTION;
        answer = ONLY_ANSWER(fetch, response);
        if (answer.error_code == KAFKA_OFFSET_OUT_OF_RANGE && offset < answer.log_start_offset)
            answer.error_code = KAFKA_NONE;
        else if (answer.records.bytes.size == 0)
            break;
        offset = MAX(offset, answer.log_start_offset);
        for (struct batch batch; batch_next(&answer.records.bytes, &batch);) {
            take(owner, &batch);
            offset = batch_end_offset(&batch);
        }
    }
    caller_hang_up(caller);
    return (enum kafka_error)answer.error_code;
}

static void take_values(void *owner, const struct batch *batch)
{
    struct buffer *text = owner;
    struct record_reader reader = {0};
    struct error error;
    CHECK(batch_intact(batch));
    CHECK_OK(record_reader_open(&reader, batch, &error));
    for (struct record record; record_next(&reader, &record);)
        buffer_printf(text, "%s%.*s", text->size > 0 ? " " : "", SLICE_PRINT(record.value));
    record_reader_free(&reader);
}

const char *ask_values(int32_t broker)
{
    struct buffer text = {0};
    CHECK_EQUAL(ask_batches(broker, "t", 0, take_values, &text), KAFKA_NONE);
    return buffer_text(&text);
}
