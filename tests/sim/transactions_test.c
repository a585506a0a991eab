/* Transactions across brokers. Broker 1 leads "t", broker 2 coordinates transactions, and broker 3
 * groups. */
#include "broker/courier.h"
#include "cluster/messages.h"
#include "sim/dealings.h"
#include "sim/story.h"

#define ARENA (&fleet.arena)

static struct transactor self;
static int32_t sequence;

static int ask_at(const char *topic, const struct wire_api *api, int16_t version,
                  const void *request)
{
    struct caller *caller = ARENA_NEW(ARENA, struct caller);
    caller->version = version;
    dealings_ask(topic, &api_versions_api, &(struct api_versions_request){0});
    const void *response =
        caller_await(caller_start(caller, fleet_partition(topic, 0)->leader, api, request));
    caller_hang_up(caller);
    int16_t epoch = self.epoch;
    asks_adopt(&self, api, response);
    sequence = self.epoch == epoch ? sequence : 0;
    return asks_code(api, response);
}

static void init(void)
{
    CHECK_EQUAL(ask_at(TRANSACTIONS, &init_producer_id_api, 0, asks_init(&self, ARENA)),
                KAFKA_NONE);
}

static void add(void)
{
    CHECK_EQUAL(ask_at(TRANSACTIONS, &add_partitions_to_txn_api, 0, asks_add(&self, 0, ARENA)),
                KAFKA_NONE);
}

static struct produce_request *next_batch(const char *value)
{
    return requests_produce((struct offer){.values = value,
                                           .producer_id = self.id,
                                           .producer_epoch = self.epoch,
                                           .sequence = sequence++,
                                           .transactional_id = self.name},
                            ARENA);
}

/* The old flow, with the partition added. */
static void write_value(const char *value)
{
    add();
    CHECK_EQUAL(ask_at("t", &produce_api, 11, next_batch(value)), KAFKA_NONE);
}

static void end_at(int16_t version, bool commit)
{
    CHECK_EQUAL(ask_at(TRANSACTIONS, &end_txn_api, version, asks_end(&self, commit, ARENA)),
                KAFKA_NONE);
}

static void take_value(void *text, struct slice value)
{
    buffer_printf(text, "%.*s", SLICE_PRINT(value));
}

static const char *read_from(int64_t offset)
{
    struct buffer text = {0};
    for (int64_t before = -1; offset > before;) {
        struct fetch_request *request = requests_fetch(
            cluster_topic(fleet_cluster(), slice_text("t")), 0, before = offset, ARENA);
        request->isolation_level = KAFKA_READ_COMMITTED;
        offset = dealings_read(&ONLY_ANSWER(fetch, dealings_ask("t", &fetch_api, request)), offset,
                               take_value, &text);
    }
    return buffer_text(&text);
}

#define CHECK_READ(text) CHECK_TEXT(slice_text(read_from(0)), text)

static bool is_stable(void)
{
    const struct log *log = story_log(story_state()->leader);
    return log_stable_offset(log) == log->end_offset;
}

static void begin(void)
{
    fleet_begin(1,
                (struct fleet_plan){3, 1, DEALINGS_SETTINGS " auto.leader.rebalance.enable=false"});
    ask_create((struct topic_plan){
        .name = "t", .assigned = BROKERS(1, 3, 2), .settings = "segment.bytes=100"});
    dealings_open(KAFKA_COORDINATOR_GROUP);
    dealings_open(KAFKA_COORDINATOR_TRANSACTION);
    dealings_place(TRANSACTIONS, BROKERS(2, 3, 1));
    dealings_place(OFFSETS, BROKERS(3, 1, 2));
    self = (struct transactor){.name = "id"};
    sequence = 0;
    init();
}

static void end(const char *text)
{
    fleet_reconnect();
    EACH_BROKER (node)
        if (!node_is_up(node))
            node_start(node);
    AWAIT(fleet_is_whole() && is_stable());
    CHECK_READ(text);
    fleet_end();
}

static int send_marker(struct mark_request order)
{
    struct mark_request_partition target = {slice_text("t"), 0, story_state()->leader_epoch};
    order.producer_id = self.id;
    WIRE_PUSH_VALUE(ARENA, order.partitions, target);
    return ((struct mark_response *)dealings_ask("t", &mark_api, &order))->error_codes.items[0];
}

