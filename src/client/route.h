/* One partition's way to its leader, through failures and elections. The
 * producer, the consumer and offset look-ups each keep one for every partition. */
#pragma once

#include "client/client.h"

struct route_key {
    struct catalog_topic *topic;
    int64_t index; /* wide, so that the key has no padding */
};

/* Set the key and zero the rest. */
struct route {
    struct route_key key;
    struct client_node *node; /* where the requests in flight went */
    int in_flight;
    int32_t leader_epoch; /* as it was when they did */
    int failures;         /* in a row */
    int64_t retry_at_ms;
    int64_t stalled_ms;
    char *trouble; /* what keeps it from progress, or NULL */
};

void route_free(struct route *route);

/* Looks in a table whose keys are those of its routes. */
struct route *route_find(const struct table *routes, struct catalog_topic *topic, int32_t index);

static inline const struct catalog_partition *route_partition(const struct route *route)
{
    return &route->key.topic->partitions.items[route->key.index];
}

/* Where the next request may go now, or NULL. After a failure, or when the
 * leader has changed, none may go until all those in flight are back. */
struct client_node *route_leader(struct client *client, const struct route *route, int64_t now_ms);

void route_sent(struct route *route, struct client_node *node);

/* One of these three follows each request. The second is for an answer that
 * brought neither progress nor a reason to look for another leader. */
void route_succeeded(struct route *route);
void route_blocked(struct route *route, const struct error *why);
void route_failed(struct client *client, struct route *route, const struct error *why);

/* To be called every tick while the partition has work. Looks for a new leader
 * if the old one is silent. Fails at the timeout, and if the topic is gone. */
bool route_tend(struct client *client, struct route *route, int64_t elapsed_ms,
                struct error *error);

/* Puts the partition's name before the message, and returns false. */
bool route_blame(const struct route *route, struct error *error);
