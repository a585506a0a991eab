/* What a cluster makes of one broker's empty, failing, full or damaged disk. */
#include "base/file.h"
#include "sim/story.h"

static void remove_from(int32_t broker, const char *name)
{
    struct error error;
    struct process *caller = world_enter(NULL);
    CHECK_OK(
        file_remove_tree(path_format("%s/%s", fleet_broker(broker)->directory, name).text, &error));
    world_enter(caller);
}

static int16_t elect_unclean(void)
{
    struct elect_leaders_request request = {.election_type = 1, .topics.count = WIRE_NULL_ARRAY};
    return ONLY_ANSWER(elect_leaders, caller_ask(3, &elect_leaders_api, &request)).error_code;
}

/* Leaves "a" on brokers 1 and 2, both down and both able to lead. */
static void begin_with_both_down(uint64_t seed)
{
    story_begin(seed, BROKERS(1, 2), "min.insync.replicas=2");
    ask_write("a");
    story_kill(2);
    story_kill(1);
}

static void check_that_it_waits_for_the_other(void)
{
    story_start(1);
    world_run(5 * SECOND_MS);
    CHECK_EQUAL(story_state()->leader, NO_BROKER);
    story_end("a");
}

SEEDED_TEST(an_empty_disk_that_is_back_within_its_session_copies_afresh, 3)
{
    story_begin(seed, BROKERS(1, 2, 3), NULL);
    ask_write("a");
    node_lose_power(fleet_broker(1));
    node_wipe(fleet_broker(1));
    story_start(1);
    CHECK_EQUAL(story_state()->leader, 2);
    CHECK_SET(story_state()->in_sync, "2,3");
    story_end("a");
}

TEST(an_empty_disk_does_not_lead_even_as_the_last_in_sync_until_an_operator_says_so)
{
    story_begin(1, BROKERS(1, 2), NULL);
    ask_write("a");
    story_kill(2);
    ask_write("b");
    node_wipe(fleet_broker(1));
    story_start(1);
    story_start(2);
    world_run(10 * SECOND_MS);
    CHECK_EQUAL(story_state()->leader, NO_BROKER);
    CHECK_EQUAL(elect_unclean(), KAFKA_NONE);
    CHECK_EQUAL(story_state()->leader, 2);
    story_end("a");
}

TEST(a_replica_whose_directory_is_gone_does_not_lead)
{
    begin_with_both_down(1);
    story_start(1);
    story_stop(fleet_broker(1));
    remove_from(1, "t-0");
    check_that_it_waits_for_the_other();
}

SEEDED_TEST(a_crash_while_a_replica_is_deleted_raises_no_alarm, 2)
{
    story_begin(seed, BROKERS(1), NULL);
    ask_write(story_large_value(300 * KIB));
    world_run(seed % 2 ? MINUTE_MS : 0); /* with a state file, or without */
    process_hold_lane(fleet_broker(1)->process, LANE_COMMIT, true);
    caller_ask(2, &delete_topics_api, requests_delete("t", &fleet.arena));
    world_run(SECOND_MS);
    story_kill(1);
    story_start(1);
    CHECK(strstr(world_notices(), "mq-log repair") == NULL);
    CHECK(store_next(fleet_broker(1)->broker->store, &(size_t){0}) == NULL);
    fleet_end();
}

TEST(a_replica_that_went_with_its_journal_does_not_lead_after_a_second_start)
{
    begin_with_both_down(1);
    remove_from(1, "journal.0");
    remove_from(1, "journal.1");
    story_stop(fleet.coordinators);
    node_start(fleet_broker(1));
    world_run(SECOND_MS);
    story_stop(fleet_broker(1));
    node_start(fleet.coordinators);
    check_that_it_waits_for_the_other();
}

SEEDED_TEST(an_fsync_error_stops_the_broker_and_acknowledges_nothing, 3)
{
    story_begin(seed, BROKERS(1), NULL);
    ask_write("a");
    world_run(2 * SECOND_MS);
    storage_faults(fleet_broker(1)->machine)->flush_fails_in = 1;
    struct offer offer = {.values = "b", .producer_id = 7};
    const void *response = caller_await(ask_produce_later(1, offer));
    CHECK(response == NULL || ONLY_ANSWER(produce, response).error_code != KAFKA_NONE);
    AWAIT(!node_is_up(fleet_broker(1)));
    CHECK_CONTAINS(fleet_broker(1)->failure.message, "cannot flush");

    story_start(1);
    CHECK(!store_was_closed(fleet_broker(1)->broker->store));
    AWAIT(story_leads(1));
    CHECK_EQUAL(ask_produce(1, offer).base_offset, 1);
    node_lose_power(fleet_broker(1));
    story_end("a b");
}

