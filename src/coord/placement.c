/* Choosing brokers for new replicas: across racks first, then evenly within the
 * topic, then evenly overall. */
#include "coord/internal.h"

enum { OF_TOPIC, OF_ALL };

static void count_replicas(struct placement *placement, const struct cluster_topic *topic,
                           int which)
{
    ARRAY_EACH (partition, topic->partitions) {
        const struct broker_set *replicas =
            partition->target.count > 0 ? &partition->target : &partition->replicas;
        ARRAY_EACH (load, placement->loads) {
            load->replicas[which] += broker_set_has(replicas, load->broker->id);
            load->leaders[which] += replicas->ids[0] == load->broker->id;
        }
    }
}

void placement_start(struct placement *placement, const struct coord *coord)
{
    *placement = (struct placement){.turn = (uint32_t)coord->cluster.partition_count};
    ARRAY_EACH (broker, coord->cluster.brokers)
        if (broker->state == BROKER_LIVE)
            ARRAY_PUSH(placement->loads)->broker = broker;
    if (placement->loads.count > 1)
        EACH_TOPIC (topic, coord)
            count_replicas(placement, topic, OF_ALL);
}

void placement_begin_topic(struct placement *placement, const struct cluster_topic *topic)
{
    ARRAY_EACH (load, placement->loads)
        load->replicas[OF_TOPIC] = load->leaders[OF_TOPIC] = 0;
    count_replicas(placement, topic, OF_TOPIC);
}

/* Lower is better, and earlier parts count first. */
struct cost {
    int32_t parts[5];
};

static struct cost cost_of(const struct coord *coord, const struct load *load,
                           const struct broker_set *replicas)
{
    if (replicas->count == 0)
        return (struct cost){{load->leaders[OF_TOPIC], load->replicas[OF_TOPIC],
                              load->leaders[OF_ALL], load->replicas[OF_ALL]}};
    int32_t in_rack = 0;
    BROKER_SET_EACH (id, *replicas) {
        const struct cluster_broker *other = cluster_broker(&coord->cluster, id);
        in_rack += other && other->rack[0] && strcmp(other->rack, load->broker->rack) == 0;
    }
    /* Those that have led least are about to lead, which will give them a replica too. */
    return (struct cost){{in_rack, load->replicas[OF_TOPIC], -load->leaders[OF_TOPIC],
                          load->replicas[OF_ALL], -load->leaders[OF_ALL]}};
}

static bool cheaper(struct cost a, struct cost b)
{
    for (size_t i = 0; i < COUNT_OF(a.parts); i++)
        if (a.parts[i] != b.parts[i])
            return a.parts[i] < b.parts[i];
    return false;
}

void placement_fill(struct placement *placement, const struct coord *coord,
                    struct broker_set *replicas, int32_t count)
{
    while (replicas->count < count) {
        /* Ties go to a different broker each time, so that no two always share their partitions. */
        uint32_t first = replicas->count == 0 ? 0 : (placement->turn++ * 2654435761U) >> 16;
        struct load *best = NULL;
        for (uint32_t i = 0; i < (uint32_t)placement->loads.count; i++) {
            struct load *load = &placement->loads.items[(first + i) % placement->loads.count];
            if (!broker_set_has(replicas, load->broker->id) &&
                (!best || cheaper(cost_of(coord, load, replicas), cost_of(coord, best, replicas))))
                best = load;
        }
        if (best == NULL)
            return;
        for (int which = OF_TOPIC; which <= OF_ALL; which++) {
            best->leaders[which] += replicas->count == 0;
            best->replicas[which]++;
        }
        broker_set_add(replicas, best->broker->id);
    }
}

bool placement_check(const struct coord *coord, const int32_t *ids, int32_t count,
                     struct broker_set *replicas, struct refusal *refusal)
{
    const enum kafka_error invalid = KAFKA_INVALID_REPLICA_ASSIGNMENT;
    if (count < 1 || count > REPLICAS_MAX)
        return refuse(refusal, invalid, "a partition must have 1 to %d replicas", REPLICAS_MAX);
    *replicas = broker_set_from(ids, count);
    if (replicas->count < count)
        return refuse(refusal, invalid, "a partition's replicas name one broker twice");
    BROKER_SET_EACH (id, *replicas)
        if (cluster_broker(&coord->cluster, id) == NULL)
            return refuse(refusal, invalid, "there is no broker %d", id);
    return true;
}
