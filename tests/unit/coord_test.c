/* The coordinator's state machine, fed by hand. A copy of the cluster follows each of its changes
 * through the stored form, as a broker's does, and must always equal it. */
#include "coord/coord.h"
#include "unit/dice.h"
#include "unit/test.h"

#include <stdio.h>

#define BROKERS_MAX 12

static struct coord coord;
static struct cluster copy;
static struct arena arena;
static struct buffer stored;
static uint8_t runs;

static struct slice encode(const struct cluster *cluster)
{
    struct buffer bytes = {0};
    struct cluster_change snapshot = cluster_snapshot(cluster, &arena);
    stored_encode(&messages_stored_change, &snapshot, &bytes);
    struct slice kept = arena_copy(&arena, buffer_slice(&bytes));
    buffer_free(&bytes);
    return kept;
}

static void load(struct cluster *cluster, struct slice records)
{
    struct error error;
    CHECK_OK(cluster_load(cluster, records, &error));
}

static void finish_event(void)
{
    const struct cluster_change *change = coord_take_change(&coord);
    size_t start = stored.size;
    if (change)
        stored_encode(&messages_stored_change, change, &stored);
    load(&copy, slice_after(buffer_slice(&stored), start));
    CHECK_BYTES(encode(&copy), encode(&coord.cluster));
    coord_advance(&coord, coord.now_ms);
}

/* As a new process, with the directory that it had. */
static struct register_request application(int32_t id, const char *rack)
{
    const struct cluster_broker *old = cluster_broker(&coord.cluster, id);
    return (struct register_request){.known_version = coord.cluster.version,
                                     .known_run = coord.run_id,
                                     .broker = {.id = id,
                                                .epoch = old ? old->epoch : -1,
                                                .directory_id = {{(uint8_t)id}},
                                                .process_id = {{++runs}},
                                                .host = slice_text("host"),
                                                .port = id,
                                                .rack = slice_text(rack)}};
}

static int16_t apply(struct register_request request)
{
    struct register_response response = {0};
    coord_register(&coord, &request, &response, &arena);
    finish_event();
    return response.error_code;
}

static void enrol(int32_t id, const char *rack)
{
    CHECK_EQUAL(apply(application(id, rack)), KAFKA_NONE);
}

static void *call(int32_t broker, const struct wire_api *api, const void *request)
{
    void *response = wire_allocate(api->response(), 1, &arena);
    coord_route(api->key)->handle(&coord, &(struct coord_call){.broker = broker,
                                                               .version = api->max_version,
                                                               .request = request,
                                                               .response = response,
                                                               .arena = &arena});
    finish_event();
    return response;
}

static void begin(int32_t brokers, int32_t racks)
{
    static const struct settings none;
    coord_free(&coord);
    cluster_free(&copy);
    arena_free(&arena);
    buffer_free(&stored);
    coord_init(&coord, &none, false);
    cluster_init(&copy);
    coord_start(&coord, 0);
    for (int32_t id = 1; id <= brokers; id++)
        enrol(id, racks ? (const char *)arena_printf(&arena, "rack%d", id % racks).data : NULL);
}

static struct create_topics_response_topic *try_create(const char *name, int32_t partitions,
                                                       int32_t replicas)
{
    struct create_topics_request_topic asked = {.name = slice_text(name),
                                                .num_partitions = partitions,
                                                .replication_factor = (int16_t)replicas};
    struct create_topics_response *response =
        call(1, &create_topics_api, &(struct create_topics_request){.topics = {&asked, 1, 0}});
    return response->topics.items;
}

static const struct cluster_topic *create(const char *name, int32_t partitions, int32_t replicas)
{
    CHECK_EQUAL(try_create(name, partitions, replicas)->error_code, KAFKA_NONE);
    return cluster_topic(&coord.cluster, slice_text(name));
}

