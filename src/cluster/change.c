/* Between the cluster's state and the records that store and carry it. */
#include "cluster/cluster.h"

#include "wire/kafka.h"

#include <inttypes.h>
#include <stdio.h>

/* A broker that was away for more runs than this is taken at its word. */
#define RUNS_MAX 256

/* The sets that a partition and its record share. */
#define PARTITION_SETS(X)                                                                          \
    X(replicas) X(in_sync) X(eligible) X(suspects) X(joining) X(adding) X(target)

struct broker_record cluster_broker_record(const struct cluster_broker *broker)
{
    return (struct broker_record){
        .id = broker->id,
        .epoch = broker->epoch,
        .state = (int8_t)broker->state,
        .directory_id = broker->directory_id,
        .process_id = broker->process_id,
        .host = slice_text(broker->address.host),
        .port = broker->address.port,
        .rack = slice_text(broker->rack[0] ? broker->rack : NULL),
    };
}

struct topic_record cluster_topic_record(const struct cluster_topic *topic)
{
    struct topic_record record = {topic->id, slice_text(topic->name), topic->wanted_replicas, {0}};
    WIRE_BORROW(record.settings, topic->settings.list);
    return record;
}

struct partition_record cluster_partition_record(const struct cluster_topic *topic, int32_t index)
{
    const struct cluster_partition *partition = &topic->partitions.items[index];
    struct partition_record record = {
        .topic_id = topic->id,
        .index = index,
        .version = partition->version,
        .leader = partition->leader,
        .leader_epoch = partition->leader_epoch,
    };
#define LEND(set) BROKER_SET_LEND(record.set, partition->set);
    PARTITION_SETS(LEND)
    return record;
}

struct cluster_change cluster_snapshot(const struct cluster *cluster, struct arena *arena)
{
    struct cluster_change change = {
        .cluster_id = cluster->id,
        .version = cluster->version,
        .whole = true,
        .recovered_version = cluster->recovered_version,
    };
    WIRE_BORROW(change.runs, cluster->runs);
    WIRE_BORROW(change.users, cluster->access.users);
    WIRE_BORROW(change.added_rules, cluster->access.rules);
    WIRE_BORROW(change.settings, cluster->settings.list);
    ARRAY_EACH (broker, cluster->brokers)
        WIRE_PUSH_VALUE(arena, change.brokers, cluster_broker_record(broker));
    ARRAY_EACH (altered, cluster->altered) {
        struct altered_record *record = WIRE_PUSH(arena, altered_record, change.altered);
        record->broker = altered->broker;
        WIRE_BORROW(record->settings, altered->settings.list);
    }
    WIRE_FILL(arena, partition_record, change.partitions, cluster->partition_count);
    struct partition_record *next = change.partitions.items;
    LIST_EACH (topic, &cluster->topics, struct cluster_topic, link) {
        WIRE_PUSH_VALUE(arena, change.topics, cluster_topic_record(topic));
        for (int32_t i = 0; i < topic->partitions.count; i++)
            *next++ = cluster_partition_record(topic, i);
    }
    return change;
}

struct cluster_broker *cluster_put_broker(struct cluster *cluster,
                                          const struct broker_record *record)
{
    struct cluster_broker broker = {
        .id = record->id,
        .epoch = record->epoch,
        .state = (enum broker_state)record->state,
        .directory_id = record->directory_id,
        .process_id = record->process_id,
        .address = address_make(record->host, record->port),
    };
    snprintf(broker.rack, sizeof broker.rack, "%.*s", SLICE_PRINT(record->rack));
    int32_t index = 0;
    while (index < cluster->brokers.count && cluster->brokers.items[index].id < broker.id)
        index++;
    struct cluster_broker *slot = cluster_broker(cluster, broker.id);
    slot = slot ? slot : ARRAY_INSERT(cluster->brokers, index);
    *slot = broker;
    return slot;
}

static void resolve_config(const struct cluster *cluster, struct cluster_topic *topic)
{
    topic->config = cluster->config;
    config_apply(&topic->config, &topic->settings);
    for (int side = 0; side < THROTTLE_SIDES; side++) {
        const struct config_key *key =
            config_find(slice_text(config_throttles[side].replicas), false, &(struct error){0});
        struct slice own = settings_get(&topic->settings, key);
        replica_list_parse(&topic->throttled[side], own.data ? own : cluster_setting(cluster, key));
    }
}

