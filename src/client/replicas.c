#include "client/replicas.h"

#include "client/request.h"
#include "client/route.h"

struct progress {
    struct route_key key;
    int32_t unanswered;
    int64_t least_offset;
    int64_t most_offset;
};

/* NULL if the broker holds none of them. */
static struct call *ask_ends(struct client *client, const struct spans *spans,
                             struct client_node *node)
{
    struct call *call = NULL;
    ARRAY_EACH (span, spans->list) {
        ARRAY_EACH (id, catalog_partition_of(client, span)->replicas) {
            if (*id != node->id)
                continue;
            call = call ? call : call_create(&list_offsets_api);
            struct list_offsets_request *request = call->request;
            request->replica_id = FETCH_ANY_REPLICA;
            struct slice name = slice_text(span->topic);
            if (request->topics.count == 0 || !slice_equal(ARRAY_LAST(request->topics).name, name))
                WIRE_PUSH(&call->arena, list_offsets_request_topic, request->topics)->name = name;
            *WIRE_PUSH(&call->arena, list_offsets_request_partition,
                       ARRAY_LAST(request->topics).partitions) =
                (struct list_offsets_request_partition){span->partition, -1, KAFKA_TIME_LATEST};
        }
    }
    if (call)
        connection_send(&node->data, call);
    return call;
}

static void take_ends(const struct client *client, const struct table *by_key,
                      const struct list_offsets_response *response)
{
    ARRAY_EACH (topic, response->topics) {
        ARRAY_EACH (answer, topic->partitions) {
            struct route_key key = {catalog_get(client, topic->name), answer->index};
            struct progress *progress = table_get(by_key, SLICE_OF(key));
            if (progress == NULL || answer->error_code != KAFKA_NONE || answer->offset < 0)
                continue;
            progress->unanswered--;
            progress->least_offset = MIN(progress->least_offset, answer->offset);
            progress->most_offset = MAX(progress->most_offset, answer->offset);
        }
    }
}

void replicas_measure_lag(struct client *client, const struct spans *spans, int64_t *lags)
{
    struct progress *all = memory_zeroed((size_t)spans->list.count, sizeof *all);
    struct table by_key = {0};
    for (int32_t i = 0; i < spans->list.count; i++) {
        const struct span *span = &spans->list.items[i];
        all[i] = (struct progress){{catalog_get(client, slice_text(span->topic)), span->partition},
                                   catalog_partition_of(client, span)->replicas.count,
                                   INT64_MAX,
                                   -1};
        table_put(&by_key, SLICE_OF(all[i].key), &all[i]);
    }
    ARRAY(struct call *) calls = {0};
    ARRAY_EACH (node, client->nodes) {
        struct call *call = ask_ends(client, spans, *node);
        *ARRAY_PUSH(calls) = call;
    }
    request_await_all(client, calls.items, calls.count, request_at_hand_ms(client));
    ARRAY_EACH (call, calls) {
        if (*call && (*call)->response)
            take_ends(client, &by_key, (*call)->response);
        call_free(*call);
    }
    for (int32_t i = 0; i < spans->list.count; i++)
        lags[i] = all[i].unanswered == 0 && all[i].most_offset >= 0
                      ? all[i].most_offset - all[i].least_offset
                      : -1;
    ARRAY_FREE(calls);
    table_free(&by_key);
    memory_free(all);
}

/* A replica that cannot lead may stay so for long, so that is reported and not tried again. */
struct refusals {
    int32_t count;
    struct error first;
};

static bool read_elections(void *owner, const void *answer, struct error *error)
{
    struct refusals *refusals = owner;
    const struct elect_leaders_response *response = answer;
    refusals->count = 0;
    if (!call_check_code(response->error_code, SLICE_NULL, error))
        return false;
    ARRAY_EACH (topic, response->topics) {
        ARRAY_EACH (result, topic->partitions) {
            int16_t code = result->error_code;
            if (code == KAFKA_ELECTION_NOT_NEEDED ||
                call_check_code(code, result->error_message, error))
                continue;
            error_prefix(error, "%.*s-%d", SLICE_PRINT(topic->topic), result->index);
            if (code != KAFKA_PREFERRED_LEADER_NOT_AVAILABLE &&
                code != KAFKA_ELIGIBLE_LEADERS_NOT_AVAILABLE)
                return false;
            if (refusals->count++ == 0)
                refusals->first = *error;
        }
    }
    return true;
}

bool replicas_elect(struct client *client, const struct spans *spans, bool unclean,
                    struct error *error)
{
    struct arena arena = {0};
    struct elect_leaders_request message = {.election_type = unclean ? KAFKA_ELECT_UNCLEAN
                                                                     : KAFKA_ELECT_PREFERRED,
                                            .timeout_ms = request_timeout_ms(client)};
    ARRAY_EACH (span, spans->list) {
        if (span == spans->list.items || strcmp(span[-1].topic, span->topic) != 0)
            WIRE_PUSH(&arena, elect_leaders_request_topic, message.topics)->topic =
                slice_text(span->topic);
        WIRE_PUSH_VALUE(&arena, ARRAY_LAST(message.topics).partitions, span->partition);
    }
    struct refusals refusals = {0};
    struct client_request request = {.api = &elect_leaders_api,
                                     .message = &message,
                                     .read = read_elections,
                                     .owner = &refusals,
                                     .slow = true};
    bool answered = request_make(client, &request, error);
    arena_free(&arena);
    if (!answered)
        return error_wrap(error, "cannot hold the election");
    return refusals.count == 0 ||
           error_set(error, ERROR_RETRY, "%d of %d partitions stay as they are; %s", refusals.count,
                     spans->list.count, refusals.first.message);
}
