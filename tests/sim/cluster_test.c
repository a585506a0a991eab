/* The simulator: clients and an operator at work on a cluster, under faults of every kind.
 *
 *     SEEDS=5000 make sim ONLY=sim/cluster_test     looks further
 *     SEED=17 TRACE=1 build/plain/tests/sim/cluster_test     tells the story of one run */
#include "sim/chaos.h"
#include "sim/requests.h"
#include "sim/traffic.h"

#include <inttypes.h>

#define FAULTS_MS (25 * SECOND_MS)
#define ROUND_MS 200
#define RETENTION_MS 4000
#define WRITERS_PER_PARTITION_MAX 1000

enum topic_kind { KEPT, TRIMMED, EXPIRING, UNFLUSHED, FLEETING, TOPIC_KINDS };

static const char *const names[] = {"kept", "trimmed", "expiring", "unflushed", "fleeting"};

static const char *const settings[] = {
    [KEPT] = "segment.bytes=20000",
    [TRIMMED] = "segment.bytes=3000",
    [EXPIRING] = "retention.ms=4000",
    /* RETENTION_MS */[UNFLUSHED] = "flush.messages=50 flush.ms=3000",
    [FLEETING] = "segment.bytes=3000",
};

struct stream {
    enum topic_kind kind;
    struct history history;
    struct traffic *traffic;
};

static struct run {
    struct chaos_plan plan;
    bool moves;
    ARRAY(struct stream *) streams;
    ARRAY(struct pending *) errands;
} run;

static const struct cluster_partition *state_of(const struct stream *stream)
{
    return cluster_partition(cluster_topic_by_id(fleet_cluster(), stream->history.topic_id),
                             stream->history.index);
}

static struct log *log_of(const struct stream *stream, int32_t broker)
{
    const struct history *history = &stream->history;
    struct partition *replica = node_replica(fleet_broker(broker), history->topic, history->index);
    return replica && uuid_equal(replica->topic->id, history->topic_id) ? replica->log : NULL;
}

/* One copy cannot bear the loss of a disk, nor that of a cache if it is not flushed. */
static int32_t fewest_replicas(enum topic_kind kind)
{
    return run.plan.loss == LOSE_ONE_DISK || kind == UNFLUSHED ? 2 : 1;
}

static struct broker_set some_brokers(enum topic_kind kind)
{
    struct dice *dice = world_dice();
    int64_t count =
        dice_one_in(dice, 2) ? 3 : dice_between(dice, fewest_replicas(kind), fleet.plan.brokers);
    struct broker_set set = {0};
    while (set.count < count)
        broker_set_add(&set, (int32_t)dice_between(dice, 1, fleet.plan.brokers));
    return set;
}

static struct topic_plan plan_topic(enum topic_kind kind)
{
    struct slice text = arena_printf(&fleet.arena, "%s%s", settings[kind],
                                     fewest_replicas(kind) > 1 ? " min.insync.replicas=2" : "");
    return (struct topic_plan){.name = names[kind],
                               .partitions = kind == KEPT ? 2 : 1,
                               .assigned = some_brokers(kind),
                               .settings = (const char *)text.data};
}

static bool has_stream(const struct cluster_topic *topic, int32_t index)
{
    ARRAY_EACH (stream, run.streams)
        if (uuid_equal((*stream)->history.topic_id, topic->id) && (*stream)->history.index == index)
            return true;
    return false;
}

static void start_stream(enum topic_kind kind, const struct cluster_topic *topic, int32_t index)
{
    struct stream *stream = ARENA_NEW(&fleet.arena, struct stream);
    int32_t writers = run.streams.count * WRITERS_PER_PARTITION_MAX;
    stream->kind = kind;
    stream->history = (struct history){
        .topic = names[kind],
        .topic_id = topic->id,
        .index = index,
        .retention_ms = kind == EXPIRING ? RETENTION_MS : -1,
        .first_writer = writers + 1,
        .last_writer = writers,
        .comes_and_goes = kind == FLEETING,
        .unsure = kind == UNFLUSHED && !run.plan.spares_caches,
    };
    stream->traffic = traffic_start(&stream->history);
    *ARRAY_PUSH(run.streams) = stream;
}

