/* The coordinators' stores in a fleet, and the record of all that they have been given. */
#pragma once

#include "cluster/state_store.h"
#include "sim/fleet.h"

struct fleet_store {
    struct cluster witness;

    /* What two coordinators share. It keeps etcd's promises: a lease, and writes fenced on it. */
    struct buffer records;
    uint64_t term; /* rises whenever the lease is taken anew */
    int64_t lease_until_ms;
    bool unreachable[2];
    int timeout_percent; /* of calls, which then may or may not have taken effect */
};

extern struct fleet_store fleet_store;

/* For a coordinator that is starting, as its process. */
struct state_store *fleet_store_open(const struct node *node, struct error *error);
