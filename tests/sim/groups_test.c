/* The group coordinator within a broker: its topic, its loading and its waiting. */
#include "broker/host.h"
#include "sim/dealings.h"
#include "sim/story.h"

#define ARENA (&fleet.arena)

static const struct joiner nobody;

static void begin(int brokers)
{
    fleet_begin(1, (struct fleet_plan){brokers, 1,
                                       DEALINGS_SETTINGS " auto.leader.rebalance.enable=false"});
    ask_create((struct topic_plan){.name = "t"});
    dealings_open(KAFKA_COORDINATOR_GROUP);
    if (brokers == 3)
        dealings_place(OFFSETS, BROKERS(1, 2, 3));
}

static struct pending *start_commit(int32_t broker, int64_t offset)
{
    return caller_start(NULL, broker, &offset_commit_api, asks_commit(&nobody, 0, offset, ARENA));
}

static int code_of(struct pending *pending)
{
    return asks_code(pending->api, caller_await(pending));
}

static const struct log *offsets_log(int32_t broker)
{
    return node_replica(fleet_broker(broker), OFFSETS, 0)->log;
}

SEEDED_TEST(the_very_first_client_of_a_cluster_is_never_told_to_try_again, 10)
{
    fleet_begin(seed, (struct fleet_plan){3, 1, NULL});
    struct caller caller = {.version = 1};
    const struct find_coordinator_response *found =
        caller_await(caller_start(&caller, 2, &find_coordinator_api,
                                  &(struct find_coordinator_request){.key = slice_text("g")}));
    CHECK_EQUAL(found->error_code, KAFKA_NONE);
    caller.version = 3;
    CHECK_EQUAL(
        code_of(caller_start(&caller, found->node_id, &join_group_api, asks_join(&nobody, ARENA))),
        KAFKA_NONE);
    CHECK_EQUAL(fleet_partition(OFFSETS, 3)->replicas.count, 3);
    caller_hang_up(&caller);
    fleet_end();
}

TEST(a_client_that_has_not_asked_for_the_coordinator_of_a_new_cluster_is_soon_told_to)
{
    fleet_begin(1, (struct fleet_plan){1, 0, NULL});
    ask_create((struct topic_plan){.name = "t"});
    int64_t began_ms = clock_steady_ms();
    CHECK_EQUAL(code_of(start_commit(1, 1)), KAFKA_NOT_COORDINATOR);
    CHECK(clock_steady_ms() - began_ms < SECOND_MS);
    fleet_end();
}

TEST(a_commit_that_a_cut_off_coordinator_took_is_neither_acknowledged_nor_shown)
{
    begin(3);
    CHECK_EQUAL(code_of(start_commit(1, 1)), KAFKA_NONE);
    CHECK_EQUAL(code_of(start_commit(2, 9)), KAFKA_NOT_COORDINATOR);
    story_mute(1);
    node_block(fleet_broker(1), &fleet.coordinators[0], true);
    struct pending *lost = start_commit(1, 2);
    AWAIT(offsets_log(1)->end_offset == 2);
    struct pending *fetch = caller_start(NULL, 1, &offset_fetch_api, asks_positions(false, ARENA));
    CHECK(kafka_error_retriable(code_of(lost)) && kafka_error_retriable(code_of(fetch)));
    AWAIT(fleet_partition(OFFSETS, 0)->leader == 2);
    CHECK_EQUAL(dealings_position(0, false), 1);
    fleet_reconnect();
    fleet_end();
}

TEST(a_new_coordinator_says_nothing_until_it_knows_what_is_committed)
{
    begin(3);
    CHECK_EQUAL(code_of(start_commit(1, 1)), KAFKA_NONE);
    node_block(fleet_broker(3), fleet_broker(1), true);
    node_block(fleet_broker(3), fleet_broker(2), true);
    start_commit(1, 2);
    AWAIT(offsets_log(2)->end_offset == 2);
    story_kill(1);
    AWAIT(node_replica(fleet_broker(2), OFFSETS, 0)->leads);
    CHECK_EQUAL(code_of(caller_start(NULL, 2, &offset_fetch_api, asks_positions(false, ARENA))),
                KAFKA_COORDINATOR_LOAD_IN_PROGRESS);
    fleet_reconnect();
    CHECK_EQUAL(dealings_position(0, false), 2);
    fleet_end();
}

TEST(a_commit_that_the_disk_refuses_is_forgotten)
{
    begin(1);
    CHECK_EQUAL(code_of(start_commit(1, 1)), KAFKA_NONE);
    world_run(SECOND_MS);
    storage_faults(fleet_broker(1)->machine)->write_fails_in = 1;
    CHECK_EQUAL(code_of(start_commit(1, 2)), KAFKA_COORDINATOR_NOT_AVAILABLE);
    CHECK_EQUAL(dealings_position(0, false), 1);
    CHECK_EQUAL(code_of(start_commit(1, 3)), KAFKA_NONE);
    fleet_end();
}

TEST(with_too_few_replicas_positions_can_be_read_but_not_changed)
{
    begin(3);
    CHECK_EQUAL(code_of(start_commit(1, 1)), KAFKA_NONE);
    story_kill(2);
    story_kill(3);
    AWAIT(!leader_has_enough_in_sync(&node_replica(fleet_broker(1), OFFSETS, 0)->leader));
    CHECK_EQUAL(code_of(start_commit(1, 2)), KAFKA_COORDINATOR_NOT_AVAILABLE);
    CHECK_EQUAL(dealings_position(0, false), 1);
    fleet_end();
}

