/* Brokers, topics and leaders; and topics that come into being when a producer asks for them. */
#include "base/clock.h"
#include "broker/forward.h"
#include "broker/guard.h"
#include "broker/link.h"
#include "broker/principal.h"

#define CREATE_WAIT_MS (2 * SECOND_MS)
#define NEWS_POLL_MS 5
#define CONTROLLER_ENDPOINT 2

static void describe_partition(const struct cluster *cluster, const struct cluster_partition *state,
                               struct metadata_response_partition *answer, struct arena *arena)
{
    struct broker_set offline = {0};
    BROKER_SET_EACH (id, state->replicas)
        if (cluster_broker_state(cluster, id) == BROKER_DEAD)
            broker_set_add(&offline, id);
    answer->error_code = state->leader == NO_BROKER ? KAFKA_LEADER_NOT_AVAILABLE : KAFKA_NONE;
    answer->leader_id = state->leader;
    answer->leader_epoch = state->leader_epoch;
    BROKER_SET_LEND(answer->replica_nodes, state->replicas);
    BROKER_SET_LEND(answer->isr_nodes, state->in_sync);
    BROKER_SET_LEND(answer->offline_replicas, offline);
    wire_detach(metadata_response_partition_type(), answer, arena);
}

static bool may_see(const struct request *request, const struct cluster_topic *topic,
                    struct slice name)
{
    return guard_judge(request, ACL_DESCRIBE, ACL_TOPIC, topic ? slice_text(topic->name) : name) ==
           KAFKA_NONE;
}

static void describe_topic(struct request *request, const struct cluster_topic *topic)
{
    struct arena *arena = &request->arena;
    struct metadata_response *response = request->response;
    struct metadata_response_topic *answer =
        WIRE_PUSH(arena, metadata_response_topic, response->topics);
    answer->name = arena_copy(arena, slice_text(topic->name));
    answer->topic_id = topic->id;
    if (((const struct metadata_request *)request->body)->include_topic_authorized_operations)
        answer->topic_authorized_operations =
            principal_operations(request, ACL_TOPIC, answer->name);
    answer->is_internal = cluster_topic_is_internal(answer->name);
    WIRE_FILL(arena, metadata_response_partition, answer->partitions, topic->partitions.count);
    for (int32_t i = 0; i < topic->partitions.count; i++) {
        answer->partitions.items[i].index = i;
        describe_partition(&request->broker->cluster, &topic->partitions.items[i],
                           &answer->partitions.items[i], arena);
    }
}

static const struct cluster_topic *find_topic(const struct request *request,
                                              const struct metadata_request_topic *asked)
{
    const struct cluster *cluster = &request->broker->cluster;
    return uuid_is_none(asked->topic_id) ? cluster_topic(cluster, asked->name)
                                         : cluster_topic_by_id(cluster, asked->topic_id);
}

static bool wants_created(const struct request *request, const struct metadata_request_topic *asked)
{
    const struct metadata_request *body = request->body;
    return body->allow_auto_topic_creation && request->broker->cluster.config.auto_create_topics &&
           uuid_is_none(asked->topic_id) && !cluster_topic_is_internal(asked->name);
}

static bool may_create(const struct request *request, const struct metadata_request_topic *asked)
{
    return wants_created(request, asked) && may_see(request, NULL, asked->name) &&
           principal_may_create_topic(request, asked->name);
}

/* One who may not see a topic cannot tell whether it exists. */
static void describe_missing(struct request *request, const struct metadata_request_topic *asked,
                             const struct table *past_limit)
{
    struct metadata_response *response = request->response;
    struct metadata_response_topic *answer =
        WIRE_PUSH(&request->arena, metadata_response_topic, response->topics);
    answer->name = asked->name;
    answer->topic_id = asked->topic_id;
    struct error error;
    if (!uuid_is_none(asked->topic_id)) {
        answer->error_code = KAFKA_UNKNOWN_TOPIC_ID;
    } else if (!may_see(request, NULL, asked->name) ||
               wants_created(request, asked) != may_create(request, asked)) {
        answer->error_code = KAFKA_TOPIC_AUTHORIZATION_FAILED;
    } else if (!kafka_topic_name_check(asked->name, &error)) {
        answer->error_code = KAFKA_INVALID_TOPIC;
        request_complain(request, "%s", error.message);
    } else if (table_get(past_limit, asked->name)) {
        answer->error_code = KAFKA_POLICY_VIOLATION;
    } else {
        answer->error_code = may_create(request, asked) ? KAFKA_LEADER_NOT_AVAILABLE
                                                        : KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    }
}

static struct slice cluster_id_text(struct request *request)
{
    return arena_copy(&request->arena, slice_text(uuid_format(request->broker->cluster.id).text));
}

static int32_t cluster_operations(const struct request *request)
{
    return principal_operations(request, ACL_CLUSTER, slice_text(ACL_CLUSTER_NAME));
}

