/* The traps of replication, each as the story that is told of it. unit/coord_test.c and
 * unit/leader_test.c have those that turn on one message. */
#include "broker/fetch_session.h"
#include "broker/peer.h"
#include "sim/story.h"

#define BOTH_IN_SYNC "min.insync.replicas=2"
#define UNFLUSHED "flush.messages=1000000"
#define IDLE_PARTITIONS 200

static const struct cluster_topic *the_topic(void)
{
    return cluster_topic(fleet_cluster(), slice_text("t"));
}

static struct fetch_response_partition fetch_in_epoch(int32_t broker, int64_t offset, int32_t epoch)
{
    struct fetch_request *request = requests_fetch(the_topic(), 0, offset, &fleet.arena);
    request->topics.items[0].partitions.items[0].current_leader_epoch = epoch;
    return ONLY_ANSWER(fetch, caller_ask(broker, &fetch_api, request));
}

static struct list_offsets_response_partition list_offset(int32_t broker, int64_t time_ms)
{
    return ONLY_ANSWER(list_offsets, caller_ask(broker, &list_offsets_api,
                                                requests_offset("t", 0, time_ms, &fleet.arena)));
}

SEEDED_TEST(kip_101_a_restarted_follower_keeps_what_lies_beyond_its_high_watermark, 3)
{
    story_begin(seed, BROKERS(1, 2), BOTH_IN_SYNC);
    ask_write("m");
    node_lose_power(fleet_broker(1));
    node_kill(fleet_broker(2));
    story_start(2);
    CHECK_EQUAL(story_log(2)->committed_offset, 0);
    AWAIT(story_leads(2));
    story_end("m");
}

SEEDED_TEST(kip_279_a_follower_cuts_an_epoch_that_its_leader_never_saw, 3)
{
    story_begin(seed, BROKERS(1, 2), BOTH_IN_SYNC);
    ask_write("a");
    story_mute(1);
    story_write_alone(1, "b");
    story_write_alone(1, "c");
    story_kill(1);
    story_write_alone(2, "x");
    story_kill(2);
    story_start(1);
    story_write_alone(1, "d");
    story_end("a b c d");
}

TEST(kip_320_a_request_from_another_leader_epoch_is_refused)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    ask_write("a");
    story_kill(1);
    ask_write("b");
    CHECK_EQUAL(story_state()->leader_epoch, 1);
    CHECK_EQUAL(fetch_in_epoch(2, 0, 0).error_code, KAFKA_FENCED_LEADER_EPOCH);
    CHECK_EQUAL(fetch_in_epoch(2, 0, 2).error_code, KAFKA_UNKNOWN_LEADER_EPOCH);
    CHECK_EQUAL(fetch_in_epoch(2, 0, 1).high_watermark, 2);
    CHECK_EQUAL(fetch_in_epoch(2, 0, -1).high_watermark, 2);

    struct offset_for_leader_epoch_request_partition asked = {.current_leader_epoch = 1};
    struct offset_for_leader_epoch_request_topic topic = {slice_text("t"), {&asked, 1, 0}};
    const void *response =
        caller_ask(2, &offset_for_leader_epoch_api,
                   &(struct offset_for_leader_epoch_request){-1, {&topic, 1, 0}});
    CHECK_EQUAL(ONLY_ANSWER(offset_for_leader_epoch, response).end_offset, 1);
    story_end("a b");
}

SEEDED_TEST(kip_320_a_deposed_leaders_late_answers_are_dropped, 3)
{
    story_begin(seed, BROKERS(1, 2, 3), NULL);
    ask_write("a");
    story_mute(1);
    story_write_alone(1, "stale");
    node_isolate(fleet_broker(1), true);
    AWAIT(story_leads(2));
    fleet_reconnect();
    ask_write("b");
    story_end("a b");
}

TEST(a_leader_that_may_be_deposed_gives_no_final_refusal_for_what_its_successor_wrote)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    struct offer offer = {.values = "a", .producer_id = 7};
    CHECK_EQUAL(ask_produce(1, offer).error_code, KAFKA_NONE);
    node_block(fleet_broker(1), fleet.coordinators, true);
    AWAIT(story_leads(2));
    offer.sequence = 1;
    CHECK_EQUAL(ask_produce(2, offer).error_code, KAFKA_NONE);

    offer.sequence = 2;
    CHECK_EQUAL(ask_produce(1, offer).error_code, KAFKA_NOT_LEADER_OR_FOLLOWER);
    CHECK_EQUAL(fetch_in_epoch(1, 2, -1).error_code, KAFKA_NOT_LEADER_OR_FOLLOWER);
    offer.sequence = 3;
    CHECK_EQUAL(ask_produce(2, offer).error_code, KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    fleet_reconnect();
    story_end("a a");
}