static void resolve_all_configs(struct cluster *cluster)
{
    cluster->config = config_defaults();
    config_apply(&cluster->config, &cluster->settings);
    config_apply(&cluster->config, cluster_altered(cluster, ALL_BROKERS));
    LIST_EACH (topic, &cluster->topics, struct cluster_topic, link)
        resolve_config(cluster, topic);
}

struct cluster_topic *cluster_put_topic(struct cluster *cluster, const struct topic_record *record)
{
    struct cluster_topic *topic = cluster_topic_by_id(cluster, record->id);
    if (topic == NULL) {
        topic = MEMORY_NEW(struct cluster_topic);
        topic->id = record->id;
        topic->name = slice_to_string(record->name);
        list_append(&cluster->topics, &topic->link);
        table_put(&cluster->topics_by_id, SLICE_OF(topic->id), topic);
        table_put(&cluster->topics_by_name, slice_text(topic->name), topic);
    }
    topic->wanted_replicas = record->wanted_replicas;
    settings_assign(&topic->settings, record->settings.items, record->settings.count);
    resolve_config(cluster, topic);
    return topic;
}

void cluster_put_settings(struct cluster *cluster, const struct setting_record *records,
                          int32_t count)
{
    settings_assign(&cluster->settings, records, count);
    resolve_all_configs(cluster);
}

void cluster_put_altered(struct cluster *cluster, const struct altered_record *record)
{
    int32_t index = 0;
    while (index < cluster->altered.count && cluster->altered.items[index].broker != record->broker)
        index++;
    if (index == cluster->altered.count)
        ARRAY_PUSH(cluster->altered)->broker = record->broker;
    struct settings *settings = &cluster->altered.items[index].settings;
    settings_assign(settings, record->settings.items, record->settings.count);
    if (settings->list.count == 0)
        ARRAY_REMOVE(cluster->altered, index, 1);
    if (record->broker == ALL_BROKERS)
        resolve_all_configs(cluster);
}

void cluster_remove_broker(struct cluster *cluster, int32_t id)
{
    const struct cluster_broker *broker = cluster_broker(cluster, id);
    if (broker)
        ARRAY_REMOVE(cluster->brokers, (int32_t)(broker - cluster->brokers.items), 1);
}

void cluster_put_run(struct cluster *cluster, struct run_record run)
{
    *ARRAY_PUSH(cluster->runs) = run;
    ARRAY_REMOVE(cluster->runs, 0, MAX(cluster->runs.count - RUNS_MAX, 0));
}

void cluster_remove_topic(struct cluster *cluster, struct cluster_topic *topic)
{
    list_remove(&topic->link);
    table_remove(&cluster->topics_by_id, SLICE_OF(topic->id));
    table_remove(&cluster->topics_by_name, slice_text(topic->name));
    cluster->partition_count -= topic->partitions.count;
    ARRAY_FREE(topic->partitions);
    settings_free(&topic->settings);
    for (int side = 0; side < THROTTLE_SIDES; side++)
        replica_list_free(&topic->throttled[side]);
    memory_free(topic->name);
    memory_free(topic);
}

static bool put_partition(struct cluster *cluster, const struct partition_record *record)
{
    struct cluster_topic *topic = cluster_topic_by_id(cluster, record->topic_id);
    if (topic && record->index == topic->partitions.count) {
        ARRAY_PUSH(topic->partitions);
        cluster->partition_count++;
    }
    struct cluster_partition *partition = cluster_partition(topic, record->index);
    if (partition == NULL)
        return false;
    partition->version = record->version;
    partition->leader = record->leader;
    partition->leader_epoch = record->leader_epoch;
#define TAKE(set) partition->set = BROKER_SET_FROM(record->set);
    PARTITION_SETS(TAKE)
    return true;
}

static void delete_topic(struct cluster *cluster, struct cluster_topic *topic,
                         const struct cluster_observer *observer)
{
    if (topic && observer)
        observer->deleting(observer->owner, topic);
    if (topic)
        cluster_remove_topic(cluster, topic);
}