/* The last one that the coordinator has had written. */
static struct mark_request last_marker(void)
{
    AWAIT(is_stable());
    const struct known_producer *producer = producers_find(&story_log(1)->producers, self.id);
    return (struct mark_request){.producer_epoch = producer->epoch,
                                 .committed = true,
                                 .coordinator_epoch = producer->coordinator_epoch,
                                 .serial = producer->marker_serial};
}

TEST(a_reader_stops_at_an_open_transaction_and_skips_aborted_ones_from_any_offset)
{
    begin();
    ask_write("a");
    write_value("x");
    ask_write("b");
    write_value("y");
    CHECK_READ("a");
    end_at(4, false);
    write_value("c");
    end_at(4, true);
    AWAIT(is_stable());
    CHECK_TEXT(slice_text(read_from(3)), "c");
    end("abc");
}

TEST(an_aborted_transaction_that_has_lost_its_first_records_is_still_skipped)
{
    begin();
    write_value("x");
    write_value("y");
    end_at(4, false);
    ask_write("a");
    AWAIT(is_stable());
    caller_ask(1, &delete_records_api, requests_trim("t", 0, 1, ARENA));
    story_kill(1);
    CHECK_TEXT(slice_text(read_from(1)), "a");
    fleet_end();
}

TEST(the_stable_offset_waits_until_the_marker_is_on_every_replica)
{
    begin();
    write_value("a");
    process_hold_lane(fleet_broker(1)->process, LANE_COMMIT, true);
    CHECK_EQUAL(story_log(1)->end_offset, 1);
    struct mark_request_partition target = {slice_text("t"), 0, -1};
    caller_start(NULL, 1, &mark_api,
                 &(struct mark_request){self.id, self.epoch, false, true, 0, 1, {&target, 1, 0}});
    AWAIT(story_log(1)->end_offset == 2);
    CHECK_READ("");
    process_hold_lane(fleet_broker(1)->process, LANE_COMMIT, false);
    end("a");
}

struct sent_errand {
    struct errand errand;
    struct arena arena;
    bool ended;
};

static void on_errand_ended(struct errand *errand, bool answered)
{
    CHECK(answered);
    struct sent_errand *sent = (struct sent_errand *)errand;
    arena_free(&sent->arena);
    sent->ended = true;
}

/* From broker 2 to broker 1. */
static const struct sent_errand *send_errand(const struct wire_api *api, const void *request)
{
    struct sent_errand *sent = ARENA_NEW(ARENA, struct sent_errand);
    sent->errand = (struct errand){.api = api,
                                   .request = request,
                                   .response = wire_allocate(api->response(), 1, ARENA),
                                   .arena = &sent->arena,
                                   .done = on_errand_ended};
    struct process *caller = world_enter(fleet_broker(2)->process);
    courier_send(fleet_broker(2)->broker, 1, &sent->errand);
    world_enter(caller);
    return sent;
}

TEST(a_marker_that_waits_for_a_disk_holds_up_no_other_errand)
{
    begin();
    write_value("a");
    process_hold_lane(fleet_broker(1)->process, LANE_COMMIT, true);
    struct mark_request_partition target = {slice_text("t"), 0, -1};
    struct mark_request order = {self.id, self.epoch, false, true, 0, 1, {&target, 1, 0}};
    const struct sent_errand *marker = send_errand(&mark_api, &order);
    const struct sent_errand *others[] = {
        send_errand(&list_offsets_api, &(struct list_offsets_request){.replica_id = -1}),
        send_errand(&enlist_api, &(struct enlist_request){.transactional_id = slice_text("other")}),
        send_errand(&inquire_api, &(struct inquire_request){.broker_id = 2}),
    };
    AWAIT(others[0]->ended && others[1]->ended && others[2]->ended);
    CHECK(!marker->ended);
    process_hold_lane(fleet_broker(1)->process, LANE_COMMIT, false);
    AWAIT(marker->ended);
    end("a");
}

