/* A throttle is made of ordinary settings. Here they are given in the very change that starts the
 * moves, and taken away in the one that ends them, so a tool that is killed leaves none behind.
 * Kafka's tools give them beforehand. */
#include "coord/internal.h"

#include <inttypes.h>

static void put(struct settings *settings, const char *name, bool of_daemon, struct slice value)
{
    struct error ignored;
    const struct config_key *key = config_find(slice_text(name), of_daemon, &ignored);
    if (value.data)
        settings_put(settings, key, value, &ignored);
    else
        settings_remove(settings, key);
}

static void impose_on_broker(struct coord *coord, int32_t id, struct slice rate)
{
    struct settings settings = {0};
    for (int side = 0; side < THROTTLE_SIDES; side++)
        put(&settings, config_throttles[side].rate, true, rate);
    if (!settings_equal(&settings, cluster_altered(&coord->cluster, id)))
        configs_store_for_broker(coord, id, &settings);
    settings_free(&settings);
}

/* Any of the old replicas may come to lead. */
static void impose_on_topic(struct coord *coord, struct cluster_topic *topic)
{
    struct settings settings = {0};
    settings_assign(&settings, topic->settings.list.items, topic->settings.list.count);
    for (int side = 0; side < THROTTLE_SIDES; side++) {
        struct buffer list = {0};
        for (int32_t i = 0; i < topic->partitions.count; i++) {
            const struct cluster_partition *partition = &topic->partitions.items[i];
            struct broker_set old = broker_set_minus(&partition->replicas, &partition->adding);
            if (partition->adding.count > 0)
                replica_list_print(&list, i, side == THROTTLE_LEADER ? old : partition->adding);
        }
        put(&settings, config_throttles[side].replicas, false, replica_list_setting(&list));
        buffer_free(&list);
    }
    configs_store_for_topic(coord, topic, &settings);
    settings_free(&settings);
}

static bool takes_part(const struct coord *coord, int32_t id)
{
    EACH_TOPIC (topic, coord)
        ARRAY_EACH (partition, topic->partitions)
            if (partition->adding.count > 0 && broker_set_has(&partition->replicas, id))
                return true;
    return false;
}

void throttles_impose(struct coord *coord, int64_t rate)
{
    EACH_TOPIC (topic, coord)
        if (moves_under_way(topic))
            impose_on_topic(coord, topic);
    ARRAY_EACH (broker, coord->cluster.brokers)
        if (takes_part(coord, broker->id))
            impose_on_broker(coord, broker->id, arena_printf(&coord->arena, "%" PRId64, rate));
}

static void release_topic(struct coord *coord, struct cluster_topic *topic)
{
    struct settings rest = {0};
    settings_assign(&rest, topic->settings.list.items, topic->settings.list.count);
    for (const struct config_key *key = config_keys; key->name; key++)
        if (config_is_throttle(slice_text(key->name)))
            settings_remove(&rest, key);
    if (rest.list.count < topic->settings.list.count)
        configs_store_for_topic(coord, topic, &rest);
    settings_free(&rest);
}

/* A broker has no other settings of its own. Rates given to all brokers at once are meant to stay.
 */
static void release_brokers(struct coord *coord)
{
    EACH_TOPIC (topic, coord)
        if (moves_under_way(topic))
            return;
    ARRAY_EACH (broker, coord->cluster.brokers)
        if (cluster_altered(&coord->cluster, broker->id)->list.count > 0)
            configs_store_for_broker(coord, broker->id, &(struct settings){0});
}

void throttles_release(struct coord *coord, struct cluster_topic *topic)
{
    if (topic && moves_under_way(topic))
        return;
    if (topic)
        release_topic(coord, topic);
    if (coord->cluster.altered.count > 0)
        release_brokers(coord);
}
