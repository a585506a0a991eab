#include "client/roster.h"

#include "client/request.h"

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
    struct request request = {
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

static int64_t add_sizes(const struct describe_log_dirs_response *response)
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
            brokers->list.items[i].size_bytes = add_sizes(calls[i]->response);
        call_free(calls[i]);
    }
    memory_free(calls);
}

void roster_free(struct roster *brokers)
{
    ARRAY_FREE(brokers->list);
    arena_free(&brokers->arena);
}