/* What the leader would ask now, to have every replica in sync. */
static struct proposal propose_all(const struct cluster_topic *topic, int32_t index)
{
    const struct cluster_partition *state = &topic->partitions.items[index];
    struct proposal proposal = {topic->id, index, state->version, state->leader_epoch, {0}};
    BROKER_SET_EACH (id, state->replicas)
        *WIRE_PUSH(&arena, proposal_member, proposal.in_sync) =
            (struct proposal_member){id, cluster_broker(&coord.cluster, id)->epoch};
    return proposal;
}

static int16_t submit(int32_t broker, struct proposal proposal)
{
    struct update_response *response =
        call(broker, &update_api, &(struct update_request){.proposals = {&proposal, 1, 0}});
    return response->error_codes.items[0];
}

/* Broker 1 leads, and broker 3 has restarted and is out of sync. */
static const struct cluster_topic *begin_with_one_behind(void)
{
    begin(3, 0);
    const struct cluster_topic *topic = create("t", 1, 3);
    enrol(3, NULL);
    CHECK(topic->partitions.items[0].leader == 1 && topic->partitions.items[0].in_sync.count == 2);
    return topic;
}

TEST(kip_380_a_late_registration_of_an_earlier_run_does_not_unseat_the_present_one)
{
    begin(3, 0);
    struct register_request late = application(1, NULL);
    enrol(1, NULL);
    CHECK_EQUAL(apply(late), KAFKA_DUPLICATE_BROKER_REGISTRATION);
}

TEST(a_copy_of_a_running_brokers_directory_is_refused_but_a_new_port_is_not)
{
    begin(3, 0);
    struct register_request elsewhere = application(1, NULL);
    elsewhere.broker.port = 99;
    CHECK_EQUAL(apply(elsewhere), KAFKA_DUPLICATE_BROKER_REGISTRATION);
    coord_disconnected(&coord, 1);
    CHECK_EQUAL(apply(elsewhere), KAFKA_NONE);
}

TEST(kip_497_a_proposal_counts_only_from_the_leader_in_its_epoch_and_version)
{
    struct proposal proposal = propose_all(begin_with_one_behind(), 0);
    struct proposal of_other_epoch = proposal;
    of_other_epoch.leader_epoch++;
    CHECK_EQUAL(submit(2, proposal), KAFKA_FENCED_LEADER_EPOCH);
    CHECK_EQUAL(submit(1, of_other_epoch), KAFKA_FENCED_LEADER_EPOCH);
    CHECK_EQUAL(submit(1, proposal), KAFKA_NONE);
    CHECK_EQUAL(submit(1, proposal), KAFKA_INVALID_UPDATE_VERSION);
}

TEST(kip_841_the_coordinator_lets_no_stopping_or_dead_broker_into_sync)
{
    const struct cluster_topic *topic = begin_with_one_behind();
    call(3, &beat_api, &(struct beat_request){.stopping = true});
    CHECK_EQUAL(submit(1, propose_all(topic, 0)), KAFKA_INELIGIBLE_REPLICA);
    coord_disconnected(&coord, 3);
    coord_tick(&coord);
    finish_event();
    CHECK_EQUAL(cluster_broker_state(&coord.cluster, 3), BROKER_DEAD);
    CHECK_EQUAL(submit(1, propose_all(topic, 0)), KAFKA_INELIGIBLE_REPLICA);
}

TEST(kip_903_a_proposal_that_lands_after_its_replica_restarted_is_refused)
{
    const struct cluster_topic *topic = begin_with_one_behind();
    struct proposal delayed = propose_all(topic, 0);
    enrol(3, NULL);
    CHECK_EQUAL(submit(1, delayed), KAFKA_INELIGIBLE_REPLICA);
    CHECK_EQUAL(submit(1, propose_all(topic, 0)), KAFKA_NONE);
}

