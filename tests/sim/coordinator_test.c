/* Coordinators that come and go, brokers that join and leave, and replicas that move. */
#include "base/file.h"
#include "sim/fleet_store.h"
#include "sim/story.h"

#define STATE_FILE "/c1/data/state"

static struct node *const coordinator = fleet.coordinators;

static struct slice copy_state_file(void)
{
    struct error error;
    struct buffer bytes = {0};
    struct process *caller = world_enter(NULL);
    CHECK_OK(file_read(STATE_FILE, GIB, &bytes, &error));
    world_enter(caller);
    struct slice copy = arena_copy(&fleet.arena, buffer_slice(&bytes));
    buffer_free(&bytes);
    return copy;
}

static void put_state_file(struct slice bytes)
{
    struct error error;
    struct process *caller = world_enter(NULL);
    CHECK_OK(file_replace(STATE_FILE, bytes, &error));
    world_enter(caller);
}

/* The coordinator is down, and its store lacks the topic, which holds "a". */
static void check_that_nothing_changes_until_recovery(void)
{
    int64_t version = fleet_cluster()->version;
    int32_t epoch = story_state()->leader_epoch;
    node_start(coordinator);
    node_kill(fleet_broker(3));
    node_start(fleet_broker(3));
    world_run(10 * SECOND_MS);
    CHECK_CONTAINS(world_notices(),
                   "nothing will be changed until the coordinator is started with --recover");
    CHECK(!fleet_broker(3)->ready && !fleet_broker(3)->failed);
    CHECK(store_next(fleet_broker(3)->broker->store, &(size_t){0}) != NULL);
    EACH_BROKER (node)
        CHECK_EQUAL(node->broker->cluster.version, version);
    CHECK_TEXT(slice_text(ask_values(1)), "a");

    story_stop(coordinator);
    coordinator->options.recover = true;
    node_start(coordinator);
    AWAIT(fleet_is_whole());
    CHECK(story_state()->leader_epoch > epoch);
    ask_write("b");
    story_end("a b");
}

SEEDED_TEST(an_empty_coordinator_changes_nothing_until_recover_rebuilds_it, 3)
{
    story_begin(seed, BROKERS(1, 2, 3), NULL);
    ask_write("a");
    node_wipe(coordinator);
    check_that_nothing_changes_until_recovery();
}

SEEDED_TEST(an_older_coordinator_changes_nothing_until_recover_rebuilds_it, 3)
{
    fleet_begin(seed, (struct fleet_plan){.brokers = 3, .coordinators = 1});
    struct slice backup = copy_state_file();
    ask_create((struct topic_plan){.name = "t", .assigned = BROKERS(1, 2, 3)});
    ask_write("a");
    story_stop(coordinator);
    put_state_file(backup);
    check_that_nothing_changes_until_recovery();
}

TEST(an_empty_coordinator_that_a_new_broker_reaches_first_takes_nothing_from_the_others)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    ask_write("a");
    node_wipe(coordinator);
    EACH_BROKER (node)
        node_block(node, coordinator, true);
    node_start(coordinator);
    story_start(fleet_add_broker()->id);
    fleet_reconnect();
    world_run(10 * SECOND_MS);
    CHECK_CONTAINS(world_notices(), "the data directory belongs to cluster");
    ask_write("b");
    CHECK_TEXT(slice_text(ask_values(1)), "a b");
    fleet_end();
}

TEST(recover_waits_for_every_broker_that_may_know_more)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    ask_write("a");
    node_wipe(coordinator);
    node_kill(fleet_broker(3));
    coordinator->options.recover = true;
    node_start(coordinator);
    world_run(10 * SECOND_MS);
    CHECK_CONTAINS(world_notices(), "recovery waits for broker 3");
    CHECK_EQUAL(fleet_cluster()->recovered_version, 0);
    node_wipe(fleet_broker(3));
    story_end("a");
}

TEST(recover_waits_for_a_broker_that_the_others_remember_as_dead)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    story_kill(3);
    ask_write("a");
    node_wipe(coordinator);
    coordinator->options.recover = true;
    node_start(coordinator);
    world_run(10 * SECOND_MS);
    CHECK_CONTAINS(world_notices(), "recovery waits for broker 3");
    CHECK_EQUAL(fleet_cluster()->recovered_version, 0);
    story_end("a");
}

SEEDED_TEST(a_broker_with_its_own_coordinator_outlives_a_power_loss, 3)
{
    fleet_begin(seed, (struct fleet_plan){.brokers = 1});
    ask_create((struct topic_plan){.name = "t"});
    ask_write("a");
    node_lose_power(fleet_broker(1));
    story_end("a");
}

TEST(a_damaged_store_is_refused_with_the_way_out)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    story_stop(coordinator);
    storage_flip_bit(STATE_FILE, 40, 1);
    node_start(coordinator);
    CHECK_CONTAINS(coordinator->failure.message, "is damaged at byte 0; move it away");
    fleet_end();
}