/* What broker 1 answers on waking to a question that came while it was frozen. */
static int32_t leader_named_after_a_freeze(void)
{
    static struct caller caller;
    struct metadata_request request = {.topics.count = WIRE_NULL_ARRAY};
    caller_await(caller_start(&caller, 1, &metadata_api, &request));
    node_pause(fleet_broker(1), true);
    struct pending *pending = caller_start(&caller, 1, &metadata_api, &request);
    world_run(5 * SECOND_MS);
    node_pause(fleet_broker(1), false);
    const void *response = caller_await(pending);
    caller_hang_up(&caller);
    CHECK(response != NULL);
    return ONLY_ANSWER(metadata, response).leader_id;
}

SEEDED_TEST(a_thawed_leader_names_its_successor_or_with_no_coordinator_itself, 4)
{
    story_begin(seed, BROKERS(1, 2, 3), NULL);
    if (seed % 2)
        story_stop(fleet.coordinators);
    CHECK_EQUAL(leader_named_after_a_freeze(), seed % 2 ? 1 : 2);
    fleet_end();
}

TEST(kip_207_a_new_leader_never_shows_an_earlier_end)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    ask_write("a b");
    CHECK_EQUAL(list_offset(1, KAFKA_TIME_LATEST).offset, 2);
    node_block(fleet_broker(3), fleet_broker(2), true);
    story_kill(1);
    AWAIT(story_leads(2));
    CHECK_EQUAL(story_log(2)->committed_offset, 0);
    CHECK_EQUAL(list_offset(2, KAFKA_TIME_LATEST).error_code, KAFKA_OFFSET_NOT_AVAILABLE);
    CHECK_EQUAL(list_offset(2, 0).error_code, KAFKA_OFFSET_NOT_AVAILABLE);
    CHECK_EQUAL(fetch_in_epoch(2, 2, -1).error_code, KAFKA_NONE);
    CHECK_EQUAL(fetch_in_epoch(2, 3, -1).error_code, KAFKA_OFFSET_OUT_OF_RANGE);
    fleet_reconnect();
    AWAIT(story_log(2)->committed_offset == 2);
    CHECK_EQUAL(list_offset(2, KAFKA_TIME_LATEST).offset, 2);
    story_end("a b");
}

TEST(kip_380_a_restart_that_the_coordinator_missed_counts_as_a_death)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    ask_write("a");
    int64_t epoch = cluster_broker(fleet_cluster(), 1)->epoch;
    node_lose_power(fleet_broker(1));
    story_start(1);
    CHECK(cluster_broker(fleet_cluster(), 1)->epoch > epoch);
    CHECK_EQUAL(story_state()->leader, 2);
    story_end("a");
}

TEST(kip_497_a_leader_waits_for_a_follower_until_the_coordinator_drops_it)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    node_pause(fleet.coordinators, true);
    node_pause(fleet_broker(3), true);
    struct pending *write =
        ask_produce_later(1, (struct offer){.values = "a", .timeout_ms = 29000});
    AWAIT(node_replica(fleet_broker(1), "t", 0)->leader.proposed.count == 2);
    world_run(5 * SECOND_MS);
    CHECK(!write->ended);
    node_pause(fleet.coordinators, false);
    CHECK_EQUAL(PRODUCED(write).error_code, KAFKA_NONE);
    CHECK_SET(story_state()->in_sync, "1,2");
    story_end("a");
}

SEEDED_TEST(kip_966_a_last_replica_that_lost_its_tail_does_not_lead, 3)
{
    story_begin(seed, BROKERS(1, 2, 3), UNFLUSHED);
    story_kill(3);
    ask_write("a");
    node_pause(fleet_broker(2), true);
    AWAIT(story_state()->in_sync.count == 1);
    CHECK_SET(story_state()->eligible, "2");
    story_mute(1);
    story_write_alone(1, "b");
    CHECK_EQUAL(story_log(1)->committed_offset, 1);

    node_lose_power(fleet_broker(1));
    story_start(1);
    story_start(3);
    world_run(5 * SECOND_MS);
    CHECK_EQUAL(story_state()->leader, NO_BROKER);
    node_pause(fleet_broker(2), false);
    AWAIT(story_leads(2));
    story_end("a");
}