/* Removes what a whole state does not name. */
static void make_way(struct cluster *cluster, const struct cluster_change *change,
                     const struct cluster_observer *observer)
{
    struct table named = {0};
    ARRAY_EACH (record, change->topics)
        table_put(&named, SLICE_OF(record->id), record);
    LIST_EACH (topic, &cluster->topics, struct cluster_topic, link)
        if (table_get(&named, SLICE_OF(topic->id)) == NULL)
            delete_topic(cluster, topic, observer);
    table_free(&named);
    access_free(&cluster->access);
    ARRAY_EACH (altered, cluster->altered)
        settings_free(&altered->settings);
    cluster->runs.count = cluster->brokers.count = cluster->altered.count = 0;
}

static void tell_of_topic(const struct cluster_observer *observer, struct cluster_topic *topic)
{
    for (int32_t i = 0; i < topic->partitions.count; i++)
        observer->changed(observer->owner, topic, i);
}

static void tell(struct cluster *cluster, const struct cluster_change *change,
                 const struct cluster_observer *observer)
{
    bool concerns_all = change->whole || change->settings.count != WIRE_NULL_ARRAY;
    ARRAY_EACH (record, change->altered)
        concerns_all |= record->broker == ALL_BROKERS;
    if (concerns_all) {
        LIST_EACH (topic, &cluster->topics, struct cluster_topic, link)
            tell_of_topic(observer, topic);
        return;
    }
    ARRAY_EACH (record, change->topics)
        tell_of_topic(observer, cluster_topic_by_id(cluster, record->id));
    ARRAY_EACH (record, change->partitions)
        observer->changed(observer->owner, cluster_topic_by_id(cluster, record->topic_id),
                          record->index);
}

bool cluster_apply(struct cluster *cluster, const struct cluster_change *change,
                   const struct cluster_observer *observer, struct error *error)
{
    if (!change->whole && change->version != cluster->version + 1)
        return error_set(error, ERROR_DATA, "change %" PRId64 " does not follow %" PRId64,
                         change->version, cluster->version);
    if (change->whole)
        make_way(cluster, change, observer);
    cluster->id = change->cluster_id;
    cluster->version = change->version;
    cluster->recovered_version = change->recovered_version;
    ARRAY_EACH (run, change->runs)
        cluster_put_run(cluster, *run);
    if (change->settings.count != WIRE_NULL_ARRAY)
        cluster_put_settings(cluster, change->settings.items, change->settings.count);
    ARRAY_EACH (record, change->brokers)
        cluster_put_broker(cluster, record);
    ARRAY_EACH (id, change->forgotten_brokers)
        cluster_remove_broker(cluster, *id);
    ARRAY_EACH (id, change->deleted_topics)
        delete_topic(cluster, cluster_topic_by_id(cluster, *id), observer);

    ARRAY_EACH (user, change->users)
        access_put_user(&cluster->access, user);
    ARRAY_EACH (rule, change->removed_rules)
        access_remove_rule(&cluster->access, rule);
    ARRAY_EACH (rule, change->added_rules)
        access_add_rule(&cluster->access, rule);

    bool fits = true;
    ARRAY_EACH (record, change->topics) {
        fits = fits && kafka_topic_name_check(record->name, error) &&
               cluster_topic(cluster, record->name) == cluster_topic_by_id(cluster, record->id) &&
               cluster_put_topic(cluster, record);
    }
    ARRAY_EACH (record, change->partitions)
        fits = fits && put_partition(cluster, record);
    if (!fits)
        return error_set(error, ERROR_DATA, "change %" PRId64 " does not fit the state before it",
                         change->version);
    ARRAY_EACH (record, change->altered)
        cluster_put_altered(cluster, record);
    if (observer)
        tell(cluster, change, observer);
    return true;
}

bool cluster_load(struct cluster *cluster, struct slice records, struct error *error)
{
    bool loaded = true;
    while (loaded && records.size > 0) {
        struct arena arena = {0};
        struct cluster_change change;
        loaded =
            stored_decode(&messages_stored_change, &records, &change, &arena, error) &&
            (change.version <= cluster->version || cluster_apply(cluster, &change, NULL, error));
        arena_free(&arena);
    }
    return loaded;
}