/* The topics for which it is no use asking again. `created` may be NULL. */
static struct table find_past_limit(const struct create_topics_response *created)
{
    struct table names = {0};
    for (int32_t i = 0; created && i < created->topics.count; i++)
        if (created->topics.items[i].error_code == KAFKA_POLICY_VIOLATION)
            table_put(&names, created->topics.items[i].name, &created->topics.items[i]);
    return names;
}

static void answer_metadata(struct request *request, void *created)
{
    const struct metadata_request *body = request->body;
    struct metadata_response *response = request->response;
    const struct cluster *cluster = &request->broker->cluster;
    ARRAY_EACH (broker, cluster->brokers) {
        struct broker_record record = cluster_broker_record(broker);
        if (broker->state != BROKER_DEAD)
            *WIRE_PUSH(&request->arena, metadata_response_broker, response->brokers) =
                (struct metadata_response_broker){record.id, record.host, record.port, record.rack};
    }
    wire_detach(metadata_response_type(), response, &request->arena);
    response->cluster_id = cluster_id_text(request);
    response->controller_id =
        request->broker->identity.broker_id; /* any broker passes requests on */

    if (body->topics.count == WIRE_NULL_ARRAY ||
        (body->topics.count == 0 && request->header.version == 0))
        LIST_EACH (topic, &cluster->topics, struct cluster_topic, link)
            if (may_see(request, topic, SLICE_NULL))
                describe_topic(request, topic);
    if (body->include_cluster_authorized_operations)
        response->cluster_authorized_operations = cluster_operations(request);
    struct table past_limit = find_past_limit(created);
    struct table described = {0}; /* so that a small request cannot ask for a huge answer */
    ARRAY_EACH (asked, body->topics) {
        const struct cluster_topic *topic = find_topic(request, asked);
        if (topic == NULL || !may_see(request, topic, SLICE_NULL))
            describe_missing(request, asked, &past_limit);
        else if (table_get(&described, SLICE_OF(topic->id)) == NULL)
            describe_topic(request, topic);
        if (topic && body->topics.count > 1)
            table_put(&described, SLICE_OF(topic->id), asked);
    }
    table_free(&described);
    table_free(&past_limit);
    request_respond(request);
}

static void create_and_answer(struct request *request)
{
    const struct metadata_request *body = request->body;
    struct create_topics_request *creation = WIRE_NEW(&request->arena, create_topics_request);
    struct error ignored;
    ARRAY_EACH (asked, body->topics)
        if (!find_topic(request, asked) && may_create(request, asked) &&
            kafka_topic_name_check(asked->name, &ignored))
            *WIRE_PUSH(&request->arena, create_topics_request_topic, creation->topics) =
                (struct create_topics_request_topic){
                    .name = asked->name, .num_partitions = -1, .replication_factor = -1};
    if (creation->topics.count > 0 && link_is_up(request->broker->link))
        forward_call(request, &create_topics_api, create_topics_api.max_version, creation,
                     CREATE_WAIT_MS, answer_metadata);
    else
        answer_metadata(request, NULL);
}

static void stop_waiting(struct request *request)
{
    timer_stop(request->work);
    answer_metadata(request, NULL);
}

/* Older clients believe the last answer, and would leave a new leader for the one that froze. */
static void await_news(void *owner)
{
    struct request *request = owner;
    if (link_may_be_behind(request->broker->link)) {
        request->hurry = stop_waiting;
        timer_start(request->work, request->broker->loop, NEWS_POLL_MS, await_news, request);
    } else {
        request->hurry = NULL;
        create_and_answer(request);
    }
}

void metadata_handle(struct request *request)
{
    if (exile_turns_away(request))
        return;
    request->work = ARENA_NEW(&request->arena, struct timer);
    await_news(request);
}

void metadata_describe_cluster(struct request *request)
{
    const struct describe_cluster_request *body = request->body;
    struct describe_cluster_response *response = request->response;
    if (body->endpoint_type != response->endpoint_type)
        response->error_code = body->endpoint_type == CONTROLLER_ENDPOINT
                                   ? KAFKA_MISMATCHED_ENDPOINT_TYPE
                                   : KAFKA_UNSUPPORTED_ENDPOINT_TYPE;
    ARRAY_EACH (broker, request->broker->cluster.brokers) {
        struct broker_record record = cluster_broker_record(broker);
        if (broker->state != BROKER_DEAD || body->include_fenced_brokers)
            *WIRE_PUSH(&request->arena, describe_cluster_response_broker, response->brokers) =
                (struct describe_cluster_response_broker){
                    record.id, record.host, record.port, record.rack, broker->state == BROKER_DEAD};
    }
    if (body->include_cluster_authorized_operations)
        response->cluster_authorized_operations = cluster_operations(request);
    wire_detach(describe_cluster_response_type(), response, &request->arena);
    response->cluster_id = cluster_id_text(request);
    response->controller_id = request->broker->identity.broker_id;
    request_respond(request);
}
