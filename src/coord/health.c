/* Tells the operator when partitions go out of service, and when trouble that was logged is over.
 * What lasts less than a look or two, as a failover does, is not worth a line. */
#include "base/clock.h"
#include "coord/internal.h"

#define LOOK_EVERY_MS (2 * SECOND_MS)

static bool same_outage(struct census a, struct census b)
{
    return a.offline == b.offline && a.unwritable == b.unwritable;
}

void health_review(struct coord *coord)
{
    struct health *health = &coord->health;
    if (coord->now_ms < health->look_at_ms)
        return;
    struct census before = health->seen;
    if (health->version != coord->cluster.version)
        health->seen = census_take(&coord->cluster);
    health->version = coord->cluster.version;
    health->look_at_ms = coord->now_ms + LOOK_EVERY_MS;

    struct census now = health->seen;
    bool serves = same_outage(now, (struct census){0});
    if (!same_outage(now, health->told) && (serves || same_outage(now, before))) {
        health->told = now;
        health->uneasy = true;
        if (!serves)
            coord_tell(
                coord,
                "partitions are out of service: %d with no leader, %d with too few replicas "
                "in sync to take writes; 'mq-replicate status --check' names them. Start the "
                "brokers that are down, or see mq-operations(7)",
                now.offline, now.unwritable);
        else if (now.under_replicated > 0)
            coord_tell(coord, "all partitions are in service again");
    }
    if (health->uneasy && serves && now.under_replicated == 0) {
        health->uneasy = false;
        coord_tell(coord, "all partitions are in service, and all replicas in sync");
    }
}

void health_note_lost(struct coord *coord, const struct cluster_broker *broker)
{
    coord_tell(
        coord,
        "broker %d at %s is not answering; other replicas take its partitions over. Read its "
        "log, and start it again",
        broker->id, address_format(&broker->address).text);
    *ARRAY_PUSH(coord->health.lost) = broker->id;
    coord->health.uneasy = true;
}

void health_note_admitted(struct coord *coord, int32_t broker)
{
    for (int32_t i = 0; i < coord->health.lost.count; i++) {
        if (coord->health.lost.items[i] == broker) {
            coord_tell(coord, "broker %d is back", broker);
            ARRAY_REMOVE(coord->health.lost, i, 1);
            return;
        }
    }
}

void health_note_laggards(struct coord *coord, int32_t leader, const struct broker_set *laggards)
{
    BROKER_SET_EACH (id, *laggards)
        coord_tell(coord,
                   "broker %d has fallen behind broker %d, and is out of sync until it catches up; "
                   "read its log, and check its disk and network",
                   id, leader);
    coord->health.uneasy |= laggards->count > 0;
}