static void start_new_streams(void)
{
    for (int kind = 0; kind < TOPIC_KINDS; kind++) {
        const struct cluster_topic *topic = cluster_topic(fleet_cluster(), slice_text(names[kind]));
        for (int32_t i = 0; topic && i < topic->partitions.count; i++)
            if (!has_stream(topic, i))
                start_stream((enum topic_kind)kind, topic, i);
    }
}

static void send_errand(int32_t broker, const struct wire_api *api, const void *request)
{
    *ARRAY_PUSH(run.errands) = caller_start(NULL, broker, api, request);
}

/* What an operator does meanwhile, with no care for the outcome. */
static void operate(void)
{
    struct dice *dice = world_dice();
    struct arena *arena = &fleet.arena;
    struct stream *stream = run.streams.items[dice_below(dice, run.streams.count)];
    struct history *history = &stream->history;
    const struct cluster_partition *state = state_of(stream);
    int32_t broker = (int32_t)dice_between(dice, 1, fleet.plan.brokers);
    if (stream->kind == FLEETING && dice_one_in(dice, 6)) {
        if (state)
            send_errand(broker, &delete_topics_api, requests_delete(history->topic, arena));
        else
            send_errand(broker, &create_topics_api, requests_create(plan_topic(FLEETING), arena));
    } else if (stream->kind == TRIMMED && state->leader != NO_BROKER && dice_one_in(dice, 2)) {
        int64_t offset = history->marks.count - dice_skewed(dice, history->marks.count);
        history->trim_offset = MAX(history->trim_offset, offset);
        fleet_trace("trims %s below %" PRId64, history->topic, offset);
        send_errand(state->leader, &delete_records_api,
                    requests_trim(history->topic, history->index, offset, arena));
    } else if (run.moves && state && dice_one_in(dice, 4)) {
        bool cancels = state->target.count > 0 && dice_one_in(dice, 2);
        struct broker_set target = cancels ? (struct broker_set){0} : some_brokers(stream->kind);
        fleet_trace("moves %s-%d to %s", history->topic, history->index, fleet_format_set(&target));
        send_errand(broker, &alter_reassignments_api,
                    requests_move(history->topic, history->index, target, arena));
    }
}

static struct broker_set complete_replicas(struct broker_set in_sync, struct broker_set eligible,
                                           struct broker_set suspects)
{
    struct broker_set sure = broker_set_union(&in_sync, &eligible);
    return broker_set_union(&sure, &suspects);
}

static void check_move(const struct cluster_topic *topic, const struct cluster_partition *old,
                       const struct partition_record *record)
{
    struct cluster_partition next = {.replicas = BROKER_SET_FROM(record->replicas),
                                     .in_sync = BROKER_SET_FROM(record->in_sync),
                                     .joining = BROKER_SET_FROM(record->joining)};
    if (broker_set_minus(&old->replicas, &next.replicas).count == 0)
        return;
    struct broker_set before = complete_replicas(old->in_sync, old->eligible, old->suspects);
    struct broker_set after = complete_replicas(next.in_sync, BROKER_SET_FROM(record->eligible),
                                                BROKER_SET_FROM(record->suspects));
    if (run.plan.loss == LOSE_ONE_DISK)
        broker_set_remove(&before, chaos_victim()->id);
    struct broker_set original = broker_set_minus(&old->replicas, &old->adding);
    struct broker_set added = broker_set_common(&old->adding, &next.replicas);
    int32_t min_in_sync = MIN(cluster_min_in_sync(topic, old), cluster_min_in_sync(topic, &next));
    /* One change can end a move and then find the new replica dead, so it need not be in sync. */
    if (after.count < MIN(MIN(before.count, original.count), min_in_sync) ||
        (record->target.count == 0 && broker_set_minus(&added, &after).count > 0))
        FAIL("a move leaves %s-%d on %s alone, after %s", topic->name, record->index,
             fleet_format_set(&after), fleet_format_set(&before));
}