TEST(a_second_broker_with_an_id_in_use_is_refused)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    int64_t version = fleet_cluster()->version;
    struct node *twin = fleet_add_broker();
    twin->options.id = 2;
    node_start(twin);
    AWAIT(!node_is_up(twin));
    CHECK_CONTAINS(twin->failure.message, "broker 2 is already running at b2:9092");
    CHECK_EQUAL(fleet_cluster()->version, version);
    fleet_end();
}

TEST(a_directory_of_another_cluster_is_refused_and_keeps_its_records)
{
    fleet_begin(1, (struct fleet_plan){.brokers = 1, .coordinators = 1});
    ask_create((struct topic_plan){.name = "t"});
    ask_write("a");
    story_stop(fleet_broker(1));
    story_stop(coordinator);
    struct slice own = copy_state_file();

    node_wipe(coordinator);
    node_start(coordinator);
    story_start(fleet_add_broker()->id);
    node_start(fleet_broker(1));
    AWAIT(!node_is_up(fleet_broker(1)));
    CHECK_CONTAINS(fleet_broker(1)->failure.message, "the data directory belongs to cluster");

    node_wipe(fleet_broker(2));
    node_kill(coordinator);
    put_state_file(own);
    node_start(coordinator);
    story_end("a");
}

SEEDED_TEST(leaders_serve_while_the_coordinator_is_away_and_stay_when_it_returns, 6)
{
    story_begin(seed, BROKERS(1, 2, 3), NULL);
    int64_t version = fleet_cluster()->version;
    if (seed % 3 == 0)
        node_pause(coordinator, true);
    else
        (seed % 3 == 1 ? node_kill : node_lose_power)(coordinator);
    world_run(20 * SECOND_MS);
    ask_write("a");
    node_pause(coordinator, false);
    if (!node_is_up(coordinator))
        node_start(coordinator);
    world_run(10 * SECOND_MS);
    CHECK_EQUAL(fleet_cluster()->version, version);
    story_end("a");
}

SEEDED_TEST(kip_380_a_standby_takes_over_with_no_election_and_the_deposed_one_stays_out, 12)
{
    fleet_begin(seed, (struct fleet_plan){.brokers = 3, .coordinators = 2});
    ask_create((struct topic_plan){.name = "t", .assigned = BROKERS(1, 2, 3)});
    struct node *active = &fleet.coordinators[strstr(world_notices(), "c2: this") != NULL];
    node_pause(active, true);
    world_run(10 * SECOND_MS);
    CHECK_EQUAL(story_state()->leader_epoch, 0);
    story_kill(1);
    ask_write("a");
    int64_t version = fleet_cluster()->version;
    size_t stored_bytes = fleet_store.records.size;
    node_pause(active, false);
    world_run(10 * SECOND_MS);
    CHECK_EQUAL(fleet_cluster()->version, version);
    CHECK_EQUAL(fleet_store.records.size, stored_bytes);
    story_end("a");
}

SEEDED_TEST(a_stopping_broker_finishes_its_writes_and_hands_over_before_it_goes, 3)
{
    story_begin(seed, BROKERS(1, 2, 3), NULL);
    struct pending *write = ask_produce_later(1, (struct offer){.values = "a"});
    AWAIT(story_log(1)->end_offset == 1);
    node_stop(fleet_broker(1));
    AWAIT(story_state()->leader == 2);
    CHECK_EQUAL(cluster_broker_state(fleet_cluster(), 1), BROKER_STOPPING);
    CHECK(node_is_up(fleet_broker(1)));
    CHECK_EQUAL(PRODUCED(write).error_code, KAFKA_NONE);
    AWAIT(!node_is_up(fleet_broker(1)));
    story_end("a");
}

TEST(writes_resume_within_a_second_of_a_kill_and_four_of_a_freeze)
{
    fleet_begin(1, (struct fleet_plan){.brokers = 3, .coordinators = 1});
    ask_create((struct topic_plan){
        .name = "t", .assigned = BROKERS(1, 2, 3), .settings = "min.insync.replicas=1"});
    int64_t began_ms = clock_steady_ms();
    story_kill(1);
    ask_write("a");
    CHECK(clock_steady_ms() - began_ms < SECOND_MS);
    began_ms = clock_steady_ms();
    node_pause(fleet_broker(2), true);
    AWAIT(story_leads(3));
    ask_write("b");
    CHECK(clock_steady_ms() - began_ms < 4 * SECOND_MS);
    story_end("a b");
}

