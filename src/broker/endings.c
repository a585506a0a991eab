/* The transaction coordinator's part in ending a transaction: it has the leaders write its
 * markers, in rounds, until all have. */
#include "broker/courier.h"
#include "broker/host.h"
#include "txn/txns.h"

#define SHORTEST_REST_MS 2
#define LONGEST_REST_MS 250

struct ending {
    struct list_link link;
    struct host *host; /* NULL once that has unloaded; it then only waits for its errands */
    struct arena arena;
    struct slice transactional_id;
    struct mark_request order; /* with the partitions that are left for the next round */
    ARRAY(struct mark_request_partition) reopened;

    struct arena round;
    int32_t waiting;
    struct timer rest;
    int64_t rest_ms;
};

/* One round's errand to one leader. */
struct dispatch {
    struct errand errand;
    struct mark_request order;
    struct mark_response response;
    struct ending *ending;
    int32_t leader;
    struct dispatch *next;
};

static void send_round(void *owner);

static void free_ending(struct ending *ending)
{
    timer_stop(&ending->rest);
    list_remove(&ending->link);
    arena_free(&ending->round);
    arena_free(&ending->arena);
    memory_free(ending);
}

static void count_down(struct ending *ending)
{
    if (--ending->waiting > 0)
        return;
    arena_free(&ending->round);
    struct shard *shard = host_enter(ending->host);
    if (shard && ending->order.partitions.count > 0) {
        ending->rest_ms = MIN(MAX(ending->rest_ms * 2, SHORTEST_REST_MS), LONGEST_REST_MS);
        timer_start(&ending->rest, ending->host->broker->loop, ending->rest_ms, send_round, ending);
        return;
    }
    if (shard)
        txns_marked(shard, ending->transactional_id, ending->reopened.items,
                    ending->reopened.count);
    free_ending(ending);
}

/* A partition knows of a later epoch only if this transaction has been ended there. */
static void on_answer(struct errand *errand, bool answered)
{
    struct dispatch *dispatch = (struct dispatch *)errand;
    struct ending *ending = dispatch->ending;
    const int16_t *codes = dispatch->response.error_codes.items;
    answered = answered && dispatch->response.error_codes.count == dispatch->order.partitions.count;
    for (int32_t i = 0; i < dispatch->order.partitions.count; i++) {
        struct mark_request_partition target = dispatch->order.partitions.items[i];
        if (answered && codes[i] == KAFKA_CONCURRENT_TRANSACTIONS)
            WIRE_PUSH_VALUE(&ending->arena, ending->reopened, target);
        else if (!answered || (codes[i] != KAFKA_NONE && codes[i] != KAFKA_INVALID_PRODUCER_EPOCH))
            WIRE_PUSH_VALUE(&ending->arena, ending->order.partitions, target);
    }
    count_down(ending);
}

static struct dispatch *dispatch_to(struct ending *ending, struct dispatch **first, int32_t leader)
{
    for (struct dispatch *each = *first; each; each = each->next)
        if (each->leader == leader)
            return each;
    struct dispatch *dispatch = ARENA_NEW(&ending->round, struct dispatch);
    *dispatch = (struct dispatch){
        .errand = {.api = &mark_api,
                   .request = &dispatch->order,
                   .response = &dispatch->response,
                   .arena = &ending->round,
                   .done = on_answer},
        .order = ending->order,
        .ending = ending,
        .leader = leader,
        .next = *first,
    };
    dispatch->order.partitions.count = dispatch->order.partitions.capacity = 0;
    return *first = dispatch;
}

static void send_round(void *owner)
{
    struct ending *ending = owner;
    struct broker *broker = ending->host->broker;
    struct dispatch *first = NULL;
    ARRAY_EACH (target, ending->order.partitions) {
        const struct cluster_partition *state =
            cluster_partition(cluster_topic(&broker->cluster, target->topic), target->index);
        if (state == NULL) /* it has been deleted */
            continue;
        struct dispatch *dispatch = dispatch_to(ending, &first, state->leader);
        target->leader_epoch = state->leader_epoch;
        WIRE_PUSH_VALUE(&ending->round, dispatch->order.partitions, *target);
    }
    ending->order.partitions.count = 0;
    ending->waiting = 1; /* for this loop */
    for (struct dispatch *dispatch = first; dispatch; dispatch = dispatch->next) {
        ending->waiting++;
        courier_send(broker, dispatch->leader, &dispatch->errand);
    }
    count_down(ending);
}

static void start_endings(struct host *host)
{
    for (struct txn_ending next; txns_next_ending(host->shard, &next);) {
        struct ending *ending = MEMORY_NEW(struct ending);
        struct arena *arena = &ending->arena;
        ending->host = host;
        ending->transactional_id = arena_copy(arena, next.transactional_id);
        ending->order = next.marker;
        ARRAY_EACH (topic, next.value->topics) {
            struct slice name = arena_copy(arena, topic->name);
            ARRAY_EACH (index, topic->partitions)
                *WIRE_PUSH(arena, mark_request_partition, ending->order.partitions) =
                    (struct mark_request_partition){.topic = name, .index = *index};
        }
        list_append(&host->endings, &ending->link);
        send_round(ending);
    }
}

static void abandon_endings(struct host *host)
{
    for (struct ending *ending; (ending = LIST_SHIFT(&host->endings, struct ending, link));) {
        ending->host = NULL;
        if (ending->waiting == 0)
            free_ending(ending);
    }
}

static int64_t next_producer_id(void *broker)
{
    return broker_take_producer_id(broker);
}

static void supply_ids(struct host *host)
{
    txns_supply_ids(host->shard, next_producer_id, host->broker);
}

const struct host_kind host_txns = {
    .topic = CLUSTER_TRANSACTIONS_TOPIC,
    .shard = &txns_kind,
    .loaded = supply_ids,
    .settled = start_endings,
    .unloading = abandon_endings,
};