TEST(a_replica_that_is_empty_but_further_on_is_the_longest)
{
    begin(2, 0);
    const struct cluster_topic *topic = create("t", 1, 2);
    for (int32_t id = 2; id >= 1; id--) {
        struct replica_report doubt = {.topic_id = topic->id, .condition = REPLICA_SUSPECT};
        call(id, &update_api, &(struct update_request){.replicas = {&doubt, 1, 0}});
    }
    int32_t epoch = topic->partitions.items[0].leader_epoch;
    struct replica_report reports[] = {{topic->id, 0, REPLICA_SOUND, epoch, -1, 100},
                                       {topic->id, 0, REPLICA_SOUND, epoch, 0, 50}};
    for (int32_t id = 1; id <= 2; id++)
        call(id, &update_api, &(struct update_request){.replicas = {&reports[id - 1], 1, 0}});
    CHECK_EQUAL(topic->partitions.items[0].leader, 1);
}

TEST(alter_configs_replaces_all_of_a_topics_settings_or_none)
{
    begin(1, 0);
    const struct cluster_topic *topic = create("t", 1, 1);
    struct alter_configs_request_config given[] = {
        {slice_text("retention.ms"), slice_text("5")},
        {slice_text("retention.bytes"), slice_text("7")},
        {slice_text("segment.ms"), SLICE_NULL},
        {slice_text("no.such.setting"), slice_text("1")},
    };
    struct alter_configs_request_resource asked = {
        KAFKA_RESOURCE_TOPIC, slice_text("t"), {given, 1, 0}};
    struct alter_configs_request request = {.resources = {&asked, 1, 0}};
    call(1, &alter_configs_api, &request);
    asked.configs.items++;
    asked.configs.count = 3;
    const struct alter_configs_response *response = call(1, &alter_configs_api, &request);
    CHECK_EQUAL(response->results.items->error_code, KAFKA_INVALID_CONFIG);
    CHECK_EQUAL(topic->settings.list.count, 1);
    CHECK_EQUAL(topic->config.retention_ms, 5);
    asked.configs.count = 2;
    call(1, &alter_configs_api, &request);
    CHECK_EQUAL(topic->settings.list.count, 1);
    CHECK_EQUAL(topic->config.retention_bytes, 7);
}

TEST(more_replicas_than_brokers_are_refused)
{
    begin(2, 0);
    const struct create_topics_response_topic *answer = try_create("t", 1, 3);
    CHECK_EQUAL(answer->error_code, KAFKA_INVALID_REPLICATION_FACTOR);
    CHECK_TEXT(answer->error_message,
               "3 replicas need as many brokers, and the cluster has 2 brokers running");
}

TEST(brokers_and_replicas_past_their_limits_are_refused)
{
    begin(REPLICAS_MAX + 1, 0);
    create("t", 1, REPLICAS_MAX);
    CHECK_EQUAL(try_create("u", 1, REPLICAS_MAX + 1)->error_code, KAFKA_INVALID_REPLICATION_FACTOR);
    for (int32_t id = REPLICAS_MAX + 2; id <= CLUSTER_BROKERS_MAX + 1; id++) {
        struct register_request request = application(id, NULL);
        request.broker.directory_id = request.broker.process_id = uuid_random();
        struct register_response response = {0};
        coord_register(&coord, &request, &response, &arena);
        coord_take_change(&coord);
        CHECK_EQUAL(response.error_code,
                    id <= CLUSTER_BROKERS_MAX ? KAFKA_NONE : KAFKA_POLICY_VIOLATION);
    }
}

TEST(rules_past_their_limit_are_refused)
{
    begin(1, 0);
    struct create_acls_request request = {0};
    for (int i = 0; i <= ACCESS_RULES_MAX; i++)
        *WIRE_PUSH(&arena, acl, request.creations) = (struct acl){
            ACL_TOPIC,       slice_text("t"), ACL_LITERAL, arena_printf(&arena, "User:%06d", i),
            slice_text("*"), ACL_READ,        ACL_ALLOW};
    const struct create_acls_response *response = call(1, &create_acls_api, &request);
    CHECK_EQUAL(ARRAY_LAST(response->results).error_code, KAFKA_POLICY_VIOLATION);
    CHECK_EQUAL(coord.cluster.access.rules.count, ACCESS_RULES_MAX);
}

