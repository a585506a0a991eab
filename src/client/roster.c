#include "client/roster.h"

#include "base/clock.h"
#include "client/request.h"

/* A broker that has just stopped is shown as up for a moment. */
#define STOPPING_MS SECOND_MS

/* Adds it if it is new: Kafka before 4.0 lists only those that are up. */
static struct roster_broker *summary_of(struct roster *brokers, int32_t id)
{
    int32_t rank = ARRAY_RANK(brokers->list, id, id);
    if (rank > 0 && brokers->list.items[rank - 1].id == id)
        return &brokers->list.items[rank - 1];
    struct roster_broker *broker = ARRAY_INSERT(brokers->list, rank);
    *broker = (struct roster_broker){.id = id, .size_bytes = -1};
    return broker;
}

static bool read_cluster(void *owner, const void *answer, struct error *error)
{
    struct roster *brokers = owner;
    const struct describe_cluster_response *response = answer;
    if (!call_check_code(response->error_code, response->error_message, error))
        return false;
    ARRAY_EACH (told, response->brokers) {
        struct roster_broker *broker = summary_of(brokers, told->broker_id);
        broker->address = address_make(told->host, told->port);
        broker->rack = arena_copy(&brokers->arena, told->rack);
        broker->up = !told->is_fenced;
    }
    return true;
}

bool roster_load(struct client *client, const struct spans *spans, struct roster *brokers,
                 struct error *error)
{
    struct describe_cluster_request message;
    wire_init(describe_cluster_request_type(), &message);
    message.include_fenced_brokers = true;
    struct client_request request = {
        .api = &describe_cluster_api, .message = &message, .read = read_cluster, .owner = brokers};
    if (!request_make(client, &request, error))
        return error_wrap(error, "cannot list the brokers");
    ARRAY_EACH (span, spans->list) {
        const struct catalog_partition *partition = catalog_partition_of(client, span);
        ARRAY_EACH (id, partition->replicas) {
            struct roster_broker *broker = summary_of(brokers, *id);
            broker->replicas++;
            broker->leaders += *id == partition->leader_id;
        }
    }
    return true;
}

const struct roster_broker *roster_find(const struct roster *brokers, int32_t id)
{
    int32_t rank = ARRAY_RANK(brokers->list, id, id);
    return rank > 0 && brokers->list.items[rank - 1].id == id ? &brokers->list.items[rank - 1]
                                                              : NULL;
}

/* mq's coordinator checks this too, but Kafka's does not. */
static bool check_forgettable(struct client *client, const struct spans *spans, int32_t id,
                              struct error *error)
{
    for (int64_t until_ms = clock_steady_ms() + STOPPING_MS;; client_wait(client, CLIENT_TICK_MS)) {
        struct roster brokers = {0};
        bool loaded = roster_load(client, spans, &brokers, error);
        const struct roster_broker *found = roster_find(&brokers, id);
        struct roster_broker broker = found ? *found : (struct roster_broker){0};
        roster_free(&brokers);
        if (!loaded)
            return false;
        if (broker.replicas > 0)
            return error_set(error, ERROR_FAILED,
                             "it holds replicas (%d); see 'mq-replicate plan --drain %d'",
                             broker.replicas, id);
        if (!broker.up)
            return true;
        if (clock_steady_ms() > until_ms)
            return error_set(error, ERROR_FAILED, "it is running; stop it first");
    }
}

static bool read_forgotten(void *owner, const void *answer, struct error *error)
{
    const struct client_request *request = owner;
    const struct unregister_broker_response *response = answer;
    return (response->error_code == KAFKA_BROKER_ID_NOT_REGISTERED && request->uncertain) ||
           call_check_code(response->error_code, response->error_message, error);
}

bool roster_forget(struct client *client, const struct spans *spans, int32_t id,
                   struct error *error)
{
    struct client_request request = {.api = &unregister_broker_api,
                                     .message = &(struct unregister_broker_request){id},
                                     .read = read_forgotten,
                                     .owner = &request,
                                     .slow = true};
    return (check_forgettable(client, spans, id, error) && request_make(client, &request, error)) ||
           error_wrap(error, "cannot forget broker %d", id);
}

void roster_ask_size(struct call *call, const char *topic, int32_t partition)
{
    struct describe_log_dirs_request *request = call->request;
    if (request->topics.count == 0 || !slice_is(ARRAY_LAST(request->topics).topic, topic))
        WIRE_PUSH(&call->arena, describe_log_dirs_request_topic, request->topics)->topic =
            slice_text(topic);
    WIRE_PUSH_VALUE(&call->arena, ARRAY_LAST(request->topics).partitions, partition);
}

int64_t roster_add_sizes(const struct describe_log_dirs_response *response)
{
    int64_t size_bytes = 0;
    ARRAY_EACH (directory, response->results)
        ARRAY_EACH (topic, directory->topics)
            ARRAY_EACH (partition, topic->partitions)
                if (__builtin_add_overflow(size_bytes, partition->partition_size, &size_bytes))
                    return -1;
    return response->error_code == KAFKA_NONE ? size_bytes : -1;
}

void roster_measure(struct client *client, struct roster *brokers)
{
    struct call **calls = memory_zeroed((size_t)brokers->list.count, sizeof(struct call *));
    for (int32_t i = 0; i < brokers->list.count; i++) {
        const struct roster_broker *broker = &brokers->list.items[i];
        if (!broker->up)
            continue;
        calls[i] = call_create(&describe_log_dirs_api);
        ((struct describe_log_dirs_request *)calls[i]->request)->topics.count = WIRE_NULL_ARRAY;
        connection_send(&client_node_at(client, &broker->address)->data, calls[i]);
    }
    request_await_all(client, calls, brokers->list.count, request_at_hand_ms(client));
    for (int32_t i = 0; i < brokers->list.count; i++) {
        if (calls[i] && calls[i]->response)
            brokers->list.items[i].size_bytes = roster_add_sizes(calls[i]->response);
        call_free(calls[i]);
    }
    memory_free(calls);
}

void roster_free(struct roster *brokers)
{
    ARRAY_FREE(brokers->list);
    arena_free(&brokers->arena);
}
