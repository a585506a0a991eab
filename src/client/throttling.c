#include "client/throttling.h"

#include "client/moves.h"
#include "client/request.h"
#include "cluster/cluster.h"

#include <inttypes.h>

struct edit {
    struct incremental_alter_configs_request message;
    struct arena arena;
};

static void add_resource(struct edit *edit, enum kafka_resource type, struct slice name)
{
    *WIRE_PUSH(&edit->arena, incremental_alter_configs_request_resource, edit->message.resources) =
        (struct incremental_alter_configs_request_resource){(int8_t)type, name, {0}};
}

/* A null value removes it. */
static void add_setting(struct edit *edit, const char *name, struct slice value)
{
    *WIRE_PUSH(&edit->arena, incremental_alter_configs_request_config,
               ARRAY_LAST(edit->message.resources).configs) =
        (struct incremental_alter_configs_request_config){
            slice_text(name), value.data ? KAFKA_CONFIG_SET : KAFKA_CONFIG_DELETE,
            arena_copy(&edit->arena, value)};
}

static bool read_results(void *owner, const void *answer, struct error *error)
{
    (void)owner;
    ARRAY_EACH (result, ((const struct incremental_alter_configs_response *)answer)->results)
        if (result->error_code != KAFKA_UNKNOWN_TOPIC_OR_PARTITION &&
            !call_check_code(result->error_code, result->error_message, error))
            return false;
    return true;
}

/* Frees the edit. */
static bool send_edit(struct client *client, struct edit *edit, struct client_node *node,
                      struct error *error)
{
    struct client_request request = {.api = &incremental_alter_configs_api,
                                     .message = &edit->message,
                                     .read = read_results,
                                     .node = node,
                                     .slow = true};
    bool sent = edit->message.resources.count == 0 || request_make(client, &request, error);
    arena_free(&edit->arena);
    return sent || error_wrap(error, "cannot change the throttle");
}

/* Kafka takes a broker's settings only at that broker. A rate of -1 removes it. */
static bool put_rate(struct client *client, const struct roster_broker *broker, int64_t rate,
                     struct error *error)
{
    if (!broker->up)
        return true;
    struct edit edit = {0};
    add_resource(&edit, KAFKA_RESOURCE_BROKER, arena_printf(&edit.arena, "%" PRId64, broker->id));
    for (int side = 0; side < THROTTLE_SIDES; side++)
        add_setting(&edit, config_throttles[side].rate,
                    rate < 0 ? SLICE_NULL : arena_printf(&edit.arena, "%" PRId64, rate));
    return send_edit(client, &edit, client_node_at(client, &broker->address), error);
}

static bool copies(const struct move *move)
{
    return move_newcomers(move).count > 0;
}

static bool takes_part(const struct plan *plan, int32_t id)
{
    ARRAY_EACH (move, plan->moves)
        if (copies(move) && (broker_set_has(&move->from, id) || broker_set_has(&move->to, id)))
            return true;
    return false;
}

/* Any of the old replicas may come to lead. */
static void add_lists(struct edit *edit, const struct move *first, const struct move *end)
{
    add_resource(edit, KAFKA_RESOURCE_TOPIC, slice_text(first->topic));
    for (int side = 0; side < THROTTLE_SIDES; side++) {
        struct buffer list = {0};
        for (const struct move *move = first; move < end; move++)
            if (copies(move))
                replica_list_print(&list, move->partition,
                                   side == THROTTLE_LEADER ? move->from : move_newcomers(move));
        add_setting(edit, config_throttles[side].replicas, replica_list_setting(&list));
        buffer_free(&list);
    }
}

static bool read_throttled(void *owner, const void *answer, struct error *error)
{
    const struct alter_reassignments_response *response = answer;
    *(bool *)owner = response->throttled;
    return call_check_code(response->error_code, response->error_message, error);
}

static bool ask_coordinator(struct client *client, int64_t rate, bool *heeded, struct error *error)
{
    struct alter_reassignments_request message = {.timeout_ms = request_timeout_ms(client),
                                                  .throttle_rate = rate};
    struct client_request request = {.api = &alter_reassignments_api,
                                     .message = &message,
                                     .read = read_throttled,
                                     .owner = heeded,
                                     .slow = true};
    return request_make(client, &request, error) || error_wrap(error, "cannot change the throttle");
}

bool throttling_set(struct client *client, const struct roster *brokers, const struct plan *plan,
                    int64_t rate, struct error *error)
{
    bool heeded = false;
    if (!ask_coordinator(client, rate, &heeded, error) || heeded)
        return heeded;
    ARRAY_EACH (broker, brokers->list)
        if (takes_part(plan, (int32_t)broker->id) && !put_rate(client, broker, rate, error))
            return false;
    struct edit edit = {0};
    const struct move *first = plan->moves.items;
    ARRAY_EACH (move, plan->moves) {
        if (move == &ARRAY_LAST(plan->moves) || plan_starts_topic(plan, move + 1)) {
            add_lists(&edit, first, move + 1);
            first = move + 1;
        }
    }
    return send_edit(client, &edit, NULL, error);
}

static bool clear_topics(struct client *client, const struct plan *plan, struct error *error)
{
    struct edit edit = {0};
    ARRAY_EACH (move, plan->moves)
        if (plan_starts_topic(plan, move))
            add_lists(&edit, move, move);
    return send_edit(client, &edit, NULL, error);
}

static bool clear_brokers(struct client *client, const struct roster *brokers, struct error *error)
{
    ARRAY_EACH (broker, brokers->list)
        if (!put_rate(client, broker, -1, error))
            return false;
    return true;
}

bool throttling_clear(struct client *client, const struct roster *brokers, const struct plan *plan,
                      struct error *error)
{
    struct plan others = {0};
    bool cleared = clear_topics(client, plan, error) && moves_list(client, NULL, &others, error) &&
                   (others.moves.count > 0 || clear_brokers(client, brokers, error));
    plan_free(&others);
    return cleared;
}

bool throttling_lift(struct client *client, const struct roster *brokers, const struct spans *spans,
                     struct error *error)
{
    struct plan all = {0};
    ARRAY_EACH (span, spans->list)
        if (span->partition == 0)
            ARRAY_PUSH(all.moves)->topic = span->topic;
    bool lifted = clear_topics(client, &all, error) && clear_brokers(client, brokers, error);
    plan_free(&all);
    return lifted;
}
