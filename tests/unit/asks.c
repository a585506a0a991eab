#include "unit/asks.h"

#include "wire/field.h"

#include <stdio.h>

#define GROUP slice_text("g")
#define TOPIC slice_text("t")

#define MEMBER(joiner)                                                                             \
    .group_id = GROUP, .member_id = slice_text((joiner)->id),                                      \
    .instance_id = slice_text((joiner)->instance)
#define GENERATION(joiner) .generation_id = ((joiner)->generation > 0 ? (joiner)->generation : -1)
#define PRODUCER(who)                                                                              \
    .transactional_id = slice_text((who)->name), .producer_id = (who)->id ? (who)->id : -1,        \
    .producer_epoch = (int16_t)((who)->id ? (who)->epoch : -1)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define MAKE(arena, name, ...)                                                                     \
    struct name *request = WIRE_NEW(arena, name);                                                  \
    *request = (struct name)                                                                       \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

static struct slice subscription_of(const struct joiner *joiner, struct arena *arena)
{
    struct slice topic = joiner->topic ? slice_text(joiner->topic) : TOPIC;
    struct buffer bytes = {0};
    buffer_put_int16(&bytes, 0);
    wire_encode_flat(consumer_subscription_type(),
                     &(struct consumer_subscription){.topics = {&topic, 1, 0}},
                     (struct wire_format){0}, &bytes);
    struct slice copy = arena_copy(arena, buffer_slice(&bytes));
    buffer_free(&bytes);
    return copy;
}

struct join_group_request *asks_join(const struct joiner *joiner, struct arena *arena)
{
    int32_t session_ms = joiner->session_ms ? joiner->session_ms : 10000;
    MAKE(arena, join_group_request, MEMBER(joiner), .session_timeout_ms = session_ms,
         .rebalance_timeout_ms = 2 * session_ms, .protocol_type = slice_text("consumer"));
    for (struct slice rest = slice_text(joiner->protocols ? joiner->protocols : "range"), name;
         slice_split(&rest, ' ', &name);)
        *WIRE_PUSH(arena, join_group_request_protocol, request->protocols) =
            (struct join_group_request_protocol){name, subscription_of(joiner, arena)};
    return request;
}

struct sync_group_request *asks_sync(const struct joiner *joiner, struct arena *arena)
{
    MAKE(arena, sync_group_request, MEMBER(joiner), GENERATION(joiner));
    return request;
}

struct heartbeat_request *asks_heartbeat(const struct joiner *joiner, struct arena *arena)
{
    MAKE(arena, heartbeat_request, MEMBER(joiner), GENERATION(joiner));
    return request;
}

struct leave_group_request *asks_leave(const struct joiner *joiner, struct arena *arena)
{
    MAKE(arena, leave_group_request, .group_id = GROUP);
    *WIRE_PUSH(arena, leave_group_request_member, request->members) =
        (struct leave_group_request_member){.member_id = slice_text(joiner->id),
                                            .instance_id = slice_text(joiner->instance)};
    return request;
}

struct offset_commit_request *asks_commit(const struct joiner *joiner, int32_t index,
                                          int64_t offset, struct arena *arena)
{
    MAKE(arena, offset_commit_request, MEMBER(joiner), GENERATION(joiner));
    struct offset_commit_request_topic *topic =
        WIRE_PUSH(arena, offset_commit_request_topic, request->topics);
    topic->name = TOPIC;
    *WIRE_PUSH(arena, offset_commit_request_partition, topic->partitions) =
        (struct offset_commit_request_partition){.index = index, .offset = offset};
    return request;
}

struct offset_fetch_request *asks_positions(bool require_stable, struct arena *arena)
{
    MAKE(arena, offset_fetch_request, .group_id = GROUP, .topics.count = WIRE_NULL_ARRAY,
         .require_stable = require_stable);
    *WIRE_PUSH(arena, offset_fetch_request_group, request->groups) =
        (struct offset_fetch_request_group){.group_id = GROUP, .topics.count = WIRE_NULL_ARRAY};
    return request;
}

void asks_joined(struct joiner *joiner, const struct join_group_response *response)
{
    int16_t code = response->error_code;
    if (code == KAFKA_NONE || code == KAFKA_MEMBER_ID_REQUIRED || code == KAFKA_UNKNOWN_MEMBER_ID)
        snprintf(joiner->id, sizeof joiner->id, "%.*s", SLICE_PRINT(response->member_id));
    if (code == KAFKA_NONE)
        joiner->generation = response->generation_id;
}