SEEDED_TEST(an_fsync_error_on_a_follower_stops_it_at_once_and_the_others_go_on, 3)
{
    story_begin(seed, BROKERS(1, 2, 3), NULL);
    world_run(2 * SECOND_MS);
    storage_faults(fleet_broker(3)->machine)->flush_fails_in = 1;
    int64_t began_ms = clock_steady_ms();
    ask_write("a");
    CHECK_SET(story_state()->in_sync, "1,2");
    AWAIT(!node_is_up(fleet_broker(3)));
    CHECK(clock_steady_ms() - began_ms < 2 * SECOND_MS);
    story_end("a");
}

TEST(a_trim_whose_flush_fails_is_not_acknowledged_and_does_not_hold_up_the_exit)
{
    story_begin(1, BROKERS(1), NULL);
    ask_write("a b");
    world_run(2 * SECOND_MS);
    storage_faults(fleet_broker(1)->machine)->flush_fails_in = 1;
    int64_t began_ms = clock_steady_ms();
    const void *response = caller_await(
        caller_start(NULL, 1, &delete_records_api, requests_trim("t", 0, 1, &fleet.arena)));
    CHECK(response == NULL || ONLY_ANSWER(delete_records, response).error_code != KAFKA_NONE);
    AWAIT(!node_is_up(fleet_broker(1)));
    CHECK(clock_steady_ms() - began_ms < SECOND_MS);
    fleet_end();
}

static void fill_disk(int32_t broker, int64_t room_bytes)
{
    struct machine *machine = fleet_broker(broker)->machine;
    storage_faults(machine)->space_bytes = storage_used_bytes(machine) + room_bytes;
}

static struct offer large_batch(int32_t sequence)
{
    return (struct offer){
        .values = story_large_value(40 * KIB), .producer_id = 7, .sequence = sequence};
}

TEST(a_full_disk_refuses_a_batch_whole_and_still_reads_and_deletes)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    ask_produce(1, (struct offer){.values = "a", .producer_id = 7});
    ask_write("b");
    fill_disk(1, 8 * KIB);
    CHECK_EQUAL(ask_produce(1, large_batch(1)).error_code, KAFKA_STORAGE_ERROR);
    CHECK_TEXT(slice_text(ask_values(1)), "a b");
    const void *response =
        caller_ask(1, &delete_records_api, requests_trim("t", 0, 1, &fleet.arena));
    CHECK_EQUAL(ONLY_ANSWER(delete_records, response).error_code, KAFKA_NONE);

    storage_faults(fleet_broker(1)->machine)->space_bytes = 0;
    CHECK_EQUAL(
        ask_produce(1, (struct offer){.values = "c", .producer_id = 7, .sequence = 1}).base_offset,
        2);
    node_lose_power(fleet_broker(1));
    story_end("b c");
}

TEST(a_full_disk_on_a_follower_takes_it_out_of_sync_until_there_is_room)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    fill_disk(3, 8 * KIB);
    struct offer offer = large_batch(0);
    CHECK_EQUAL(ask_produce(1, offer).error_code, KAFKA_NONE);
    CHECK_SET(story_state()->in_sync, "1,2");
    CHECK_CONTAINS(world_notices(), "b3: cannot copy t-0");
    storage_faults(fleet_broker(3)->machine)->space_bytes = 0;
    story_end(offer.values);
}

TEST(corruption_in_the_unflushed_tail_is_cut_and_the_replica_still_leads)
{
    story_begin(1, BROKERS(1), NULL);
    ask_write("a");
    process_hold_lane(fleet_broker(1)->process, LANE_COMMIT, true);
    ask_produce_later(1, (struct offer){.values = "torn"});
    AWAIT(story_log(1)->end_offset == 2);
    int64_t size = story_log(1)->size_bytes;
    node_kill(fleet_broker(1));
    storage_flip_bit("/b1/data/t-0/00000000000000000000.log", size - 2, 0);
    story_start(1);
    CHECK_EQUAL(story_log(1)->health, LOG_HEALTHY);
    ask_write("b");
    story_end("a b");
}

SEEDED_TEST(corruption_in_flushed_records_deposes_the_leader_which_copies_afresh, 8)
{
    story_begin(seed, BROKERS(1, 2), "min.insync.replicas=2");
    ask_write("a b");
    ask_write("c");
    story_stop(fleet_broker(2));
    story_stop(fleet_broker(1));
    CHECK(node_damage(fleet_broker(1), "t-0", ".log"));
    story_start(1);
    AWAIT(story_leads(1));
    const struct cluster_topic *topic = cluster_topic(fleet_cluster(), slice_text("t"));
    for (int64_t offset = 0; offset < 3; offset += 2)
        caller_ask(1, &fetch_api, requests_fetch(topic, 0, offset, &fleet.arena));
    AWAIT(story_state()->leader == NO_BROKER);
    CHECK_SET(story_state()->eligible, "2");
    CHECK_EQUAL(story_log(1)->end_offset, 3); /* kept, until there is something to copy from */
    story_end("a b c");
}

