#include "client/blocker.h"

#include "client/request.h"

#include <inttypes.h>

static int64_t find_producer(struct client *client, const struct route *route, int64_t offset)
{
    struct call *call = call_create(&describe_producers_api);
    struct describe_producers_request *request = call->request;
    struct topic_partitions *asked = WIRE_PUSH(&call->arena, topic_partitions, request->topics);
    asked->name = slice_text(route->key.topic->name);
    WIRE_PUSH_VALUE(&call->arena, asked->partitions, (int32_t)route->key.index);
    connection_send(&route->node->control, call);
    request_await_all(client, &call, 1, request_at_hand_ms(client));
    const struct describe_producers_response *response = call->response;
    int64_t id = -1;
    if (response && response->topics.count == 1)
        ARRAY_EACH (partition, response->topics.items->partitions)
            ARRAY_EACH (producer, partition->producers)
                id = producer->transaction_start_offset == offset ? producer->producer_id : id;
    call_free(call);
    return id;
}

/* Any broker may be its coordinator. */
static void find_name(struct client *client, int64_t producer_id, struct buffer *name)
{
    ARRAY(struct call *) calls = {0};
    ARRAY_EACH (node, client->nodes) {
        if (!(*node)->listed)
            continue;
        struct call *call = *ARRAY_PUSH(calls) = call_create(&list_transactions_api);
        struct list_transactions_request *request = call->request;
        WIRE_PUSH_VALUE(&call->arena, request->producer_ids, producer_id);
        connection_send(&(*node)->control, call);
    }
    request_await_all(client, calls.items, calls.count, request_at_hand_ms(client));
    ARRAY_EACH (call, calls) {
        const struct list_transactions_response *response = (*call)->response;
        if (response && response->transactions.count > 0 && name->size == 0)
            buffer_append(name, response->transactions.items->transactional_id);
        call_free(*call);
    }
    ARRAY_FREE(calls);
}

void blocker_name(struct client *client, const struct route *route, int64_t offset,
                  struct error *error)
{
    int64_t producer_id = find_producer(client, route, offset);
    if (producer_id < 0)
        return;
    struct buffer name = {0};
    find_name(client, producer_id, &name);
    struct error cause = *error;
    error_format(error, cause.kind, "%s; it belongs to producer %" PRId64 "%s%s", cause.message,
                 producer_id, name.size > 0 ? ", with transactional id " : "", buffer_text(&name));
    buffer_free(&name);
}
