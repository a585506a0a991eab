/* Looking things up in the cluster's state. change.c changes it. */
#include "cluster/cluster.h"

void cluster_init(struct cluster *cluster)
{
    *cluster = (struct cluster){.config = config_defaults()};
}

void cluster_free(struct cluster *cluster)
{
    LIST_EACH (topic, &cluster->topics, struct cluster_topic, link)
        cluster_remove_topic(cluster, topic);
    table_free(&cluster->topics_by_name);
    table_free(&cluster->topics_by_id);
    ARRAY_FREE(cluster->runs);
    ARRAY_FREE(cluster->brokers);
    settings_free(&cluster->settings);
    access_free(&cluster->access);
    ARRAY_EACH (altered, cluster->altered)
        settings_free(&altered->settings);
    ARRAY_FREE(cluster->altered);
}

const struct settings *cluster_altered(const struct cluster *cluster, int32_t broker)
{
    static const struct settings none;
    ARRAY_EACH (altered, cluster->altered)
        if (altered->broker == broker)
            return &altered->settings;
    return &none;
}

struct slice cluster_setting(const struct cluster *cluster, const struct config_key *key)
{
    struct slice text = settings_get(cluster_altered(cluster, ALL_BROKERS), key);
    text = text.data ? text : settings_get(&cluster->settings, key);
    return text.data ? text : slice_text(key->initial);
}

struct cluster_broker *cluster_broker(const struct cluster *cluster, int32_t id)
{
    ARRAY_EACH (broker, cluster->brokers)
        if (broker->id == id)
            return broker;
    return NULL;
}

enum broker_state cluster_broker_state(const struct cluster *cluster, int32_t id)
{
    const struct cluster_broker *broker = cluster_broker(cluster, id);
    return broker ? broker->state : BROKER_DEAD;
}

struct cluster_topic *cluster_topic(const struct cluster *cluster, struct slice name)
{
    return table_get(&cluster->topics_by_name, name);
}

struct cluster_topic *cluster_topic_by_id(const struct cluster *cluster, struct uuid id)
{
    return table_get(&cluster->topics_by_id, SLICE_OF(id));
}

struct cluster_partition *cluster_partition(const struct cluster_topic *topic, int32_t index)
{
    return topic && index >= 0 && index < topic->partitions.count ? &topic->partitions.items[index]
                                                                  : NULL;
}

struct uuid cluster_run_of(const struct cluster *cluster, int64_t version)
{
    int32_t rank = ARRAY_RANK(cluster->runs, first_version, version);
    return rank > 0 ? cluster->runs.items[rank - 1].id : (struct uuid){0};
}

bool cluster_descends_from(const struct cluster *cluster, int64_t version, struct uuid run)
{
    struct uuid ours = cluster_run_of(cluster, version);
    return version <= cluster->version &&
           (version < cluster->recovered_version || uuid_is_none(ours) || uuid_equal(ours, run));
}

int32_t cluster_min_in_sync(const struct cluster_topic *topic,
                            const struct cluster_partition *partition)
{
    int32_t count = partition->replicas.count - partition->joining.count;
    if (partition->target.count > 0)
        count = MIN(count, MAX(partition->replicas.count - partition->adding.count,
                               partition->target.count));
    int64_t wanted = topic->config.min_insync_replicas;
    return (int32_t)MAX(wanted < 0 ? (count + 1) / 2 : MIN(wanted, count), 1);
}

bool cluster_topic_is_internal(struct slice name)
{
    return slice_is(name, CLUSTER_OFFSETS_TOPIC) || slice_is(name, CLUSTER_TRANSACTIONS_TOPIC);
}