SEEDED_TEST(kip_966_with_no_safe_replica_left_the_longest_log_leads, 5)
{
    story_begin(seed, BROKERS(1, 2), UNFLUSHED " " BOTH_IN_SYNC);
    ask_write("a");
    ask_write("b");
    node_kill(fleet_broker(2));
    node_lose_power(fleet_broker(1));
    story_start(1);
    world_run(5 * SECOND_MS);
    CHECK_EQUAL(story_state()->leader, NO_BROKER);
    story_end("a b");
}

SEEDED_TEST(kip_966_flushed_records_outlive_a_power_loss_everywhere, 5)
{
    story_begin(seed, BROKERS(1, 2, 3), NULL);
    ask_write("a");
    ask_write("b");
    EACH_BROKER (node)
        node_lose_power(node);
    node_lose_power(fleet.coordinators);
    node_start(fleet.coordinators);
    story_end("a b");
}

TEST(acks_all_waits_for_every_replica_in_sync_and_so_does_a_retry)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    node_block(fleet_broker(1), fleet_broker(3), true);
    struct offer offer = {.values = "a", .producer_id = 7};
    struct pending *first = ask_produce_later(1, offer);
    AWAIT(story_log(2)->flushed_offset == 1);
    struct pending *retry = ask_produce_later(1, offer);
    world_run(2 * SECOND_MS);
    CHECK(!first->ended && !retry->ended);
    CHECK_EQUAL(fetch_in_epoch(1, 0, -1).records.bytes.size, 0);
    fleet_reconnect();
    CHECK_EQUAL(PRODUCED(first).base_offset, 0);
    CHECK_EQUAL(PRODUCED(retry).base_offset, 0);
    story_end("a");
}

TEST(acks_all_waits_for_each_flush_while_the_copying_does_not)
{
    story_begin(1, BROKERS(1, 2), NULL);
    const char *value = story_large_value(400 * KIB);
    process_hold_lane(fleet_broker(1)->process, LANE_COMMIT, true);
    process_hold_lane(fleet_broker(2)->process, LANE_COMMIT, true);
    struct pending *write = ask_produce_later(1, (struct offer){.values = value});
    AWAIT(story_log(2)->end_offset == 1);
    for (int32_t id = 1; id <= 2; id++) {
        world_run(SECOND_MS);
        CHECK(!write->ended);
        process_hold_lane(fleet_broker(id)->process, LANE_COMMIT, false);
    }
    CHECK_EQUAL(PRODUCED(write).error_code, KAFKA_NONE);
    story_end(value);
}

TEST(acks_all_with_too_few_in_sync_is_refused_before_the_append_and_after)
{
    story_begin(1, BROKERS(1, 2), "min.insync.replicas=5");
    ask_write("a");
    node_pause(fleet_broker(2), true);
    CHECK_EQUAL(ask_produce(1, (struct offer){.values = "b"}).error_code,
                KAFKA_NOT_ENOUGH_REPLICAS_AFTER_APPEND);
    CHECK_EQUAL(ask_produce(1, (struct offer){.values = "c"}).error_code,
                KAFKA_NOT_ENOUGH_REPLICAS);
    story_end("a b");
}

TEST(acks_all_is_refused_when_the_leader_is_deposed_though_the_record_may_last)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    node_block(fleet_broker(1), fleet_broker(3), true);
    struct pending *write = ask_produce_later(1, (struct offer){.values = "a"});
    node_block(fleet_broker(1), fleet.coordinators, true);
    AWAIT(story_leads(2));
    node_block(fleet_broker(1), fleet.coordinators, false);
    CHECK_EQUAL(PRODUCED(write).error_code, KAFKA_NOT_LEADER_OR_FOLLOWER);
    CHECK_EQUAL(PRODUCED(write).base_offset, -1);
    story_end("a");
}

TEST(retention_stops_at_the_high_watermark_and_an_emptied_log_keeps_its_next_offset)
{
    story_begin(1, BROKERS(1, 2), BOTH_IN_SYNC " retention.ms=1000");
    ask_write("a b");
    story_kill(2);
    story_write_alone(1, "c");
    world_run(5 * SECOND_MS);
    CHECK_EQUAL(story_log(1)->start_offset, 2);
    story_start(2);
    AWAIT(story_log(2)->start_offset == 3);
    story_kill(1);
    AWAIT(story_leads(2));
    CHECK_EQUAL(ask_produce(2, (struct offer){.values = "d", .leader_only = true}).base_offset, 3);
    fleet_end();
}

TEST(retention_sends_a_follower_that_is_behind_the_start_on_to_there)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    ask_write("a");
    story_kill(3);
    ask_write("b c");
    ask_write("d");
    const void *response =
        caller_ask(1, &delete_records_api, requests_trim("t", 0, 3, &fleet.arena));
    CHECK_EQUAL(ONLY_ANSWER(delete_records, response).low_watermark, 3);
    story_end("d");
}

