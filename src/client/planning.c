#include "client/planning.h"

#include "client/lookup.h"
#include "client/planner.h"

static bool check_known(const struct roster *brokers, int32_t id, struct error *error)
{
    return roster_find(brokers, id) ||
           error_set(error, ERROR_FAILED,
                     "there is no broker %d; 'mq-replicate brokers' shows them all", id);
}

static struct planner_broker *describe_brokers(const struct roster *brokers,
                                               const struct planning_goal *goal)
{
    struct planner_broker *all = memory_zeroed((size_t)brokers->list.count, sizeof *all);
    for (int32_t i = 0; i < brokers->list.count; i++) {
        const struct roster_broker *broker = &brokers->list.items[i];
        all[i] = (struct planner_broker){(int32_t)broker->id, broker->rack,
                                         broker->up ? PLANNER_OPEN : PLANNER_DOWN};
        ARRAY_EACH (id, goal->draining)
            if (*id == broker->id)
                all[i].role = PLANNER_DRAINING;
    }
    return all;
}

static int32_t replicas_wanted(const struct client *client, const struct move *move,
                               const struct planning_goal *goal)
{
    if (goal->replica_count < 0)
        return move->from.count;
    bool spared = !goal->named && catalog_get(client, slice_text(move->topic))->internal;
    return spared ? MAX(goal->replica_count, move->from.count) : goal->replica_count;
}

/* Fills in `to` for each move. */
static bool place(struct client *client, const struct roster *brokers,
                  const struct planning_goal *goal, const int64_t *sizes_bytes, struct plan *plan,
                  struct error *error)
{
    int32_t count = plan->moves.count;
    struct planner_partition *partitions = memory_zeroed((size_t)count, sizeof *partitions);
    for (int32_t i = 0, topic = -1; i < count; i++) {
        const struct move *move = &plan->moves.items[i];
        topic += plan_starts_topic(plan, move);
        /* So that no sum of sizes can overflow, whatever a broker says. */
        int64_t size_bytes = MIN(MAX(sizes_bytes[i], 0), INT64_MAX / count / (2L * REPLICAS_MAX));
        partitions[i] = (struct planner_partition){
            topic, size_bytes, replicas_wanted(client, move, goal), move->from, {0}};
    }
    struct planner_broker *described = describe_brokers(brokers, goal);
    planner_run(described, brokers->list.count, partitions, count);
    bool placed = true;
    for (int32_t i = 0; placed && i < count; i++) {
        struct move *move = &plan->moves.items[i];
        move->to = partitions[i].to;
        placed =
            move->to.count == partitions[i].replica_count ||
            error_set(error, ERROR_FAILED,
                      "%s-%d is to have %d replicas, and the brokers can hold only %d; start "
                      "another, or ask for fewer with --replicas",
                      move->topic, move->partition, partitions[i].replica_count, move->to.count);
    }
    memory_free(described);
    memory_free(partitions);
    return placed;
}

bool planning_make(struct client *client, const struct spans *spans, const struct roster *brokers,
                   const struct planning_goal *goal, struct plan *plan, struct error *error)
{
    ARRAY_EACH (id, goal->draining)
        if (!check_known(brokers, *id, error))
            return false;
    struct spans led = {0};
    ARRAY_EACH (span, spans->list) {
        const struct catalog_partition *partition = catalog_partition_of(client, span);
        if (partition->leader_id < 0)
            continue;
        *ARRAY_PUSH(led.list) = *span;
        *ARRAY_PUSH(plan->moves) = (struct move){.topic = span->topic,
                                                 .partition = span->partition,
                                                 .from = BROKER_SET_FROM(partition->replicas)};
    }
    if (led.list.count < spans->list.count)
        client->warn("%d of %d partitions have no leader, and are left out",
                     spans->list.count - led.list.count, spans->list.count);
    int64_t *sizes_bytes = memory_zeroed((size_t)led.list.count, sizeof *sizes_bytes);
    lookup_sizes(client, &led, sizes_bytes);
    bool made = place(client, brokers, goal, sizes_bytes, plan, error);
    plan_drop_idle(plan);
    memory_free(sizes_bytes);
    ARRAY_FREE(led.list);
    return made;
}

static bool check_move(struct client *client, const struct roster *brokers, const struct move *move,
                       struct error *error)
{
    const struct catalog_topic *topic = catalog_find(client, move->topic, false, error);
    if (topic == NULL)
        return false;
    if (move->partition >= topic->partitions.count)
        return error_set(error, ERROR_FAILED, "topic %s has no partition %d", move->topic,
                         move->partition);
    struct broker_set now = BROKER_SET_FROM(topic->partitions.items[move->partition].replicas);
    if (!broker_set_equal(&now, &move->from)) {
        struct buffer text = {0};
        BROKER_SET_EACH (id, now)
            buffer_printf(&text, "%s%d", text.size > 0 ? "," : "", id);
        error_format(error, ERROR_FAILED, "the plan is stale: %s-%d is on %s now; make a new one",
                     move->topic, move->partition, buffer_text(&text));
        buffer_free(&text);
        return false;
    }
    struct broker_set newcomers = move_newcomers(move);
    BROKER_SET_EACH (id, newcomers) {
        if (!check_known(brokers, id, error))
            return false;
        if (!roster_find(brokers, id)->up)
            return error_set(error, ERROR_RETRY, "broker %d is down", id);
    }
    return true;
}

bool planning_check(struct client *client, const struct roster *brokers, const struct plan *plan,
                    struct error *error)
{
    ARRAY_EACH (move, plan->moves)
        catalog_add(client, slice_text(move->topic));
    ARRAY_EACH (move, plan->moves)
        if (!check_move(client, brokers, move, error))
            return error_wrap(error, "line %d", move->line);
    return true;
}
