/* The request by which a mirror appends at given offsets. */
#include "record/builder.h"
#include "sim/requests.h"

static struct builder builder;

static void begin(uint64_t seed, const char *settings)
{
    fleet_begin(seed, (struct fleet_plan){.brokers = 3, .coordinators = 1});
    ask_create(
        (struct topic_plan){.name = "t", .assigned = BROKERS(1, 2, 3), .settings = settings});
    builder = (struct builder){0};
}

/* Starts a batch with a record for each letter, and a gap for each dot. */
static void build(int64_t base_offset, const char *letters)
{
    builder_reset(&builder);
    builder.batch.base_offset = base_offset;
    for (int32_t i = 0; letters[i]; i++)
        if (letters[i] != '.')
            builder_add_at(&builder, &(struct record){.value = slice_make(letters + i, 1)}, i);
}

static int offer_bytes(int64_t from_offset, int64_t start_offset, struct slice batches)
{
    struct mirror_request_partition part = {.topic_id =
                                                cluster_topic(fleet_cluster(), slice_text("t"))->id,
                                            .from_offset = from_offset,
                                            .start_offset = start_offset,
                                            .records.bytes = batches};
    struct mirror_request request = {.timeout_ms = 20000, .partitions = {&part, 1, 0}};
    const struct mirror_response *response =
        caller_ask(fleet_partition("t", 0)->leader, &mirror_api, &request);
    return response->error_codes.items[0];
}

static int offer(int64_t from_offset, int64_t base_offset, const char *letters)
{
    build(base_offset, letters);
    return offer_bytes(from_offset, 0, builder_finish(&builder));
}

SEEDED_TEST(what_is_acknowledged_keeps_its_offsets_when_every_broker_loses_power, 6)
{
    begin(seed, "mirror.enable=true");
    CHECK_EQUAL(offer(0, 100, "a.b"), KAFKA_NONE);
    CHECK_EQUAL(offer(103, 200, "c"), KAFKA_NONE);
    CHECK_EQUAL(offer_bytes(201, 100, SLICE_NULL), KAFKA_NONE);
    EACH_BROKER (node)
        node_lose_power(node);
    node_start(fleet_broker(2));
    node_start(fleet_broker(3));
    AWAIT(fleet_partition("t", 0)->leader > 1);
    node_start(fleet_broker(1));
    AWAIT(fleet_is_whole());
    CHECK_EQUAL(offer(201, 300, "d"), KAFKA_NONE);
    world_run(SECOND_MS);
    EACH_BROKER (node) {
        CHECK_TEXT(slice_text(ask_values(node->id)), "a b c d");
        CHECK_EQUAL(node_replica(node, "t", 0)->log->end_offset, 301);
    }
    fleet_end();
}

TEST(a_repeat_is_passed_over_and_what_does_not_follow_on_is_refused)
{
    begin(1, "mirror.enable=true");
    CHECK_EQUAL(offer(0, 0, "ab"), KAFKA_NONE);
    CHECK_EQUAL(offer(0, 0, "ab"), KAFKA_NONE);
    CHECK_EQUAL(offer(0, 1, "bc"), KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    CHECK_EQUAL(offer(3, 3, "d"), KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    CHECK_TEXT(slice_text(ask_values(1)), "a b");
    fleet_end();
}

TEST(batches_that_no_mirror_would_send_are_refused)
{
    begin(1, "mirror.enable=true");
    build(0, "ab");
    builder.batch.producer_id = 7;
    CHECK_EQUAL(offer_bytes(0, 0, builder_finish(&builder)), KAFKA_INVALID_RECORD);
    build(0, "ab");
    builder.batch.attributes = BATCH_CONTROL;
    CHECK_EQUAL(offer_bytes(0, 0, builder_finish(&builder)), KAFKA_INVALID_RECORD);
    build(0, "ab");
    builder.batch.last_offset_delta = 0;
    CHECK_EQUAL(offer_bytes(0, 0, builder_finish(&builder)), KAFKA_INVALID_RECORD);
    CHECK_EQUAL(offer(0, -1, "a"), KAFKA_INVALID_RECORD);
    build(0, "ab");
    struct slice bytes = builder_finish(&builder);
    CHECK_EQUAL(offer_bytes(0, 0, slice_make(bytes.data, bytes.size - 1)), KAFKA_CORRUPT_MESSAGE);
    builder.bytes.data[bytes.size - 2] ^= 1;
    CHECK_EQUAL(offer_bytes(0, 0, bytes), KAFKA_CORRUPT_MESSAGE);
    CHECK_EQUAL(node_replica(fleet_broker(1), "t", 0)->log->end_offset, 0);
    fleet_end();
}

TEST(a_topic_that_is_no_mirror_takes_nothing_and_loses_nothing)
{
    begin(1, NULL);
    ask_write("a");
    CHECK_EQUAL(offer(1, 5, "b"), KAFKA_POLICY_VIOLATION);
    CHECK_EQUAL(offer_bytes(0, 1, SLICE_NULL), KAFKA_POLICY_VIOLATION);
    CHECK_TEXT(slice_text(ask_values(1)), "a");
    fleet_end();
}