SEEDED_TEST(retention_by_request_is_answered_once_it_lasts_on_every_live_replica, 3)
{
    story_begin(seed, BROKERS(1, 2, 3), NULL);
    ask_write("a");
    ask_write("b");
    node_block(fleet_broker(1), fleet_broker(3), true);
    struct pending *trim =
        caller_start(NULL, 1, &delete_records_api, requests_trim("t", 0, 1, &fleet.arena));
    world_run(2 * SECOND_MS);
    CHECK(!trim->ended);
    fleet_reconnect();
    CHECK_EQUAL(ONLY_ANSWER(delete_records, caller_await(trim)).error_code, KAFKA_NONE);
    EACH_BROKER (node)
        node_lose_power(node);
    EACH_BROKER (node) {
        story_start(node->id);
        CHECK_EQUAL(story_log(node->id)->start_offset, 1);
    }
    story_end("b");
}

TEST(arrival_times_follow_records_to_a_replica_that_copies_them_late)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    story_kill(3);
    world_run(10 * SECOND_MS);
    int64_t written_ms = clock_wall_ms();
    ask_write("a b");
    world_run(20 * SECOND_MS);
    ask_write("c");
    story_start(3);
    AWAIT(story_log(3)->end_offset == 3);
    CHECK_EQUAL(arrivals_end_by(&story_log(3)->arrivals, written_ms + 2 * SECOND_MS), 2);
    CHECK(arrivals_end_by(&story_log(3)->arrivals, written_ms - 1) <= 0);
    story_end("a b c");
}

static void begin_with_idle_partitions(void)
{
    fleet_begin(1, (struct fleet_plan){.brokers = 2, .coordinators = 1});
    ask_create((struct topic_plan){"t", IDLE_PARTITIONS, .assigned = BROKERS(1, 2)});
    world_run(2 * SECOND_MS);
}

TEST(a_followers_fetch_looks_only_at_the_partitions_that_changed)
{
    begin_with_idle_partitions();
    const struct fetch_session *session = NULL;
    LIST_EACH (peer, &fleet_broker(1)->broker->peers, struct peer, link)
        session = peer->fetch_session ? peer->fetch_session : session;
    CHECK(session && session->all.count == IDLE_PARTITIONS);
    struct pending *write = ask_produce_later(1, (struct offer){.values = "a"});
    for (int64_t end_ms = clock_steady_ms() + 2 * SECOND_MS; clock_steady_ms() < end_ms;) {
        CHECK(world_step());
        size_t queued = 0;
        LIST_EACH (entry, &session->all, struct fetch_entry, all_link)
            queued += entry->queue_link.list != NULL;
        CHECK(queued <= 1);
    }
    CHECK_EQUAL(PRODUCED(write).error_code, KAFKA_NONE);
    story_end("a");
}

TEST(a_consumers_session_tells_only_of_the_partitions_that_changed)
{
    begin_with_idle_partitions();
    struct caller *caller = ARENA_NEW(&fleet.arena, struct caller);
    struct fetch_request *request = requests_fetch(the_topic(), 0, 0, &fleet.arena);
    struct fetch_request_topic *topic = request->topics.items;
    for (struct fetch_request_partition next = topic->partitions.items[0];
         ++next.partition < IDLE_PARTITIONS;)
        WIRE_PUSH_VALUE(&fleet.arena, topic->partitions, next);
    request->session_epoch = 0;
    const struct fetch_response *response =
        caller_await(caller_start(caller, 1, &fetch_api, request));
    CHECK_EQUAL(response->topics.items[0].partitions.count, IDLE_PARTITIONS);

    ask_produce(1, (struct offer){.index = 77, .values = "a"});
    request->topics.count = 0;
    request->session_id = response->session_id;
    request->session_epoch = 1;
    response = caller_await(caller_start(caller, 1, &fetch_api, request));
    CHECK_EQUAL(response->topics.items[0].partitions.count, 1);
    CHECK_EQUAL(ONLY_ANSWER(fetch, response).index, 77);
    response = caller_await(caller_start(caller, 1, &fetch_api, request));
    CHECK_EQUAL(response->error_code, KAFKA_INVALID_FETCH_SESSION_EPOCH);
    response = caller_ask(1, &fetch_api, request);
    CHECK_EQUAL(response->error_code, KAFKA_FETCH_SESSION_ID_NOT_FOUND);
    fleet_end();
}
