#include "client/moves.h"

#include "base/clock.h"
#include "client/lookup.h"
#include "client/request.h"
#include "client/roster.h"

#define SHORTEST_PAUSE_MS 5
#define LONGEST_PAUSE_MS 250
#define MEASURE_MS SECOND_MS

static struct list_reassignments_request
question_about(const struct client *client, const struct plan *plan, struct arena *arena)
{
    struct list_reassignments_request message = {.timeout_ms = request_timeout_ms(client)};
    if (plan == NULL) {
        message.topics.count = WIRE_NULL_ARRAY;
        return message;
    }
    ARRAY_EACH (move, plan->moves) {
        if (message.topics.count == 0 || plan_starts_topic(plan, move))
            WIRE_PUSH(arena, list_reassignments_request_topic, message.topics)->name =
                slice_text(move->topic);
        WIRE_PUSH_VALUE(arena, ARRAY_LAST(message.topics).partition_indexes, move->partition);
    }
    return message;
}

static bool read_list(void *owner, const void *answer, struct error *error)
{
    struct plan *found = owner;
    const struct list_reassignments_response *response = answer;
    plan_free(found);
    ARRAY_EACH (topic, response->topics) {
        const char *name = (const char *)arena_copy(&found->arena, topic->name).data;
        ARRAY_EACH (told, topic->partitions) {
            struct broker_set all = BROKER_SET_FROM(told->replicas);
            struct broker_set adding = BROKER_SET_FROM(told->adding_replicas);
            struct broker_set removing = BROKER_SET_FROM(told->removing_replicas);
            *ARRAY_PUSH(found->moves) =
                (struct move){name, told->index, broker_set_minus(&all, &adding),
                              broker_set_minus(&all, &removing), 0};
        }
    }
    return call_check_code(response->error_code, response->error_message, error);
}

bool moves_list(struct client *client, const struct plan *among, struct plan *found,
                struct error *error)
{
    struct arena arena = {0};
    struct list_reassignments_request message = question_about(client, among, &arena);
    struct client_request request = {
        .api = &list_reassignments_api, .message = &message, .read = read_list, .owner = found};
    bool listed = request_make(client, &request, error);
    arena_free(&arena);
    return listed || error_wrap(error, "cannot list the moves under way");
}

bool moves_check_idle(struct client *client, struct error *error)
{
    struct plan found = {0};
    bool idle =
        moves_list(client, NULL, &found, error) &&
        (found.moves.count == 0 ||
         error_set(error, ERROR_RETRY,
                   "moves are under way (%d, the first of %s-%d); wait for them, or use "
                   "'mq-replicate cancel'",
                   found.moves.count, found.moves.items[0].topic, found.moves.items[0].partition));
    plan_free(&found);
    return idle;
}

static bool shows_no_move(const void *unused, const void *answer)
{
    (void)unused;
    return ((const struct list_reassignments_response *)answer)->topics.count <= 0;
}

static void await_spread(struct client *client, const struct plan *plan)
{
    struct arena arena = {0};
    struct list_reassignments_request question = question_about(client, plan, &arena);
    request_await_spread(client, &list_reassignments_api, &question, shows_no_move, NULL);
    arena_free(&arena);
}

static bool read_altered(void *owner, const void *answer, struct error *error)
{
    (void)owner;
    const struct alter_reassignments_response *response = answer;
    if (!call_check_code(response->error_code, response->error_message, error))
        return false;
    ARRAY_EACH (topic, response->topics)
        ARRAY_EACH (told, topic->partitions)
            if (told->error_code != KAFKA_NO_REASSIGNMENT_IN_PROGRESS &&
                !call_check_code(told->error_code, told->error_message, error))
                return error_wrap(error, "%.*s-%d", SLICE_PRINT(topic->name), told->index);
    return true;
}

static bool alter(struct client *client, const struct plan *plan, bool cancel, int64_t rate,
                  struct error *error)
{
    struct arena arena = {0};
    struct alter_reassignments_request message = {.timeout_ms = request_timeout_ms(client),
                                                  .throttle_rate = rate};
    ARRAY_EACH (move, plan->moves) {
        if (message.topics.count == 0 || plan_starts_topic(plan, move))
            WIRE_PUSH(&arena, alter_reassignments_request_topic, message.topics)->name =
                slice_text(move->topic);
        struct alter_reassignments_request_partition *asked = WIRE_PUSH(
            &arena, alter_reassignments_request_partition, ARRAY_LAST(message.topics).partitions);
        asked->index = move->partition;
        BROKER_SET_LEND(asked->replicas, move->to);
        if (cancel)
            asked->replicas.count = WIRE_NULL_ARRAY;
    }
    struct client_request request = {
        .api = &alter_reassignments_api, .message = &message, .read = read_altered, .slow = true};
    bool altered = request_make(client, &request, error);
    arena_free(&arena);
    return altered;
}

bool moves_start(struct client *client, const struct plan *plan, int64_t rate, struct error *error)
{
    return alter(client, plan, false, rate, error) ||
           error_wrap(error, "cannot start all of the moves");
}

bool moves_cancel(struct client *client, const struct plan *plan, struct error *error)
{
    if (!alter(client, plan, true, 0, error))
        return error_wrap(error, "cannot cancel all of the moves");
    await_spread(client, plan);
    return true;
}