TEST(leadership_returns_to_the_preferred_replica_once_it_has_caught_up)
{
    fleet_begin(1, (struct fleet_plan){.brokers = 3, .coordinators = 1});
    ask_create((struct topic_plan){.name = "t", .assigned = BROKERS(1, 2, 3)});
    story_kill(1);
    ask_write("a");
    node_block(fleet_broker(2), fleet_broker(1), true);
    story_start(1);
    world_run(12 * SECOND_MS);
    CHECK_EQUAL(story_state()->leader, 2);
    fleet_reconnect();
    AWAIT(story_leads(1));
    story_end("a");
}

TEST(a_topic_given_no_replica_count_grows_to_three_as_brokers_join)
{
    fleet_begin(1, (struct fleet_plan){.brokers = 1, .coordinators = 1});
    ask_create((struct topic_plan){.name = "t"});
    ask_create((struct topic_plan){.name = "single", .replicas = 1});
    ask_write("a");
    for (int32_t brokers = 2; brokers <= 4; brokers++) {
        story_start(fleet_add_broker()->id);
        ask_write("b");
        AWAIT(fleet_is_whole());
        CHECK_EQUAL(story_state()->replicas.count, MIN(brokers, 3));
    }
    CHECK_EQUAL(fleet_partition("single", 0)->replicas.count, 1);
    story_end("a b b b");
}

static int16_t move_to(struct broker_set target)
{
    const void *response =
        caller_ask(2, &alter_reassignments_api, requests_move("t", 0, target, &fleet.arena));
    return ONLY_ANSWER(alter_reassignments, response).error_code;
}

SEEDED_TEST(a_move_outlives_its_leader_and_the_coordinator_and_then_drops_the_old_replica, 3)
{
    story_begin(seed, BROKERS(1, 2), NULL);
    ask_write("a");
    node_block(fleet_broker(1), fleet_broker(3), true);
    CHECK_EQUAL(move_to(BROKERS(3, 2)), KAFKA_NONE);
    ask_write("b");
    CHECK_SET(story_state()->replicas, "1,2,3");
    node_lose_power(coordinator);
    node_kill(fleet_broker(1));
    node_start(coordinator);
    AWAIT(story_state()->target.count == 0);
    CHECK_SET(story_state()->replicas, "3,2");
    story_start(1);
    CHECK(store_next(fleet_broker(1)->broker->store, &(size_t){0}) == NULL);
    story_end("a b");
}

TEST(a_cancelled_move_leaves_the_replicas_as_they_were)
{
    story_begin(1, BROKERS(1, 2), NULL);
    ask_write("a");
    node_block(fleet_broker(1), fleet_broker(3), true);
    CHECK_EQUAL(move_to(BROKERS(3)), KAFKA_NONE);
    CHECK_EQUAL(move_to((struct broker_set){0}), KAFKA_NONE);
    CHECK_SET(story_state()->replicas, "1,2");
    CHECK_EQUAL(move_to((struct broker_set){0}), KAFKA_NO_REASSIGNMENT_IN_PROGRESS);
    AWAIT(node_replica(fleet_broker(3), "t", 0) == NULL);
    story_end("a");
}

TEST(a_move_neither_ends_nor_is_cancelled_while_that_would_leave_one_copy)
{
    story_begin(1, BROKERS(1, 3), "min.insync.replicas=2");
    story_kill(3);
    CHECK_EQUAL(move_to(BROKERS(2, 3)), KAFKA_NONE);
    ask_write("a");
    CHECK_SET(story_state()->in_sync, "1,2");
    CHECK_EQUAL(move_to((struct broker_set){0}), KAFKA_INVALID_REPLICA_ASSIGNMENT);
    story_start(3);
    AWAIT(story_state()->target.count == 0);
    story_end("a");
}

TEST(a_move_that_waits_only_for_a_leader_ends_with_its_election)
{
    story_begin(1, BROKERS(1), NULL);
    story_kill(1);
    CHECK_EQUAL(move_to(BROKERS(1)), KAFKA_NONE);
    story_end("");
}

static bool names_leaders(int32_t broker)
{
    struct metadata_request request = {.topics.count = WIRE_NULL_ARRAY};
    return caller_await(caller_start(NULL, broker, &metadata_api, &request)) != NULL;
}

SEEDED_TEST(a_broker_that_is_cut_off_names_no_leaders_but_in_an_outage_all_do, 5)
{
    story_begin(seed, BROKERS(1, 2, 3), NULL);
    node_block(fleet_broker(1), fleet.coordinators, true);
    AWAIT(story_leads(2));
    world_run(3 * SECOND_MS);
    CHECK(!names_leaders(1) && names_leaders(2));
    node_block(fleet_broker(1), fleet.coordinators, false);
    AWAIT(fleet_is_whole());
    CHECK(names_leaders(1));

    world_run(SECOND_MS);
    node_kill(fleet.coordinators);
    world_run(20 * SECOND_MS);
    EACH_BROKER (node)
        CHECK(names_leaders(node->id));
    story_end("");
}
