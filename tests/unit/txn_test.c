/* The transaction state machine, told as traces of answers and of the markers that it orders.
 * "1/0" is producer id 1 at epoch 0. */
#include "unit/stage.h"

#define ARENA (&stage.arena)
#define LAST_EPOCH (INT16_MAX - 1)

enum flow { OLD = 4, NEW = 5 }; /* EndTxn's versions */

static struct transactor cast[2];
static struct transactor *const a = &cast[0], *const b = &cast[1];
static int64_t last_id;

static int64_t next_id(void *unused)
{
    (void)unused;
    return ++last_id;
}

static void on_loaded(void)
{
    txns_supply_ids(stage.shard, next_id, NULL);
}

static void on_answer(const struct stage_call *answered)
{
    const struct shard_call *call = &answered->call;
    struct transactor *who = answered->actor;
    char name = "ab"[who - cast];
    int code = asks_code(call->api, call->response);
    if (code != KAFKA_NONE || (call->api != &init_producer_id_api &&
                               (call->api != &end_txn_api || call->version == OLD))) {
        stage_note("%c: %s", name, asks_code_name(code));
        return;
    }
    asks_adopt(who, call->api, call->response);
    stage_note("%c is %d/%d", name, (int)who->id, who->epoch);
}

static void on_settled(void)
{
    for (struct txn_ending ending; txns_next_ending(stage.shard, &ending);) {
        const struct txn_value *value = ending.value;
        stage_note("%s %d as %d/%d", ending.marker.committed ? "commit" : "abort",
                   value->topics.count > 0 ? value->topics.items->partitions.count : 0,
                   (int)ending.marker.producer_id, ending.marker.producer_epoch);
    }
}

static void ask_at(struct transactor *who, const struct wire_api *api, int version,
                   const void *request)
{
    struct stage_call *call = stage_prepare(who, api, who->name, request);
    call->call.version = (int16_t)version;
    stage_submit(call);
}

static void init(struct transactor *who)
{
    ask_at(who, &init_producer_id_api, 5, asks_init(who, ARENA));
}

static void add(struct transactor *who, int32_t index)
{
    ask_at(who, &add_partitions_to_txn_api, 3, asks_add(who, index, ARENA));
}

static void enlist(struct transactor *who, int32_t index, enum flow flow)
{
    ask_at(who, &enlist_api, 1, asks_enlist(who, index, flow == NEW, ARENA));
}

static void end(struct transactor *who, bool commit, enum flow flow)
{
    ask_at(who, &end_txn_api, flow, asks_end(who, commit, ARENA));
}

static void markers_are_written(void)
{
    txns_marked(stage.shard, slice_text("id"), NULL, 0);
    stage_settle();
}

static const struct describe_transactions_response_transaction *describe(void)
{
    struct stage_call *call = stage_prepare(NULL, &describe_transactions_api, "id", NULL);
    call->call.response = WIRE_NEW(ARENA, describe_transactions_response_transaction);
    stage_submit(call);
    return call->call.response;
}

/* Both share one transactional id, and a has partition 0 in an open transaction. */
static void begin_at(int16_t epoch)
{
    *a = *b = (struct transactor){.name = "id"};
    last_id = 0;
    stage_begin((struct stage_hooks){&txns_kind, on_loaded, on_answer, on_settled});
    do
        init(a);
    while (a->epoch < epoch);
    stage.trace.size = 0;
    add(a, 0);
    EXPECT("a: ok");
}

static void begin(void)
{
    begin_at(0);
}

TEST(markers_are_ordered_and_the_producer_told_only_once_the_decision_is_committed)
{
    begin();
    stage.stalled = true;
    add(a, 1);
    end(a, true, OLD);
    EXPECT("");
    stage.stalled = false;
    stage_settle();
    EXPECT("a: ok; a: ok; commit 2 as 1/0");
    stage_end();
}

TEST(the_next_transaction_is_held_for_the_markers_and_told_to_retry_only_if_they_are_slow)
{
    begin();
    end(a, true, OLD);
    add(a, 1);
    EXPECT("a: ok; commit 1 as 1/0");
    markers_are_written();
    end(a, false, OLD);
    EXPECT("a: ok; a: ok; abort 1 as 1/0");
    add(a, 2);
    stage_pass(2 * SECOND_MS);
    EXPECT("a: CONCURRENT_TRANSACTIONS");
    stage_end();
}

TEST(a_busy_producer_costs_two_records_a_transaction)
{
    begin();
    int64_t before = stage.shard->end_offset;
    end(a, true, OLD);
    markers_are_written();
    add(a, 0);
    EXPECT("a: ok; commit 1 as 1/0; a: ok");
    CHECK_EQUAL(stage.shard->end_offset - before, 2);
    stage_end();
}

