/* A producer's retries are stored once and in order, whichever replica gets them. */
#include "sim/story.h"

#define PRODUCER 7

static struct offer batch_at(int32_t sequence, const char *values)
{
    return (struct offer){.values = values, .producer_id = PRODUCER, .sequence = sequence};
}

static struct produce_response_partition send_to(int32_t broker, int32_t sequence,
                                                 const char *values)
{
    AWAIT(story_leads(broker));
    return ask_produce(broker, batch_at(sequence, values));
}

static struct produce_response_partition send_on(struct caller *caller, struct offer offer)
{
    return PRODUCED(caller_start(caller, 1, &produce_api, requests_produce(offer, &fleet.arena)));
}

static void trim_below(int32_t broker, int64_t offset)
{
    const void *response =
        caller_ask(broker, &delete_records_api, requests_trim("t", 0, offset, &fleet.arena));
    CHECK_EQUAL(ONLY_ANSWER(delete_records, response).error_code, KAFKA_NONE);
}

static void elect_first_replica(void)
{
    AWAIT(fleet_is_whole());
    caller_ask(1, &elect_leaders_api,
               &(struct elect_leaders_request){.topics.count = WIRE_NULL_ARRAY});
    AWAIT(story_leads(story_state()->replicas.ids[0]));
}

TEST(a_new_leader_knows_each_of_the_last_five_batches_and_refuses_a_gap)
{
    static const char *const values[] = {"a", "b", "c", "d", "e", "f"};
    story_begin(1, BROKERS(1, 2, 3), NULL);
    for (int32_t i = 0; i < 6; i++)
        CHECK_EQUAL(send_to(1, i, values[i]).base_offset, i);
    story_kill(1);
    for (int32_t i = 1; i < 6; i++)
        CHECK_EQUAL(send_to(2, i, values[i]).base_offset, i);
    CHECK_EQUAL(send_to(2, 0, "a").error_code, KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    CHECK_EQUAL(send_to(2, 7, "h").error_code, KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    story_end("a b c d e f");
}

TEST(a_new_producer_epoch_starts_at_sequence_zero_and_fences_the_old)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    send_to(1, 0, "a");
    struct offer newer = {
        .values = "b", .producer_id = PRODUCER, .producer_epoch = 1, .sequence = 1};
    CHECK_EQUAL(ask_produce(1, newer).error_code, KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    newer.sequence = 0;
    CHECK_EQUAL(ask_produce(1, newer).base_offset, 1);
    CHECK_EQUAL(send_to(1, 1, "c").error_code, KAFKA_INVALID_PRODUCER_EPOCH);
    story_end("a b");
}

TEST(sequences_wrap_to_zero)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    CHECK_EQUAL(send_to(1, INT32_MAX - 1, "a b c").base_offset, 0);
    CHECK_EQUAL(send_to(1, 1, "d").base_offset, 3);
    story_end("a b c d");
}

static void take_new_ids(struct table *seen)
{
    AWAIT(fleet_is_whole());
    EACH_BROKER (node) {
        struct init_producer_id_response *response = caller_ask(
            node->id, &init_producer_id_api, WIRE_NEW(&fleet.arena, init_producer_id_request));
        CHECK(response->producer_id >= 0 && !table_get(seen, SLICE_OF(response->producer_id)));
        table_put(seen, SLICE_OF(response->producer_id), response);
    }
}

TEST(no_producer_id_is_given_twice_whatever_restarts_or_is_lost)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    struct table seen = {0};
    take_new_ids(&seen);
    for (int wiped = 0; wiped < 2; wiped++) {
        (wiped ? node_wipe : node_lose_power)(fleet.coordinators);
        fleet.coordinators[0].options.recover = wiped;
        node_start(fleet.coordinators);
        EACH_BROKER (node) {
            node_lose_power(node);
            node_start(node);
        }
        take_new_ids(&seen);
    }
    fleet_end();
}

TEST(kip_360_a_producer_is_remembered_after_its_records_and_forgotten_in_time)
{
    fleet_begin(1, (struct fleet_plan){1, 1, "producer.id.expiration.ms=60000"});
    ask_create((struct topic_plan){.name = "t", .settings = "retention.ms=1000"});
    send_to(1, 0, "a");
    AWAIT(story_log(1)->start_offset == 1);
    CHECK_EQUAL(send_to(1, 0, "a").base_offset, 0);
    CHECK_EQUAL(send_to(1, 5, "b").error_code, KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    world_run(3 * MINUTE_MS);
    CHECK_EQUAL(send_to(1, 5, "b").base_offset, 1);
    fleet_end();
}

SEEDED_TEST(kip_360_a_producer_whose_records_are_deleted_goes_on_after_two_crashes, 5)
{
    story_begin(seed, BROKERS(1), NULL);
    send_to(1, 0, "a");
    story_stop(fleet_broker(1));
    story_start(1);
    send_to(1, 1, "b");
    trim_below(1, 2);
    for (int i = 0; i < 2; i++) {
        node_lose_power(fleet_broker(1));
        story_start(1);
    }
    CHECK_EQUAL(send_to(1, 2, "c").base_offset, 2);
    story_end("c");
}

TEST(kip_360_a_second_batch_cannot_pass_a_first_that_was_refused)
{
    story_begin(1, BROKERS(2, 1), NULL);
    struct caller *caller = ARENA_NEW(&fleet.arena, struct caller);
    CHECK_EQUAL(send_on(caller, batch_at(0, "a")).error_code, KAFKA_NOT_LEADER_OR_FOLLOWER);
    story_kill(2);
    AWAIT(story_leads(1));
    CHECK_EQUAL(send_on(caller, batch_at(1, "b")).error_code, KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    CHECK_EQUAL(send_on(caller, batch_at(0, "a")).base_offset, 0);
    CHECK_EQUAL(send_on(caller, batch_at(1, "b")).base_offset, 1);
    story_end("a b");
}

/* Broker 1 takes the batch, is deposed, cuts it off and leads again. */
static void have_cut_off(struct caller *caller, struct offer offer)
{
    story_mute(1);
    struct pending *write =
        caller_start(caller, 1, &produce_api, requests_produce(offer, &fleet.arena));
    node_block(fleet_broker(1), fleet.coordinators, true);
    AWAIT(story_leads(2));
    ask_write("other");
    fleet_reconnect();
    CHECK_EQUAL(PRODUCED(write).error_code, KAFKA_NOT_LEADER_OR_FOLLOWER);
    elect_first_replica();
}

TEST(kip_360_a_second_batch_cannot_pass_a_first_that_was_cut_off)
{
    story_begin(1, BROKERS(1, 2, 3), NULL);
    struct caller *caller = ARENA_NEW(&fleet.arena, struct caller);
    have_cut_off(caller, batch_at(0, "a"));
    CHECK_EQUAL(send_on(caller, batch_at(1, "b")).error_code, KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    CHECK_EQUAL(send_on(caller, batch_at(0, "a")).base_offset, 1);
    story_end("other a");
}

SEEDED_TEST(producer_state_is_rewound_with_a_cut_so_that_the_retry_is_stored, 3)
{
    story_begin(seed, BROKERS(1, 2, 3), NULL);
    send_to(1, 0, "a");
    have_cut_off(NULL, batch_at(1, "b"));
    CHECK_EQUAL(send_to(1, 0, "a").base_offset, 0);
    CHECK_EQUAL(send_to(1, 1, "b").base_offset, 2);
    story_end("a other b");
}