TEST(a_batch_that_comes_after_the_abort_opens_no_transaction)
{
    begin();
    write_value("x");
    const struct produce_request *late = next_batch("y");
    end_at(4, false);
    AWAIT(is_stable());
    CHECK_EQUAL(ask_at("t", &produce_api, 10, late), KAFKA_INVALID_TXN_STATE);
    CHECK_EQUAL(ask_at("t", &produce_api, 11, late), KAFKA_TRANSACTION_ABORTABLE);
    CHECK_EQUAL(ask_at(OFFSETS, &txn_offset_commit_api, 3,
                       asks_commit_within(&self, &(struct joiner){0}, 0, 5, ARENA)),
                KAFKA_INVALID_TXN_STATE);
    CHECK_EQUAL(dealings_position(0, true), -1);
    end("");
}

TEST(a_marker_that_slips_between_the_check_and_the_append_stops_the_batch)
{
    begin();
    add();
    node_block(fleet_broker(2), fleet_broker(1), true);
    struct caller caller = {.version = 11};
    struct pending *late = caller_start(&caller, 1, &produce_api, next_batch("x"));
    AWAIT(fleet_broker(1)->broker->errands_open > 0);
    CHECK_EQUAL(
        send_marker((struct mark_request){
            .coordinator_epoch = fleet_partition(TRANSACTIONS, 0)->leader_epoch, .serial = 100}),
        KAFKA_NONE);
    fleet_reconnect();
    CHECK_EQUAL(PRODUCED(late).error_code, KAFKA_NOT_ENOUGH_REPLICAS);
    CHECK(is_stable());
    caller_hang_up(&caller);
    end("");
}

TEST(batches_keep_their_order_while_the_first_waits_for_the_coordinator)
{
    begin();
    struct caller caller = {0};
    struct pending *sent[] = {
        caller_start(&caller, 1, &produce_api, next_batch("a")),
        caller_start(&caller, 1, &produce_api,
                     requests_produce((struct offer){.values = "b"}, ARENA)),
        caller_start(&caller, 1, &produce_api, next_batch("c")),
    };
    for (int i = 0; i < 3; i++)
        CHECK_EQUAL(PRODUCED(sent[i]).base_offset, i);
    caller_hang_up(&caller);
    end_at(5, true);
    end("abc");
}

TEST(in_the_new_flow_a_late_batch_or_end_does_not_reach_the_next_transaction)
{
    begin();
    CHECK_EQUAL(ask_at("t", &produce_api, 12, next_batch("x")), KAFKA_NONE);
    const struct produce_request *late_batch = next_batch("y");
    const struct end_txn_request *late_end = asks_end(&self, false, ARENA);
    end_at(5, false);
    CHECK_EQUAL(ask_at("t", &produce_api, 12, next_batch("a")), KAFKA_NONE);
    CHECK_EQUAL(ask_at("t", &produce_api, 12, late_batch), KAFKA_INVALID_PRODUCER_EPOCH);
    CHECK_EQUAL(ask_at(TRANSACTIONS, &end_txn_api, 5, late_end), KAFKA_PRODUCER_FENCED);
    end_at(5, true);
    end("a");
}

TEST(a_marker_that_comes_again_does_not_end_the_next_transaction)
{
    begin();
    write_value("a");
    end_at(4, true);
    struct mark_request again = last_marker();
    write_value("x");
    CHECK_EQUAL(send_marker(again), KAFKA_NONE);
    again.coordinator_epoch--;
    CHECK_EQUAL(send_marker(again), KAFKA_TRANSACTION_COORDINATOR_FENCED);
    CHECK(!is_stable());
    end_at(4, false);
    end("a");
}

TEST(a_raising_marker_at_the_partitions_epoch_is_a_retry_unless_a_transaction_is_open)
{
    begin();
    write_value("a");
    end_at(5, true);
    struct mark_request successors = last_marker();
    successors.raised = true;
    successors.serial++;
    CHECK_EQUAL(send_marker(successors), KAFKA_NONE);
    write_value("x");
    successors.serial++;
    CHECK_EQUAL(send_marker(successors), KAFKA_CONCURRENT_TRANSACTIONS);
    end_at(5, false);
    end("a");
}