TEST(a_coordinator_does_not_serve_from_a_log_with_damage_in_it)
{
    begin(1);
    CHECK_EQUAL(code_of(start_commit(1, 1)), KAFKA_NONE);
    CHECK_EQUAL(code_of(start_commit(1, 2)), KAFKA_NONE);
    int64_t size = offsets_log(1)->size_bytes;
    story_stop(fleet_broker(1));
    storage_flip_bit(path_format("%s/%s-0/%020d.log", fleet_broker(1)->directory, OFFSETS, 0).text,
                     size - 5, 0);
    story_start(1);
    CHECK(kafka_error_retriable(
        code_of(caller_start(NULL, 1, &offset_fetch_api, asks_positions(false, ARENA)))));
    CHECK_CONTAINS(world_notices(), "its coordinator is out of service");
    fleet_end();
}

TEST(a_request_that_names_too_many_groups_ends_its_connection)
{
    begin(1);
    struct describe_groups_request request = {0};
    for (int i = 0; i <= 100000; i++)
        WIRE_PUSH_VALUE(ARENA, request.groups, slice_text("g"));
    CHECK(caller_await(caller_start(NULL, 1, &describe_groups_api, &request)) == NULL);
    CHECK_CONTAINS(world_notices(), "the limit is 100000");
    fleet_end();
}

/* How long a heartbeat from that software takes, with a commit behind it or not. */
static int64_t heartbeat_ms(const char *software, bool followed)
{
    struct joiner member = {.instance = "only"};
    struct caller caller = {0};
    caller_start(&caller, 1, &api_versions_api,
                 &(struct api_versions_request){slice_text(software), slice_text("1")});
    asks_joined(&member,
                caller_await(caller_start(&caller, 1, &join_group_api, asks_join(&member, ARENA))));
    caller_await(caller_start(&caller, 1, &sync_group_api, asks_sync(&member, ARENA)));
    int64_t began_ms = clock_steady_ms();
    struct pending *beat = caller_start(&caller, 1, &heartbeat_api, asks_heartbeat(&member, ARENA));
    if (followed)
        caller_start(&caller, 1, &heartbeat_api, asks_heartbeat(&member, ARENA));
    CHECK_EQUAL(code_of(beat), KAFKA_NONE);
    int64_t took_ms = clock_steady_ms() - began_ms;
    AWAIT(caller.calls.count == 0);
    caller_hang_up(&caller);
    return took_ms;
}

TEST(a_heartbeat_is_held_only_for_clients_that_can_bear_it_and_never_before_another_request)
{
    begin(1);
    CHECK(heartbeat_ms("librdkafka", false) > 2 * SECOND_MS);
    CHECK(heartbeat_ms("apache-kafka-java", false) > 2 * SECOND_MS);
    CHECK(heartbeat_ms("apache-kafka-java", true) < SECOND_MS);
    CHECK(heartbeat_ms("kafkajs", false) < SECOND_MS);
    fleet_end();
}

static void count_answer(void *count, const void *response)
{
    CHECK_EQUAL(asks_code(&offset_commit_api, response), KAFKA_NONE);
    ++*(int64_t *)count;
}

TEST(a_million_commits_leave_the_topic_small_and_a_restart_little_to_read)
{
    enum { PARTITIONS = 20, REQUESTS = 1000000 / PARTITIONS, IN_FLIGHT = 100 };
    fleet_begin(1, (struct fleet_plan){1, 0, DEALINGS_SETTINGS});
    ask_create((struct topic_plan){.name = "t", .partitions = PARTITIONS});
    dealings_open(KAFKA_COORDINATOR_GROUP);
    struct offset_commit_request *request = asks_commit(&nobody, 0, 0, ARENA);
    for (int32_t i = 1; i < PARTITIONS; i++)
        WIRE_PUSH(ARENA, offset_commit_request_partition, request->topics.items->partitions)
            ->index = i;
    struct caller caller = {0};
    int64_t answered = 0;
    for (int64_t sent = 1; sent <= REQUESTS; sent++) {
        ARRAY_EACH (partition, request->topics.items->partitions)
            partition->offset = sent;
        caller_send(&caller, 1, &offset_commit_api, request, count_answer, &answered);
        if (sent % IN_FLIGHT == 0)
            AWAIT(caller.calls.count == 0);
    }
    caller_hang_up(&caller);
    CHECK_EQUAL(answered, REQUESTS);
    CHECK_EQUAL(offsets_log(1)->end_offset, 1000000);
    AWAIT(offsets_log(1)->size_bytes < 2 * MIB);

    story_stop(fleet_broker(1));
    storage_counts(fleet_broker(1)->machine)->read_bytes = 0;
    story_start(1);
    CHECK_EQUAL(dealings_position(PARTITIONS - 1, false), REQUESTS);
    /* The commits took over 50 MB. All but the topic's share of this is the journal. */
    CHECK(storage_counts(fleet_broker(1)->machine)->read_bytes < 18 * MIB);
    fleet_end();
}