/* NULL if the broker is to get none of them. */
static struct call *ask_copied(const struct plan *plan, struct client_node *node)
{
    struct call *call = NULL;
    ARRAY_EACH (move, plan->moves) {
        if (!broker_set_has(&move->to, node->id) || broker_set_has(&move->from, node->id))
            continue;
        call = call ? call : call_create(&describe_log_dirs_api);
        roster_ask_size(call, move->topic, move->partition);
    }
    if (call)
        connection_send(&node->data, call);
    return call;
}

static int64_t measure_copied(struct client *client, const struct plan *plan)
{
    ARRAY(struct call *) calls = {0};
    ARRAY_EACH (node, client->nodes) {
        struct call *call = ask_copied(plan, *node);
        *ARRAY_PUSH(calls) = call;
    }
    request_await_all(client, calls.items, calls.count, request_at_hand_ms(client));
    int64_t copied_bytes = 0;
    ARRAY_EACH (call, calls) {
        int64_t size_bytes = *call && (*call)->response ? roster_add_sizes((*call)->response) : 0;
        copied_bytes += MIN(MAX(size_bytes, 0), INT64_MAX - copied_bytes);
        call_free(*call);
    }
    ARRAY_FREE(calls);
    return copied_bytes;
}

static int64_t measure_total(struct client *client, const struct plan *plan)
{
    struct spans spans = {0};
    ARRAY_EACH (move, plan->moves)
        *ARRAY_PUSH(spans.list) = (struct span){.topic = move->topic, .partition = move->partition};
    int64_t *sizes = memory_zeroed((size_t)spans.list.count, sizeof *sizes);
    lookup_sizes(client, &spans, sizes);
    int64_t total_bytes = 0;
    for (int32_t i = 0; i < plan->moves.count && total_bytes >= 0; i++) {
        const struct move *move = &plan->moves.items[i];
        int32_t copies = broker_set_minus(&move->to, &move->from).count;
        if (sizes[i] < 0 || __builtin_mul_overflow(sizes[i], copies, &sizes[i]) ||
            __builtin_add_overflow(total_bytes, sizes[i], &total_bytes))
            total_bytes = -1;
    }
    memory_free(sizes);
    ARRAY_FREE(spans.list);
    return total_bytes;
}

struct vigil {
    struct plan left;
    int32_t count_before;
    int64_t copied_bytes;
    int64_t measured_ms;
    struct stopwatch stall;
};

static bool check_progress(struct client *client, const struct plan *plan, struct vigil *vigil,
                           struct error *error)
{
    catalog_refresh(client); /* for brokers that were away */
    int64_t copied_bytes = measure_copied(client, plan);
    stopwatch_lap(&vigil->stall);
    if (copied_bytes != vigil->copied_bytes || vigil->left.moves.count != vigil->count_before)
        vigil->stall.total_ms = 0;
    vigil->copied_bytes = copied_bytes;
    vigil->count_before = vigil->left.moves.count;
    vigil->measured_ms = clock_steady_ms();
    const struct move *first = vigil->left.moves.items;
    return vigil->stall.total_ms < client->timeout_ms ||
           error_set(error, ERROR_RETRY,
                     "nothing is being copied, and moves are still under way (%d, the first of "
                     "%s-%d); see 'mq-replicate status --check'",
                     vigil->left.moves.count, first->topic, first->partition);
}

/* The first that does not lie as the plan says, or NULL. */
static const struct move *find_astray(const struct client *client, const struct plan *plan)
{
    ARRAY_EACH (move, plan->moves) {
        const struct catalog_partition *partition = catalog_partition_of(
            client, &(struct span){.topic = move->topic, .partition = move->partition});
        struct broker_set replicas = BROKER_SET_FROM(partition->replicas);
        if (!broker_set_equal(&replicas, &move->to))
            return move;
    }
    return NULL;
}

bool moves_await(struct client *client, const struct plan *plan, moves_observer *observer,
                 struct error *error)
{
    int64_t began_ms = clock_steady_ms();
    struct vigil vigil = {.measured_ms = began_ms};
    struct stopwatch quiet = {0}; /* a broker that is a moment behind shows no move either */
    bool sound;
    while ((sound = moves_list(client, plan, &vigil.left, error))) {
        if (vigil.left.moves.count == 0) {
            const struct move *astray = NULL;
            sound = catalog_load(client, CATALOG_NAMED, error);
            if (!sound || (astray = find_astray(client, plan)) == NULL)
                break;
            stopwatch_lap(&quiet);
            sound = quiet.total_ms < request_at_hand_ms(client) ||
                    error_set(error, ERROR_FAILED, "the move of %s-%d was cancelled or replaced",
                              astray->topic, astray->partition);
        } else if (clock_steady_ms() - vigil.measured_ms >= MEASURE_MS) {
            quiet = (struct stopwatch){0};
            sound = check_progress(client, plan, &vigil, error);
            if (observer)
                observer(vigil.copied_bytes, measure_total(client, plan));
        }
        if (!sound)
            break;
        int64_t waited_ms = clock_steady_ms() - began_ms;
        client_rest(client, MIN(MAX(waited_ms / 20, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS));
    }
    plan_free(&vigil.left);
    if (sound)
        await_spread(client, plan);
    return sound;
}
