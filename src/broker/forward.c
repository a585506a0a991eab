/* The requests that change the cluster. Any broker takes them, and the coordinator decides. */
#include "broker/forward.h"

#include "base/clock.h"
#include "broker/describe.h"
#include "broker/link.h"

/* Long enough for a standby coordinator to take over. */
#define SHORTEST_WAIT_MS (5 * SECOND_MS)
#define LONGEST_WAIT_MS (25 * SECOND_MS)

struct forward {
    struct link_call call;
    struct request *request;
    forward_callback *done;
    bool answered;
    struct task after_opening;
};

static void finish(void *owner)
{
    struct forward *forward = owner;
    link_cancel(&forward->call);
    task_cancel(&forward->after_opening);
    forward->request->hurry = NULL;
    forward->done(forward->request, forward->answered ? forward->call.response : NULL);
}

static void give_up(struct request *request)
{
    finish(request->forward);
}

static void on_answer(struct link_call *call, bool answered)
{
    struct forward *forward = (struct forward *)call;
    struct broker *broker = forward->request->broker;
    forward->answered = answered;
    if (!answered || broker->partitions_opening == 0) {
        finish(forward);
        return;
    }
    /* The client's next move is to write, and being refused would cost it a back-off. */
    forward->after_opening = (struct task){.run = finish, .owner = forward};
    list_append(&broker->after_opening, &forward->after_opening.link);
    request_limit_wait(forward->request, SECOND_MS, give_up);
}

void forward_call(struct request *request, const struct wire_api *api, int16_t version,
                  const void *body, int64_t timeout_ms, forward_callback *done)
{
    struct forward *forward = request->forward = ARENA_NEW(&request->arena, struct forward);
    forward->request = request;
    forward->done = done;
    forward->call =
        (struct link_call){.api = api,
                           .version = version,
                           .request = body,
                           .response = wire_allocate(api->response(), 1, &request->arena),
                           .arena = &request->arena,
                           .done = on_answer};
    request_limit_wait(request, timeout_ms, give_up);
    link_call(request->broker->link, &forward->call);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define PUSH_TIMEOUT(request, type, array, ...)                                                    \
    (*WIRE_PUSH(&(request)->arena, type, array) =                                                  \
         (struct type){.error_code = KAFKA_REQUEST_TIMED_OUT,                                      \
                       .error_message = slice_text(NO_ANSWER),                                     \
                       __VA_ARGS__})
/* NOLINTEND(bugprone-macro-parentheses) */

#define NO_ANSWER "the cluster's coordinator does not answer"

static void time_out_create_topics(struct request *request)
{
    struct create_topics_response *response = request->response;
    ARRAY_EACH (asked, ((struct create_topics_request *)request->body)->topics)
        PUSH_TIMEOUT(request, create_topics_response_topic, response->topics, .name = asked->name,
                     .num_partitions = -1, .replication_factor = -1);
}

static void time_out_delete_topics(struct request *request)
{
    const struct delete_topics_request *body = request->body;
    struct delete_topics_response *response = request->response;
    ARRAY_EACH (name, body->topic_names)
        PUSH_TIMEOUT(request, delete_topics_response_topic, response->topics, .name = *name);
    ARRAY_EACH (asked, body->topics)
        PUSH_TIMEOUT(request, delete_topics_response_topic, response->topics, .name = asked->name,
                     .topic_id = asked->topic_id);
}

static void time_out_create_partitions(struct request *request)
{
    struct create_partitions_response *response = request->response;
    ARRAY_EACH (asked, ((struct create_partitions_request *)request->body)->topics)
        PUSH_TIMEOUT(request, create_partitions_response_result, response->results,
                     .name = asked->name);
}

static void time_out_alter_configs(struct request *request)
{
    struct alter_configs_response *response = request->response;
    ARRAY_EACH (asked, ((struct alter_configs_request *)request->body)->resources)
        PUSH_TIMEOUT(request, alter_configs_response_result, response->results,
                     .resource_type = asked->resource_type, .resource_name = asked->resource_name);
}

static void time_out_incremental_alter_configs(struct request *request)
{
    struct incremental_alter_configs_response *response = request->response;
    ARRAY_EACH (asked, ((struct incremental_alter_configs_request *)request->body)->resources)
        PUSH_TIMEOUT(request, incremental_alter_configs_response_result, response->results,
                     .resource_type = asked->resource_type, .resource_name = asked->resource_name);
}

static void time_out_alter_reassignments(struct request *request)
{
    struct alter_reassignments_response *response = request->response;
    response->error_code = KAFKA_REQUEST_TIMED_OUT;
    response->error_message = slice_text(NO_ANSWER);
}

static void time_out_elect_leaders(struct request *request)
{
    ((struct elect_leaders_response *)request->response)->error_code = KAFKA_REQUEST_TIMED_OUT;
}

#define TIMEOUT_IN(name) offsetof(struct name##_request, timeout_ms)

static const struct forwarded {
    const struct wire_api *api;
    request_handler *time_out;
    ptrdiff_t timeout_offset; /* of the client's own limit in the request, or -1 */
} forwarded[] = {
    {&create_topics_api, time_out_create_topics, TIMEOUT_IN(create_topics)},
    {&delete_topics_api, time_out_delete_topics, TIMEOUT_IN(delete_topics)},
    {&create_partitions_api, time_out_create_partitions, TIMEOUT_IN(create_partitions)},
    {&alter_configs_api, time_out_alter_configs, -1},
    {&incremental_alter_configs_api, time_out_incremental_alter_configs, -1},
    {&alter_reassignments_api, time_out_alter_reassignments, TIMEOUT_IN(alter_reassignments)},
    {&elect_leaders_api, time_out_elect_leaders, TIMEOUT_IN(elect_leaders)},
};

static const struct forwarded *kind_of(const struct request *request)
{
    const struct forwarded *kind = forwarded;
    while (kind->api != request->handler->api)
        kind++;
    return kind;
}

static void finish_created_topics(struct request *request)
{
    ARRAY_EACH (answer, ((struct create_topics_response *)request->response)->topics) {
        if (answer->error_code == KAFKA_INVALID_TOPIC)
            request_complain(request, "%.*s", SLICE_PRINT(answer->error_message));
        const struct cluster_topic *topic = cluster_topic(&request->broker->cluster, answer->name);
        for (const struct config_key *key = config_keys;
             topic && answer->error_code == KAFKA_NONE && key->scope == SCOPE_TOPIC; key++) {
            struct described value = describe_setting(request, topic, key);
            *WIRE_PUSH(&request->arena, create_topics_response_config, answer->configs) =
                (struct create_topics_response_config){.name = slice_text(key->name),
                                                       .value = value.text,
                                                       .config_source = (int8_t)value.source};
        }
    }
}

static void relay(struct request *request, void *response)
{
    if (response)
        request->response = response;
    else
        kind_of(request)->time_out(request);
    if (request->handler->api == &create_topics_api)
        finish_created_topics(request);
    request_respond(request);
}

void forward_handle(struct request *request)
{
    const struct forwarded *kind = kind_of(request);
    int32_t timeout_ms = LONGEST_WAIT_MS;
    if (kind->timeout_offset >= 0)
        memcpy(&timeout_ms, (char *)request->body + kind->timeout_offset, sizeof timeout_ms);
    forward_call(request, kind->api, request->header.version, request->body,
                 MIN(MAX(timeout_ms, SHORTEST_WAIT_MS), LONGEST_WAIT_MS), relay);
}