static int16_t set_password(const char *name)
{
    struct alter_users_request_upsertion asked = {.name = slice_text(name),
                                                  .mechanism = SASL_SCRAM_SHA_256,
                                                  .iterations = SCRAM_ITERATIONS_MIN,
                                                  .salt = slice_text("salt"),
                                                  .salted_password =
                                                      arena_printf(&arena, "%32s", "")};
    struct alter_users_response *response =
        call(1, &alter_users_api, &(struct alter_users_request){.upsertions = {&asked, 1, 0}});
    return response->results.items->error_code;
}

TEST(a_user_past_the_limit_is_refused_and_the_others_can_change_their_passwords)
{
    begin(1, 0);
    CHECK_EQUAL(set_password("0"), KAFKA_NONE);
    struct user_record user = *access_find_user(&coord.cluster.access, slice_text("0"), SASL_NONE);
    for (int i = 1; i < ACCESS_USERS_MAX; i++) {
        user.name = arena_printf(&arena, "%06d", i);
        access_put_user(&coord.cluster.access, &user);
        access_put_user(&copy.access, &user);
    }
    CHECK_EQUAL(set_password("more"), KAFKA_POLICY_VIOLATION);
    CHECK_EQUAL(set_password("0"), KAFKA_NONE);
}

/* Between the brokers with the most and with the fewest, over all topics. */
static int32_t spread(bool of_leaders)
{
    int32_t least = INT32_MAX;
    int32_t most = 0;
    ARRAY_EACH (broker, coord.cluster.brokers) {
        int32_t count = 0;
        LIST_EACH (topic, &coord.cluster.topics, struct cluster_topic, link)
            ARRAY_EACH (partition, topic->partitions)
                count += of_leaders ? partition->leader == broker->id
                                    : broker_set_has(&partition->replicas, broker->id);
        least = MIN(least, count);
        most = MAX(most, count);
    }
    return most - least;
}

static void check_even(int32_t brokers, int32_t replicas, int32_t partitions, int32_t topics)
{
    for (int32_t i = 0; i < topics; i++)
        create((const char *)arena_printf(&arena, "t%d", i).data, partitions, replicas);
    if (spread(true) > 1 || spread(false) > 1)
        FAIL("%d topics of %d partitions and %d replicas on %d brokers: leaders differ by %d, and "
             "replicas by %d",
             topics, partitions, replicas, brokers, spread(true), spread(false));
}

TEST(a_topic_of_any_size_is_placed_evenly_in_replicas_and_leaders)
{
    for (int32_t brokers = 1; brokers <= BROKERS_MAX; brokers++) {
        for (int32_t replicas = 1; replicas <= MIN(brokers, 5); replicas++) {
            for (int32_t partitions = 1; partitions <= 3 * brokers + 1; partitions++) {
                begin(brokers, 0);
                check_even(brokers, replicas, partitions, 1);
            }
        }
    }
}

TEST(many_small_topics_are_placed_evenly_too)
{
    for (int32_t brokers = 1; brokers <= BROKERS_MAX; brokers++) {
        for (int32_t replicas = 1; replicas <= MIN(brokers, 3); replicas++) {
            begin(brokers, 0);
            check_even(brokers, replicas, 1, 2 * brokers + 1);
        }
    }
}

static int32_t racks_of(const struct cluster_partition *partition, int32_t racks)
{
    struct broker_set used = {0};
    BROKER_SET_EACH (id, partition->replicas)
        broker_set_add(&used, id % racks);
    return used.count;
}