TEST(a_successor_sends_the_markers_again_until_the_end_is_written_down)
{
    begin();
    add(a, 1);
    stage_fail_over();
    end(a, true, OLD);
    EXPECT("a: ok; a: ok; commit 2 as 1/0");
    stage_fail_over();
    EXPECT("commit 2 as 1/0");
    markers_are_written();
    stage_pass(SECOND_MS);
    stage_fail_over();
    CHECK_TEXT(describe()->state, "CompleteCommit");
    stage_end();
}

TEST(a_repeated_end_succeeds_once_complete_and_the_opposite_never_does)
{
    begin();
    end(a, true, OLD);
    end(a, true, OLD);
    stage_pass(2 * SECOND_MS);
    EXPECT("a: ok; commit 1 as 1/0; a: CONCURRENT_TRANSACTIONS");
    markers_are_written();
    end(a, true, OLD);
    end(a, false, OLD);
    EXPECT("a: ok; a: INVALID_TXN_STATE");
    stage_end();
}

TEST(a_new_producer_aborts_its_predecessors_transaction_and_the_epoch_rises_once)
{
    begin();
    init(b);
    EXPECT("abort 1 as 1/1");
    markers_are_written();
    EXPECT("b is 1/1");
    add(a, 0);
    end(a, true, OLD);
    end(a, false, NEW);
    init(a);
    EXPECT("a: PRODUCER_FENCED; a: PRODUCER_FENCED; a: PRODUCER_FENCED; a: PRODUCER_FENCED");
    stage_end();
}

TEST(old_versions_are_fenced_with_the_error_that_they_know)
{
    begin();
    a->epoch = 5;
    ask_at(a, &init_producer_id_api, 3, asks_init(a, ARENA));
    ask_at(a, &end_txn_api, 1, asks_end(a, true, ARENA));
    a->id = 9;
    add(a, 0);
    EXPECT("a: INVALID_PRODUCER_EPOCH; a: INVALID_PRODUCER_EPOCH; a: INVALID_PRODUCER_ID_MAPPING");
    stage_end();
}

TEST(asking_with_the_previous_epoch_is_a_retry_also_after_a_failover)
{
    begin();
    *b = *a;
    init(a);
    markers_are_written();
    stage_fail_over();
    init(b);
    EXPECT("abort 1 as 1/1; a is 1/1; b is 1/1");
    init(a);
    b->epoch = 0;
    init(b);
    EXPECT("a is 1/2; b: PRODUCER_FENCED");
    stage_end();
}

TEST(a_write_that_is_lost_uses_up_no_epoch)
{
    begin();
    for (int i = 0; i < 3; i++) {
        stage.stalled = true;
        init(b);
        stage_fail_over();
    }
    init(b);
    markers_are_written();
    EXPECT("abort 1 as 1/1; b is 1/1");
    stage_end();
}

TEST(a_transaction_times_out_from_its_start_and_its_producer_can_go_on)
{
    begin();
    stage_pass(30 * SECOND_MS);
    add(a, 1);
    stage_fail_over();
    stage_pass(30 * SECOND_MS - 1);
    EXPECT("a: ok");
    stage_pass(1);
    markers_are_written();
    end(a, true, OLD);
    end(a, true, NEW);
    init(a);
    EXPECT("abort 2 as 1/1; a: PRODUCER_FENCED; a: PRODUCER_FENCED; a is 1/1");
    stage_end();
}

TEST(an_idle_id_expires_but_not_with_a_transaction_open)
{
    begin();
    stage.cluster.config.transactional_id_expiration_ms = SECOND_MS;
    stage_pass(59 * SECOND_MS);
    end(a, true, OLD);
    markers_are_written();
    stage_pass(2 * SECOND_MS);
    stage_fail_over();
    CHECK_EQUAL(describe()->error_code, KAFKA_TRANSACTIONAL_ID_NOT_FOUND);
    add(a, 0);
    init(a);
    EXPECT("a: ok; commit 1 as 1/0; a: INVALID_PRODUCER_ID_MAPPING; a is 2/0");
    stage_end();
}

TEST(a_leader_is_told_whether_its_partition_is_in_the_open_transaction)
{
    begin();
    enlist(a, 0, OLD);
    enlist(a, 1, OLD);
    enlist(a, 1, NEW);
    end(a, false, OLD);
    EXPECT("a: ok; a: INVALID_TXN_STATE; a: ok; a: ok; abort 2 as 1/0");
    enlist(a, 0, OLD);
    markers_are_written();
    EXPECT("a: INVALID_TXN_STATE");
    stage_end();
}

TEST(a_late_request_of_the_new_flow_cannot_touch_the_next_transaction)
{
    begin();
    *b = *a;
    end(a, true, NEW);
    markers_are_written();
    enlist(a, 1, NEW);
    EXPECT("a is 1/1; commit 1 as 1/1; a: ok");
    end(b, true, NEW);
    enlist(b, 2, NEW);
    EXPECT("b: PRODUCER_FENCED; b: PRODUCER_FENCED");
    CHECK_TEXT(describe()->state, "Ongoing");
    stage_end();
}