/* The cluster would mend a replica that a mere crash had spoilt, and so hide that fault. */
static void check_health(const struct cluster_topic *topic, int32_t index)
{
    const struct cluster_partition *state = &topic->partitions.items[index];
    struct broker_set complete =
        complete_replicas(state->in_sync, state->eligible, state->suspects);
    BROKER_SET_EACH (id, complete) {
        const struct node *node = fleet_broker(id);
        const struct store *store = node_is_up(node) && node->broker ? node->broker->store : NULL;
        const struct log *log = store ? store_find(store, (struct log_id){topic->id, index}) : NULL;
        if (log && log->health >= LOG_DAMAGED && !chaos_may_have_damaged(node))
            FAIL("%s-%d is damaged on b%d, with no bit flipped", topic->name, index, id);
    }
}

static void check_change(const struct cluster_change *change)
{
    ARRAY_EACH (record, change->partitions) {
        const struct cluster_topic *topic = cluster_topic_by_id(fleet_cluster(), record->topic_id);
        const struct cluster_partition *old = cluster_partition(topic, record->index);
        if (old == NULL || change->whole)
            continue;
        CHECK(record->leader == old->leader ? record->leader_epoch >= old->leader_epoch
                                            : record->leader_epoch > old->leader_epoch);
        check_move(topic, old, record);
        check_health(topic, record->index);
    }
}

/* Whoever could be elected holds all that clients have been told of. */
static void check_candidates(const struct stream *stream)
{
    const struct cluster_partition *state = state_of(stream);
    if (state == NULL || fleet.coordinators[0].options.recover)
        return;
    struct broker_set candidates = broker_set_union(&state->in_sync, &state->eligible);
    BROKER_SET_EACH (id, candidates) {
        const struct log *log = log_of(stream, id);
        if (log == NULL || log->health >= LOG_DAMAGED)
            continue;
        CHECK(log->start_offset <= log->committed_offset &&
              log->committed_offset <= log->end_offset);
        history_check_start(&stream->history, log->start_offset);
        if (log->end_offset < stream->history.marks.count)
            HISTORY_FAIL(&stream->history, "b%d can lead, and ends at %" PRId64 " before %d", id,
                         log->end_offset, stream->history.marks.count);
    }
}

static bool is_at_rest(const struct stream *stream)
{
    const struct cluster_partition *state = state_of(stream);
    if (state == NULL)
        return true;
    if (!traffic_is_done(stream->traffic) || state->leader != state->replicas.ids[0])
        return false;
    const struct log *leader = log_of(stream, state->leader);
    BROKER_SET_EACH (id, state->replicas) {
        const struct log *log = log_of(stream, id);
        if (!log || !leader || log->busy || log->health != LOG_HEALTHY ||
            log->committed_offset != leader->end_offset || log->start_offset < leader->start_offset)
            return false;
    }
    return true;
}

static bool all_is_at_rest(void)
{
    ARRAY_EACH (errand, run.errands)
        if (!(*errand)->ended)
            return false;
    ARRAY_EACH (stream, run.streams)
        if (!is_at_rest(*stream))
            return false;
    return fleet_is_whole();
}

static void come_to_rest(void)
{
    for (int64_t waited_ms = 0; !all_is_at_rest(); waited_ms += ROUND_MS) {
        if (waited_ms > MINUTE_MS)
            FAIL("the cluster does not come to rest");
        world_run(ROUND_MS);
    }
}

struct comparison {
    struct history *history;
    struct table batches; /* as the first replica to have each gave it, by offset */
    int64_t end_offset;
};