TEST(a_coordinator_that_dies_with_some_markers_written_is_followed_by_one_that_writes_the_rest)
{
    begin();
    dealings_place(TRANSACTIONS, BROKERS(2, 3));
    dealings_place(OFFSETS, BROKERS(3, 2));
    write_value("a");
    CHECK_EQUAL(ask_at(OFFSETS, &txn_offset_commit_api, 5,
                       asks_commit_within(&self, &(struct joiner){0}, 0, 5, ARENA)),
                KAFKA_NONE);
    CHECK_EQUAL(dealings_position(0, true), -KAFKA_UNSTABLE_OFFSET_COMMIT);
    node_block(fleet_broker(2), fleet_broker(1), true);
    end_at(4, true);
    CHECK_EQUAL(dealings_position(0, true), 5);
    CHECK_READ("");
    story_kill(2);
    end("a");
}

/* The coordinator's log takes no more after the first transaction's decision. */
static void begin_second_unrecorded(void)
{
    begin();
    dealings_place(TRANSACTIONS, BROKERS(2, 3));
    CHECK_EQUAL(ask_at("t", &produce_api, 12, next_batch("a")), KAFKA_NONE);
    end_at(5, true);
    node_block(fleet_broker(2), fleet_broker(3), true);
}

TEST(a_successor_takes_up_a_transaction_that_began_before_its_record_was_committed)
{
    for (int commit = 0; commit < 2; commit++) {
        begin_second_unrecorded();
        CHECK_EQUAL(ask_at("t", &produce_api, 12, next_batch("b")), KAFKA_NONE);
        CHECK(fleet_partition(TRANSACTIONS, 0)->in_sync.count == 2);
        story_kill(2);
        if (commit)
            end_at(5, true);
        else
            world_run(MINUTE_MS); /* and it times out */
        end(commit ? "ab" : "a");
    }
}

/* Broker 3 gets the leave to commit a position and a successor's marker in one turn of its loop. */
TEST(a_successors_marker_does_not_commit_the_positions_of_the_next_transaction)
{
    begin();
    dealings_place(TRANSACTIONS, BROKERS(2, 1));
    CHECK_EQUAL(ask_at(OFFSETS, &txn_offset_commit_api, 5,
                       asks_commit_within(&self, &(struct joiner){0}, 0, 5, ARENA)),
                KAFKA_NONE);
    end_at(5, true);
    CHECK_EQUAL(dealings_position(0, true), 5);
    struct caller successor = {0};
    caller_await(caller_start(&successor, 3, &api_versions_api, &(struct api_versions_request){0}));

    node_block(fleet_broker(2), fleet_broker(3), true);
    struct pending *commit =
        caller_start(NULL, 3, &txn_offset_commit_api,
                     asks_commit_within(&self, &(struct joiner){0}, 0, 9, ARENA));
    AWAIT(fleet_broker(3)->broker->errands_open > 0);
    world_run(50);
    node_pause(fleet_broker(3), true);
    fleet_reconnect();
    world_run(50);
    struct mark_request_partition target = {slice_text(OFFSETS), 0, -1};
    struct mark_request order = {
        .producer_id = self.id,
        .producer_epoch = self.epoch,
        .raised = true,
        .committed = true,
        .coordinator_epoch = fleet_partition(TRANSACTIONS, 0)->leader_epoch + 1,
        .serial = 1,
        .partitions = {&target, 1, 0},
    };
    struct pending *marking = caller_start(&successor, 3, &mark_api, &order);
    world_run(50);
    node_pause(fleet_broker(3), false);

    CHECK_EQUAL(asks_code(&txn_offset_commit_api, caller_await(commit)), KAFKA_NONE);
    CHECK_EQUAL(((struct mark_response *)caller_await(marking))->error_codes.items[0],
                KAFKA_CONCURRENT_TRANSACTIONS);
    end_at(5, false);
    CHECK_EQUAL(dealings_position(0, true), 5);
    caller_hang_up(&successor);
    end("");
}

TEST(a_transaction_ends_although_one_of_its_topics_is_deleted)
{
    begin();
    write_value("x");
    caller_ask(1, &delete_topics_api, requests_delete("t", ARENA));
    end_at(4, true);
    ask_create((struct topic_plan){.name = "t"});
    init();
    write_value("a");
    end_at(4, true);
    end("a");
}