TEST(the_new_flow_can_repeat_its_end_and_abort_what_never_began)
{
    begin();
    *b = *a;
    end(a, true, NEW);
    stage_fail_over();
    end(b, true, NEW);
    markers_are_written();
    EXPECT("a is 1/1; commit 1 as 1/1; commit 1 as 1/1; b is 1/1");
    end(a, true, NEW);
    end(a, false, NEW);
    EXPECT("a: INVALID_TXN_STATE; a is 1/2; abort 0 as 1/2");
    stage_end();
}

TEST(a_commit_at_the_last_epoch_moves_to_a_new_producer_id)
{
    begin_at(LAST_EPOCH);
    *b = *a;
    end(a, true, NEW);
    stage_fail_over();
    EXPECT("a is 2/0; commit 1 as 1/32767; commit 1 as 1/32767");
    end(b, true, NEW);
    enlist(a, 0, NEW);
    markers_are_written();
    EXPECT("a: ok; b is 2/0");
    stage_end();
}

TEST(a_timeout_at_the_last_epoch_moves_to_a_new_producer_id)
{
    begin_at(LAST_EPOCH);
    stage_pass(MINUTE_MS);
    markers_are_written();
    init(a);
    EXPECT("abort 1 as 1/32767; a is 2/0");
    stage_end();
}

TEST(a_new_producer_after_the_last_epoch_gets_a_new_producer_id)
{
    begin_at(LAST_EPOCH);
    end(a, true, OLD);
    markers_are_written();
    init(b);
    EXPECT("a: ok; commit 1 as 1/32766; b is 2/0");
    stage_end();
}

TEST(bad_requests_change_nothing)
{
    begin();
    b->timeout_ms = 900001;
    init(b);
    *b = (struct transactor){.name = ""};
    init(b);
    EXPECT("b: INVALID_TRANSACTION_TIMEOUT; b: INVALID_REQUEST");
    struct add_partitions_to_txn_request *request = asks_add(a, 1, ARENA);
    WIRE_PUSH_VALUE(ARENA, request->topics.items->partitions, 4);
    ask_at(a, &add_partitions_to_txn_api, 3, request);
    request->topics.items->name = slice_text(CLUSTER_TRANSACTIONS_TOPIC);
    ask_at(a, &add_partitions_to_txn_api, 3, request);
    end(a, true, OLD);
    EXPECT("a: OPERATION_NOT_ATTEMPTED; a: INVALID_TOPIC; a: ok; commit 1 as 1/0");
    stage_end();
}

TEST(open_transactions_take_no_more_partitions_than_the_limit_until_one_ends)
{
    begin();
    struct cluster_topic *topic = cluster_topic(&stage.cluster, slice_text("t"));
    while (topic->partitions.count < TOPIC_PARTITIONS_MAX)
        ARRAY_PUSH(topic->partitions)->leader = 1;
    for (int i = 0; i < TXNS_PARTITIONS_MAX / TOPIC_PARTITIONS_MAX; i++) {
        *b = (struct transactor){.name = (const char *)arena_printf(ARENA, "wide%d", i).data};
        init(b);
        struct add_partitions_to_txn_request *request = asks_add(b, 0, ARENA);
        for (int32_t index = 1; index < TOPIC_PARTITIONS_MAX; index++)
            WIRE_PUSH_VALUE(ARENA, request->topics.items->partitions, index);
        ask_at(b, &add_partitions_to_txn_api, 3, request);
    }
    stage.trace.size = 0;
    add(a, 1);
    EXPECT("a: POLICY_VIOLATION");
    end(b, false, OLD);
    txns_marked(stage.shard, slice_text(b->name), NULL, 0);
    stage_settle();
    stage.trace.size = 0;
    add(a, 1);
    *b = (struct transactor){.name = (const char *)arena_printf(ARENA, "%1025s", "").data};
    init(b);
    EXPECT("a: ok; b: INVALID_REQUEST");
    stage_end();
}

static int32_t count_listed(struct list_transactions_request request)
{
    struct stage_call *call = stage_prepare(NULL, &list_transactions_api, NULL, &request);
    stage_submit(call);
    return ((struct list_transactions_response *)call->call.response)->transactions.count;
}

TEST(transactions_are_listed_by_state_producer_and_age)
{
    begin();
    b->name = "idle";
    init(b);
    EXPECT("b is 2/0");
    stage_pass(SECOND_MS);
    struct slice empty = slice_text("Empty");
    typedef struct list_transactions_request filter;
    CHECK_EQUAL(count_listed((filter){.min_duration_ms = -1}), 2);
    CHECK_EQUAL(count_listed((filter){.min_duration_ms = 999}), 1);
    CHECK_EQUAL(count_listed((filter){.min_duration_ms = 1000}), 0);
    CHECK_EQUAL(count_listed((filter){.states = {&empty, 1, 0}, .min_duration_ms = -1}), 1);
    CHECK_EQUAL(count_listed((filter){{&empty, 1, 0}, {&a->id, 1, 0}, -1}), 0);
    stage_end();
}