static void compare_batch(void *owner, const struct batch *batch)
{
    struct comparison *comparison = owner;
    history_enter_batch(comparison->history, batch);
    comparison->end_offset = batch_end_offset(batch);
    struct batch *first = table_get(&comparison->batches, SLICE_OF(batch->base_offset));
    if (first == NULL) {
        first = ARENA_NEW(&fleet.arena, struct batch);
        *first = *batch;
        first->start = arena_copy(&fleet.arena, batch_bytes(batch)).data;
        table_put(&comparison->batches, SLICE_OF(first->base_offset), first);
    }
    if (!slice_equal(batch_bytes(first), batch_bytes(batch)))
        HISTORY_FAIL(comparison->history, "the replicas differ at %" PRId64, batch->base_offset);
}

/* False if a read has found damage, which the cluster is then to mend. */
static bool compare_replicas(struct stream *stream)
{
    struct history *history = &stream->history;
    struct comparison comparison = {.history = history};
    struct cluster_partition before = *state_of(stream);
    BROKER_SET_EACH (id, before.replicas) {
        comparison.end_offset = 0;
        int32_t end_offset = history->marks.count;
        enum kafka_error code =
            ask_batches(id, history->topic, history->index, compare_batch, &comparison);
        if (run.plan.loss == LOSE_ONE_DISK &&
            (state_of(stream)->version != before.version ||
             (code != KAFKA_NONE && chaos_may_have_damaged(fleet_broker(id)))))
            return false;
        CHECK_EQUAL(code, KAFKA_NONE);
        int64_t start_offset = log_of(stream, id)->start_offset;
        history_check_start(history, start_offset);
        if (MAX(comparison.end_offset, start_offset) < end_offset)
            HISTORY_FAIL(history, "b%d ends at %" PRId64 ", and records up to %d were acknowledged",
                         id, comparison.end_offset, end_offset);
    }
    history_check_order(history);
    return true;
}

static void begin(uint64_t seed)
{
    struct dice dice = {seed};
    run = (struct run){
        .plan = {(enum chaos_loss)dice_below(&dice, LOSS_KINDS), dice_one_in(&dice, 3)},
        .moves = !dice_one_in(&dice, 3),
    };
    fleet_begin(seed,
                (struct fleet_plan){
                    .brokers = (int)dice_between(&dice, 3, 5),
                    .coordinators = (int)dice_between(&dice, 1, 2),
                    .settings = dice_one_in(&dice, 4) ? NULL
                                                      : "replica.lag.time.max.ms=1500 "
                                                        "broker.session.timeout.ms=2000 "
                                                        "leader.imbalance.check.interval.seconds=2",
                });
    for (int kind = 0; kind < TOPIC_KINDS; kind++)
        ask_create(plan_topic((enum topic_kind)kind));
    fleet.changing = check_change;
    chaos_begin(run.plan);
}

static uint64_t simulate(uint64_t seed)
{
    begin(seed);
    for (int64_t end_ms = clock_steady_ms() + FAULTS_MS; clock_steady_ms() < end_ms;) {
        start_new_streams();
        operate();
        chaos_run(ROUND_MS);
        ARRAY_EACH (stream, run.streams)
            check_candidates(*stream);
    }
    chaos_end();
    ARRAY_EACH (stream, run.streams)
        traffic_wind_down((*stream)->traffic);
    ARRAY_EACH (stream, run.streams) {
        int tries = 0;
        do {
            CHECK(tries++ < 3);
            come_to_rest();
        } while (state_of(*stream) && !compare_replicas(*stream));
    }
    uint64_t fingerprint = world_fingerprint();
    fleet_end();
    return fingerprint;
}

SEEDED_TEST(a_cluster_keeps_its_promises_through_faults_and_then_recovers, 100)
{
    simulate(seed);
}

TEST(one_seed_gives_one_run)
{
    CHECK_EQUAL(simulate(1), simulate(1));
}