static int force(bool commit, int16_t epoch)
{
    struct write_txn_markers_request_marker marker = {self.id, epoch, commit,
                                                      .coordinator_epoch = 1000};
    WIRE_BORROW(marker.topics, asks_add(&self, 0, ARENA)->topics);
    return ask_at("t", &write_txn_markers_api, 0,
                  &(struct write_txn_markers_request){{&marker, 1, 0}});
}

TEST(an_operator_can_abort_an_open_transaction_but_not_commit_it_or_lock_the_coordinator_out)
{
    begin();
    write_value("x");
    CHECK_EQUAL(force(true, self.epoch), KAFKA_INVALID_REQUEST);
    CHECK_EQUAL(force(false, 7), KAFKA_INVALID_PRODUCER_EPOCH);
    CHECK_EQUAL(force(false, self.epoch), KAFKA_NONE);
    CHECK(is_stable());
    init();
    write_value("a");
    end_at(4, true);
    end("a");
}

static void check_flushes_of_a_commit(bool new_flow, int64_t most)
{
    fleet_begin(1, (struct fleet_plan){1, 0, DEALINGS_SETTINGS});
    ask_create((struct topic_plan){.name = "t"});
    dealings_open(KAFKA_COORDINATOR_TRANSACTION);
    self = (struct transactor){.name = "id"};
    sequence = 0;
    *world_delays() = (struct world_delays){100, 100};
    init();
    struct storage_counts *counts = storage_counts(fleet_broker(1)->machine);
    for (int i = 0; i <= 20; i++) {
        counts->flushes = i == 1 ? 0 : counts->flushes;
        if (new_flow)
            CHECK_EQUAL(ask_at("t", &produce_api, 12, next_batch("a")), KAFKA_NONE);
        else
            write_value("a");
        end_at(new_flow ? 5 : 4, true);
    }
    CHECK(counts->flushes <= 20 * most + 1);
    CHECK_EQUAL(fleet_broker(1)->broker->couriers.count, 0);
    fleet_end();
}

TEST(on_one_broker_a_commit_takes_four_flushes_and_no_connection_of_its_own)
{
    check_flushes_of_a_commit(false, 4);
}

TEST(in_the_new_flow_the_first_batch_shares_a_flush_with_the_start_of_its_transaction)
{
    check_flushes_of_a_commit(true, 3);
}

TEST(a_batch_is_refused_if_the_start_of_its_transaction_cannot_be_appended)
{
    begin();
    dealings_place("t", BROKERS(1, 3));
    *world_delays() = (struct world_delays){100, 100};
    CHECK_EQUAL(ask_at("t", &produce_api, 12, next_batch("a")), KAFKA_NONE);
    end_at(5, true);
    world_run(20);
    storage_faults(fleet_broker(2)->machine)->write_fails_in = 1;
    struct produce_request *batch = next_batch("b");
    CHECK_EQUAL(ask_at("t", &produce_api, 12, batch), KAFKA_NOT_ENOUGH_REPLICAS);
    world_run(3 * SECOND_MS);
    CHECK_EQUAL(ask_at("t", &produce_api, 12, batch), KAFKA_NONE);
    end_at(5, true);
    end("ab");
}

TEST(a_deposed_coordinator_does_not_take_a_commit_for_a_retry_of_the_last_one_it_knew)
{
    begin();
    write_value("a");
    end_at(4, true);
    world_run(SECOND_MS);
    node_isolate(fleet_broker(2), true);
    network_block(fleet.clients, fleet_broker(2)->machine, false);
    network_block(fleet_broker(2)->machine, fleet.clients, false);
    AWAIT(fleet_partition(TRANSACTIONS, 0)->leader != 2);
    write_value("b");
    struct caller caller = {.version = 4, .timeout_ms = 5 * SECOND_MS};
    const void *response =
        caller_await(caller_start(&caller, 2, &end_txn_api, asks_end(&self, true, ARENA)));
    CHECK(kafka_error_retriable(asks_code(&end_txn_api, response)));
    caller_hang_up(&caller);
    end_at(4, true);
    end("ab");
}
