/* A throttle is made of ordinary settings, which a tool gives before it starts its moves. Here
 * they are taken away again, in the very change that ends the moves. */
#include "coord/internal.h"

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