TEST(replicas_are_spread_over_as_many_racks_as_there_are)
{
    for (int32_t racks = 2; racks <= 4; racks++) {
        for (int32_t brokers = MAX(racks, 3); brokers <= BROKERS_MAX; brokers++) {
            begin(brokers, racks);
            const struct cluster_topic *topic = create("t", 2 * brokers, 3);
            ARRAY_EACH (partition, topic->partitions)
                CHECK_EQUAL(racks_of(partition, racks), MIN(racks, 3));
            CHECK(spread(true) == 0 && (brokers % racks != 0 || spread(false) <= 2));
        }
    }
}

TEST(a_brokers_partitions_fail_over_to_many_others)
{
    begin(6, 0);
    create("t", 120, 3);
    enrol(1, NULL);
    const struct cluster_topic *topic = cluster_topic(&coord.cluster, slice_text("t"));
    struct broker_set heirs = {0};
    ARRAY_EACH (partition, topic->partitions)
        if (partition->replicas.ids[0] == 1)
            broker_set_add(&heirs, partition->leader);
    CHECK(heirs.count >= 4);
}

static void move_somewhere(struct dice *dice, struct slice name)
{
    int32_t ids[] = {(int32_t)dice_between(dice, 1, 2), (int32_t)dice_between(dice, 3, 4)};
    struct alter_reassignments_request_partition partition = {
        0, {ids, dice_one_in(dice, 3) ? WIRE_NULL_ARRAY : 2, 0}};
    struct alter_reassignments_request_topic topic = {name, {&partition, 1, 0}};
    call(1, &alter_reassignments_api,
         &(struct alter_reassignments_request){.topics = {&topic, 1, 0}});
}

static void change_something(struct dice *dice)
{
    struct slice name = arena_printf(&arena, "t%d", (int)dice_below(dice, 3));
    const struct cluster_topic *topic = cluster_topic(&coord.cluster, name);
    int32_t broker = (int32_t)dice_between(dice, 1, 4);
    int64_t kind = dice_below(dice, 8);
    if (kind == 0)
        enrol(broker, dice_one_in(dice, 2) ? "rack" : NULL);
    else if (kind == 1)
        call(broker, &beat_api, &(struct beat_request){.stopping = true});
    else if (topic == NULL)
        try_create((const char *)name.data, (int32_t)dice_between(dice, 1, 4), -1);
    else if (kind == 2)
        call(1, &delete_topics_api, &(struct delete_topics_request){.topic_names = {&name, 1, 0}});
    else if (kind < 5)
        move_somewhere(dice, name);
    else if (topic->partitions.items[0].leader != NO_BROKER)
        submit(topic->partitions.items[0].leader, propose_all(topic, 0));
}

SEEDED_TEST(the_changes_and_any_snapshot_among_them_lead_to_the_same_state, 30)
{
    struct dice dice = {seed};
    begin(4, 0);
    struct slice snapshot = SLICE_NULL;
    for (int i = 0; i < 100; i++) {
        change_something(&dice);
        snapshot = dice_one_in(&dice, i + 1) ? encode(&coord.cluster) : snapshot;
    }
    struct cluster loaded;
    cluster_init(&loaded);
    load(&loaded, snapshot);
    CHECK_BYTES(encode(&loaded), snapshot);
    load(&loaded, buffer_slice(&stored));
    CHECK_BYTES(encode(&loaded), encode(&coord.cluster));

    cluster_free(&loaded);
    cluster_init(&loaded);
    load(&loaded, snapshot);
    load(&loaded, encode(&coord.cluster));
    CHECK_BYTES(encode(&loaded), encode(&coord.cluster));
    cluster_free(&loaded);
}

TEST(a_change_that_skips_one_is_refused)
{
    begin(3, 0);
    struct slice rest = buffer_slice(&stored);
    rest = slice_after(rest, stored_claimed_size(&messages_stored_change, rest));
    struct cluster loaded;
    struct error error;
    cluster_init(&loaded);
    CHECK(!cluster_load(&loaded, rest, &error) && error.kind == ERROR_DATA);
    CHECK_CONTAINS(error.message, "change 2 does not follow 0");
    cluster_free(&loaded);
}
