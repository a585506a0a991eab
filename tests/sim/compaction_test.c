/* Compaction among replicas, each of which cleans its own log: a deleted key never comes back. */
#include "record/record.h"
#include "sim/requests.h"

#define SETTLE_MS (10 * SECOND_MS)
#define CHECK_KEYS(broker, text) CHECK_TEXT(slice_text(keys_on(broker)), text)

static void begin(uint64_t seed, struct broker_set replicas)
{
    fleet_begin(seed, (struct fleet_plan){.brokers = 4, .coordinators = 1});
    ask_create((struct topic_plan){.name = "t",
                                   .assigned = replicas,
                                   .settings = "cleanup.policy=compact max.compaction.lag.ms=100 "
                                               "delete.retention.ms=100 min.insync.replicas=1"});
}

static void take_keys(void *owner, const struct batch *batch)
{
    struct buffer *text = owner;
    struct record_reader reader = {0};
    struct error error;
    CHECK_OK(record_reader_open(&reader, batch, &error));
    for (struct record record; record_next(&reader, &record);)
        buffer_printf(text, "%s%s%.*s", text->size > 0 ? " " : "", record.value.data ? "" : "-",
                      SLICE_PRINT(record.key));
    record_reader_free(&reader);
}

/* With - before a tombstone's. */
static const char *keys_on(int32_t broker)
{
    struct buffer text = {0};
    CHECK_EQUAL(ask_batches(broker, "t", 0, take_keys, &text), KAFKA_NONE);
    return buffer_text(&text);
}

static void move(struct broker_set target)
{
    const void *response =
        caller_ask(2, &alter_reassignments_api, requests_move("t", 0, target, &fleet.arena));
    CHECK_EQUAL(ONLY_ANSWER(alter_reassignments, response).error_code, KAFKA_NONE);
}

SEEDED_TEST(a_tombstone_waits_for_an_absent_replica_through_a_change_of_leader, 4)
{
    begin(seed, BROKERS(1, 2, 3));
    ask_write("a=1 b=1");
    node_lose_power(fleet_broker(3));
    ask_write("a= b=2");
    world_run(SETTLE_MS);
    CHECK_KEYS(1, "-a b");
    node_lose_power(fleet_broker(1));
    AWAIT(fleet_partition("t", 0)->leader == 2);
    node_start(fleet_broker(1));
    world_run(SETTLE_MS);
    CHECK_KEYS(1, "-a b");
    CHECK_KEYS(2, "-a b");

    node_start(fleet_broker(3));
    AWAIT(fleet_is_whole());
    world_run(SETTLE_MS);
    for (int32_t broker = 1; broker <= 3; broker++)
        CHECK_KEYS(broker, "b");
    CHECK(strstr(world_notices(), "afresh") == NULL);
    fleet_end();
}

SEEDED_TEST(a_replica_that_was_unassigned_while_a_tombstone_went_is_copied_afresh, 4)
{
    begin(seed, BROKERS(1, 2, 3));
    ask_write("a=1 b=1");
    node_kill(fleet_broker(3));
    move(BROKERS(1, 2));
    ask_write("a= c=1");
    world_run(SETTLE_MS);
    CHECK_KEYS(1, "b c");

    move(BROKERS(1, 2, 3));
    node_start(fleet_broker(3));
    AWAIT(fleet_is_whole());
    world_run(SETTLE_MS);
    CHECK_KEYS(3, "b c");
    CHECK_CONTAINS(world_notices(), "afresh");
    fleet_end();
}

SEEDED_TEST(a_new_replica_copies_a_cleaned_log_across_its_gaps_and_can_lead, 4)
{
    begin(seed, BROKERS(1, 2));
    static const char *const writes[] = {"a=1 b=1", "c=1", "a=2", "c=2", "b=", "d="};
    for (size_t i = 0; i < COUNT_OF(writes); i++)
        ask_write(writes[i]);
    world_run(SETTLE_MS);
    move(BROKERS(4));
    AWAIT(fleet_partition("t", 0)->leader == 4 && fleet_is_whole());
    ask_write("e=1");
    CHECK_KEYS(4, "a c e");
    CHECK_EQUAL(node_replica(fleet_broker(4), "t", 0)->log->end_offset, 8);
    CHECK(strstr(world_notices(), "afresh") == NULL);
    fleet_end();
}