int64_t asks_position_in(const struct offset_fetch_response_group *group, int32_t index)
{
    ARRAY_EACH (topic, group->topics)
        ARRAY_EACH (partition, topic->partitions)
            if (partition->index == index)
                return partition->error_code ? -partition->error_code : partition->offset;
    return group->error_code ? -group->error_code : -1;
}

struct init_producer_id_request *asks_init(const struct transactor *who, struct arena *arena)
{
    MAKE(arena, init_producer_id_request, PRODUCER(who),
         .transaction_timeout_ms = who->timeout_ms ? who->timeout_ms : 60000);
    return request;
}

static struct topic_partitions *one_partition(int32_t index, struct arena *arena)
{
    struct topic_partitions *topic = WIRE_NEW(arena, topic_partitions);
    topic->name = TOPIC;
    WIRE_PUSH_VALUE(arena, topic->partitions, index);
    return topic;
}

struct add_partitions_to_txn_request *asks_add(const struct transactor *who, int32_t index,
                                               struct arena *arena)
{
    MAKE(arena, add_partitions_to_txn_request, PRODUCER(who),
         .topics = {one_partition(index, arena), 1, 0});
    return request;
}

struct enlist_request *asks_enlist(const struct transactor *who, int32_t index, bool adds,
                                   struct arena *arena)
{
    MAKE(arena, enlist_request, PRODUCER(who), .adds = adds,
         .topics = {one_partition(index, arena), 1, 0});
    return request;
}

struct add_offsets_to_txn_request *asks_add_offsets(const struct transactor *who,
                                                    struct arena *arena)
{
    MAKE(arena, add_offsets_to_txn_request, PRODUCER(who), .group_id = GROUP);
    return request;
}

struct txn_offset_commit_request *asks_commit_within(const struct transactor *who,
                                                     const struct joiner *joiner, int32_t index,
                                                     int64_t offset, struct arena *arena)
{
    MAKE(arena, txn_offset_commit_request, PRODUCER(who), MEMBER(joiner), GENERATION(joiner));
    struct txn_offset_commit_request_topic *topic =
        WIRE_PUSH(arena, txn_offset_commit_request_topic, request->topics);
    topic->name = TOPIC;
    *WIRE_PUSH(arena, txn_offset_commit_request_partition, topic->partitions) =
        (struct txn_offset_commit_request_partition){.index = index, .offset = offset};
    return request;
}

struct end_txn_request *asks_end(const struct transactor *who, bool commit, struct arena *arena)
{
    MAKE(arena, end_txn_request, PRODUCER(who), .committed = commit);
    return request;
}

void asks_adopt(struct transactor *who, const struct wire_api *api, const void *response)
{
    const struct init_producer_id_response *init = response;
    const struct end_txn_response *end = response;
    if (api == &init_producer_id_api && init->error_code == KAFKA_NONE) {
        who->id = init->producer_id;
        who->epoch = init->producer_epoch;
    } else if (api == &end_txn_api && end->error_code == KAFKA_NONE && end->producer_id >= 0) {
        who->id = end->producer_id;
        who->epoch = end->producer_epoch;
    }
}

static int first_code(const struct wire_type *type, const uint8_t *value)
{
    int code = KAFKA_NONE;
    for (size_t i = 0; i < type->field_count && code == KAFKA_NONE; i++) {
        const struct wire_field *field = &type->fields[i];
        const wire_array *array = (const void *)(value + field->offset);
        if (strcmp(field->name, "error_code") == 0)
            code = (int)field_get_number(field, value + field->offset);
        for (int32_t j = 0;
             field->kind == WIRE_struct && field->is_array && j < array->count && !code; j++)
            code = first_code(field->type(), array->items + (size_t)j * field->size);
    }
    return code;
}

int asks_code(const struct wire_api *api, const void *response)
{
    return response ? first_code(api->response(), response) : KAFKA_NETWORK_EXCEPTION;
}

const char *asks_code_name(int code)
{
    switch (code) {
#define CODE(name, number, retriable, text)                                                        \
    case (number):                                                                                 \
        return (number) == KAFKA_NONE ? "ok" : #name;
#include "wire/kafka/errors.def"
#undef CODE
    default:
        return "?";
    }
}
