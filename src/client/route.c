#include "client/route.h"

#include "base/clock.h"

/* A broker that has just started may deny a topic for a moment. */
#define MISSING_MS (2 * SECOND_MS)

void route_free(struct route *route)
{
    memory_free(route->trouble);
    route->trouble = NULL;
}

struct route *route_find(const struct table *routes, struct catalog_topic *topic, int32_t index)
{
    struct route_key key = {topic, index};
    return table_get(routes, SLICE_OF(key));
}

struct client_node *route_leader(struct client *client, const struct route *route, int64_t now_ms)
{
    const struct catalog_partition *partition = route_partition(route);
    struct client_node *leader = client_node(client, partition->leader_id);
    if (route->key.topic->replaced)
        return NULL;
    if (route->in_flight > 0)
        return leader == route->node && route->failures == 0 ? leader : NULL;
    bool elected = leader != route->node || partition->leader_epoch != route->leader_epoch;
    if (leader && !elected && now_ms < route->retry_at_ms) {
        client_wake_by(client, route->retry_at_ms);
        return NULL;
    }
    return leader;
}

void route_sent(struct route *route, struct client_node *node)
{
    route->node = node;
    route->leader_epoch = route_partition(route)->leader_epoch;
    route->in_flight++;
}

void route_succeeded(struct route *route)
{
    route->in_flight--;
    route->failures = 0;
    route->retry_at_ms = 0;
    route->stalled_ms = 0;
    route_free(route);
}

void route_blocked(struct route *route, const struct error *why)
{
    route->in_flight--;
    route->failures = 0;
    route_free(route);
    route->trouble = slice_to_string(slice_text(why->message));
}

void route_failed(struct client *client, struct route *route, const struct error *why)
{
    int failures = route->failures + 1;
    route_blocked(route, why);
    route->failures = failures;
    route->retry_at_ms = clock_steady_ms() + client_backoff_ms(failures);
    catalog_refresh(client);
}

bool route_blame(const struct route *route, struct error *error)
{
    return error_wrap(error, "topic %s, partition %d", route->key.topic->name,
                      (int)route->key.index);
}

static bool check_topic(struct client *client, const struct catalog_topic *topic,
                        struct error *error)
{
    if (topic->replaced ||
        (topic->missing_since_ms && client->catalog.answered_ms - topic->missing_since_ms >
                                        MIN(MISSING_MS, client->timeout_ms / 2)))
        return error_set(error, ERROR_FAILED, "topic %s has been deleted", topic->name);
    return kafka_error_retriable(topic->error_code) ||
           call_check_code(topic->error_code, SLICE_NULL, error) ||
           error_wrap(error, "topic %s", topic->name);
}

bool route_tend(struct client *client, struct route *route, int64_t elapsed_ms, struct error *error)
{
    if (!check_topic(client, route->key.topic, error))
        return false;
    struct client_node *leader = client_node(client, route_partition(route)->leader_id);
    bool silent = route->in_flight > 0 && connection_slow(&route->node->data);
    if (leader && !silent && !route->trouble)
        return true;

    if (silent && leader && leader != route->node)
        connection_reset(&route->node->data, "it is silent, and no longer the leader");
    if (silent || !leader || route->failures > 0)
        catalog_refresh(client);

    route->stalled_ms += elapsed_ms;
    if (!leader)
        call_check_code(KAFKA_LEADER_NOT_AVAILABLE, SLICE_NULL, error);
    else if (route->trouble)
        error_format(error, ERROR_RETRY, "%s", route->trouble);
    else
        error_format(error, ERROR_RETRY, "broker %s: no answer",
                     address_format(&route->node->data.address).text);
    route_blame(route, error);
    return client_bear(client, route->stalled_ms, error);
}
