/* The right to use a store in etcd, and transactions that are fenced on it.
 *
 * Whoever makes the holder key, on a lease, has that right. Each transaction requires
 * the key's revision to be the one that we last gave it, and each write gives it
 * another. So a deposed coordinator writes nothing, and neither does a request of
 * our own that arrives twice or late. */
#pragma once

#include "coord/etcd_client.h"

/* Zeroed but for the first three, which it takes over. */
struct etcd_lease {
    struct etcd_client *client;
    json_t *key;
    char *name; /* ours, for whoever looks at the key */

    int64_t id;       /* 0 if we have none */
    int64_t revision; /* of the key; 0 unless it is known to be ours */
    int64_t write_count;
    int64_t renewed_ms;
    int64_t until_ms; /* we give up calling then */
    bool told_of_other;
};

/* Takes the key if it is free, or renews it, and says for how long it is ours.
 * The call that finds it lost says 0, even if it could be taken again. */
bool etcd_lease_hold(struct etcd_lease *lease, int64_t *lease_ms, struct error *error);

/* Each takes its operations over, and renews the lease if that is due. After a failure
 * the key is not ours until it is taken anew. */
bool etcd_lease_write(struct etcd_lease *lease, json_t *operations, struct error *error);

/* The keys and values of one range request, as an array. */
json_t *etcd_lease_read(struct etcd_lease *lease, json_t *range, struct error *error);

/* Gives the key up, so that a standby need not wait for the lease to run out. */
void etcd_lease_free(struct etcd_lease *lease);