SEEDED_TEST(a_reader_is_told_of_damage_only_if_no_other_replica_can_take_over, 2)
{
    bool alone = seed % 2;
    story_begin(seed, alone ? BROKERS(1) : BROKERS(1, 2), "min.insync.replicas=2");
    ask_write("a");
    int64_t size = story_log(1)->size_bytes;
    if (!alone)
        story_stop(fleet_broker(2));
    story_stop(fleet_broker(1));
    storage_flip_bit("/b1/data/t-0/00000000000000000000.log", size - 2, 0);
    story_start(1);
    AWAIT(story_leads(1));
    const struct cluster_topic *topic = cluster_topic(fleet_cluster(), slice_text("t"));
    const void *response = caller_ask(1, &fetch_api, requests_fetch(topic, 0, 0, &fleet.arena));
    CHECK_EQUAL(ONLY_ANSWER(fetch, response).error_code,
                alone ? KAFKA_CORRUPT_MESSAGE : KAFKA_STORAGE_ERROR);
    if (alone)
        fleet_end();
    else
        story_end("a");
}

TEST(corruption_in_a_leaders_fresh_records_is_not_copied)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    story_kill(3);
    ask_write("a");
    storage_flip_bit("/b1/data/t-0/00000000000000000000.log", story_log(1)->size_bytes - 2, 0);
    story_start(3);
    AWAIT(story_leads(2));
    story_end("a");
}

static struct fetch_response_partition audit(int32_t broker, int64_t offset)
{
    struct fetch_request *request =
        requests_fetch(cluster_topic(fleet_cluster(), slice_text("t")), 0, offset, &fleet.arena);
    request->replica_id = FETCH_ANY_REPLICA;
    static struct caller caller;
    caller = (struct caller){.version = 12}; /* the last with a place for that id */
    const void *response = caller_await(caller_start(&caller, broker, &fetch_api, request));
    caller_hang_up(&caller);
    return ONLY_ANSWER(fetch, response);
}

TEST(whoever_verifies_a_replica_is_told_of_its_damage_however_slowly_it_reads)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    ask_write("a");
    ask_write("b");
    int64_t size = story_log(3)->size_bytes;
    story_stop(fleet_broker(3));
    storage_flip_bit("/b3/data/t-0/00000000000000000000.log", size - 2, 0);
    story_start(3);
    AWAIT(fleet_is_whole() && story_log(3)->committed_offset == 2);
    CHECK_EQUAL(audit(3, 0).error_code, KAFKA_NONE);
    world_run(10 * SECOND_MS);
    CHECK_EQUAL(audit(3, 1).error_code, KAFKA_CORRUPT_MESSAGE);
    world_run(10 * SECOND_MS);
    story_end("a b");
}

static void turn_flushing_on(void)
{
    struct incremental_alter_configs_request_config config = {slice_text("flush.messages"),
                                                              KAFKA_CONFIG_SET, slice_text("1")};
    struct incremental_alter_configs_request_resource resource = {
        KAFKA_RESOURCE_TOPIC, slice_text("t"), {&config, 1, 0}};
    caller_ask(3, &incremental_alter_configs_api,
               &(struct incremental_alter_configs_request){.resources = {&resource, 1, 0}});
    AWAIT(fleet_is_whole());
}

SEEDED_TEST(a_power_loss_just_after_flushing_is_turned_on_casts_doubt_and_a_later_one_does_not, 10)
{
    bool at_once = seed % 2;
    story_begin(seed, BROKERS(1, 2), "min.insync.replicas=2 flush.messages=1000");
    ask_write("a");
    process_hold_lane(fleet_broker(1)->process, LANE_COMMIT, at_once);
    turn_flushing_on();
    world_run(at_once ? 0 : 3 * SECOND_MS);
    story_kill(2);
    node_lose_power(fleet_broker(1));
    story_start(1);
    world_run(5 * SECOND_MS);
    CHECK_EQUAL(story_state()->leader, at_once ? NO_BROKER : 1);
    story_end("a");
}

TEST(a_lone_broker_starts_and_frees_space_though_its_journal_finds_no_room)
{
    fleet_begin(1, (struct fleet_plan){.brokers = 1});
    struct node *node = fleet_broker(1);
    ask_create((struct topic_plan){.name = "t"});
    ask_create((struct topic_plan){.name = "large"});
    ask_produce(1, (struct offer){.topic = "large", .values = story_large_value(500 * KIB)});
    const char *value = story_large_value(100 * KIB);
    ask_write(value);
    node_kill(node);
    remove_from(1, "t-0");
    storage_faults(node->machine)->space_bytes = storage_used_bytes(node->machine);
    node_start(node);
    AWAIT(fleet_is_whole());
    CHECK_TEXT(slice_text(ask_values(1)), value);
    caller_ask(1, &delete_topics_api, requests_delete("large", &fleet.arena));
    world_run(5 * SECOND_MS);
    ask_write("a");
    fleet_end();
}
