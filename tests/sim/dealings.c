#include "sim/dealings.h"

#include "broker/host.h"
#include "record/marker.h"
#include "sim/chaos.h"

void dealings_open(enum kafka_coordinator_kind kind)
{
    struct slice key = slice_text("g");
    struct find_coordinator_request request = {.key_type = (int8_t)kind, .keys = {&key, 1, 0}};
    CHECK_EQUAL(asks_code(&find_coordinator_api, caller_ask(1, &find_coordinator_api, &request)),
                KAFKA_NONE);
    AWAIT(fleet_is_whole());
}

void dealings_place(const char *topic, struct broker_set replicas)
{
    caller_ask(1, &alter_reassignments_api, requests_move(topic, 0, replicas, &fleet.arena));
    AWAIT(fleet_is_whole());
    caller_ask(1, &elect_leaders_api,
               &(struct elect_leaders_request){.topics.count = WIRE_NULL_ARRAY});
    AWAIT(fleet_is_whole() && fleet_partition(topic, 0)->leader == replicas.ids[0]);
}

static void compact_eagerly(const char *topic)
{
    struct incremental_alter_configs_request_config configs[] = {
        {slice_text("segment.bytes"), KAFKA_CONFIG_SET, slice_text("2000")},
        {slice_text("delete.retention.ms"), KAFKA_CONFIG_SET, slice_text("500")},
    };
    struct incremental_alter_configs_request_resource resource = {
        KAFKA_RESOURCE_TOPIC, slice_text(topic), {configs, COUNT_OF(configs), 0}};
    const struct wire_api *api = &incremental_alter_configs_api;
    struct incremental_alter_configs_request request = {.resources = {&resource, 1, 0}};
    CHECK_EQUAL(asks_code(api, caller_ask(1, api, &request)), KAFKA_NONE);
}

void dealings_begin_at_random(uint64_t seed, int32_t partitions)
{
    struct dice dice = {seed};
    int brokers = (int)(dice_one_in(&dice, 6) ? 1 : dice_between(&dice, 3, 4));
    fleet_begin(seed, (struct fleet_plan){
                          .brokers = brokers,
                          .coordinators = (int)dice_between(&dice, 1, 2),
                          .settings = DEALINGS_SETTINGS " replica.lag.time.max.ms=1500 "
                                                        "broker.session.timeout.ms=2000 "
                                                        "leader.imbalance.check.interval.seconds=2",
                      });
    ask_create((struct topic_plan){.name = "t", .partitions = partitions});
    dealings_open(KAFKA_COORDINATOR_GROUP);
    dealings_open(KAFKA_COORDINATOR_TRANSACTION);
    compact_eagerly(OFFSETS);
    compact_eagerly(TRANSACTIONS);
    chaos_begin((struct chaos_plan){
        .loss = brokers > 1 ? (enum chaos_loss)dice_below(&dice, LOSS_KINDS) : LOSE_NOTHING});
}

static bool is_served(const char *topic)
{
    int32_t leader = fleet_partition(topic, 0)->leader;
    const struct partition *replica =
        leader == NO_BROKER ? NULL : node_replica(fleet_broker(leader), topic, 0);
    return replica && replica->leads && (!replica->host || replica->host->state == HOST_SERVING);
}

void *dealings_ask(const char *topic, const struct wire_api *api, const void *request)
{
    AWAIT(is_served(topic));
    return caller_ask(fleet_partition(topic, 0)->leader, api, request);
}

int64_t dealings_position(int32_t index, bool require_stable)
{
    const struct offset_fetch_response *response =
        dealings_ask(OFFSETS, &offset_fetch_api, asks_positions(require_stable, &fleet.arena));
    return asks_position_in(response->groups.items, index);
}

/* As Kafka's consumer has it: from a listed first offset up to that producer's next abort marker.
 */
static bool is_aborted(const struct fetch_response_partition *answer, const struct batch *batch)
{
    int64_t since = -1;
    struct slice rest = answer->records.bytes;
    struct marker marker;
    for (struct batch each; batch_next(&rest, &each) && each.base_offset < batch->base_offset;)
        if (each.producer_id == batch->producer_id && marker_parse(&each, &marker) &&
            !marker.committed)
            since = each.base_offset;
    ARRAY_EACH (span, answer->aborted_transactions)
        if (span->producer_id == batch->producer_id && span->first_offset > since &&
            span->first_offset <= batch->base_offset)
            return true;
    return false;
}

int64_t dealings_read(const struct fetch_response_partition *answer, int64_t offset,
                      void (*take)(void *owner, struct slice value), void *owner)
{
    struct record_reader reader = {0};
    struct slice rest = answer->records.bytes;
    struct error error;
    for (struct batch batch; batch_next(&rest, &batch); offset = batch_end_offset(&batch)) {
        if (batch.attributes & BATCH_CONTROL || is_aborted(answer, &batch))
            continue;
        CHECK_OK(record_reader_open(&reader, &batch, &error));
        for (struct record record; record_next(&reader, &record);)
            take(owner, record.value);
    }
    record_reader_free(&reader);
    return offset;
}

static void act(void *owner)
{
    ((struct dealer *)owner)->act(owner);
}

void dealer_start(struct dealer *dealer)
{
    timer_start(&dealer->timer, fleet.loop, 1 + dice_skewed(world_dice(), 150), act, dealer);
}

static void on_answer(void *owner, const void *response)
{
    struct dealer *dealer = owner;
    dealer->hear(dealer, response, asks_code(dealer->api, response));
    dealer_start(dealer);
}

void dealer_send(struct dealer *dealer, const char *topic, int32_t index,
                 const struct wire_api *api, const void *request)
{
    int32_t broker = fleet_rumoured_leader(topic, index);
    if (broker == NO_BROKER) {
        dealer_start(dealer);
        return;
    }
    /* Now and then it gives up early, and its request arrives after those that it sends next. */
    dealer->caller.timeout_ms = dice_one_in(world_dice(), 20)
                                    ? dice_between(world_dice(), 1, 20)
                                    : dice_between(world_dice(), 500, 8000);
    dealer->api = api;
    caller_send(&dealer->caller, broker, api, request, on_answer, dealer);
}
