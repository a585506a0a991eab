/* What the tests of groups and transactions on a fleet share. The internal topics have one
 * partition each here, so that a test can say where the coordinators are. */
#pragma once

#include "sim/requests.h"
#include "unit/asks.h"

#define OFFSETS CLUSTER_OFFSETS_TOPIC
#define TRANSACTIONS CLUSTER_TRANSACTIONS_TOPIC
#define DEALINGS_SETTINGS "offsets.topic.num.partitions=1 transaction.state.log.num.partitions=1"

/* Has the internal topic made, as a client's first FindCoordinator does. */
void dealings_open(enum kafka_coordinator_kind kind);

/* Moves an internal topic, and waits until the first of those brokers leads it. */
void dealings_place(const char *topic, struct broker_set replicas);

/* Begins a fleet with the topic "t", and chaos.h for it. Its internal topics are compacted all the
 * time. */
void dealings_begin_at_random(uint64_t seed, int32_t partitions);

/* Asks the leader of partition 0 of `topic`, once there is one. The result is the response. */
void *dealings_ask(const char *topic, const struct wire_api *api, const void *request);

/* The position of group "g" in a partition of "t", as asks_position_in() gives it. */
int64_t dealings_position(int32_t index, bool require_stable);

/* Calls `take` for each record in a read_committed answer that such a reader shows, and returns
 * the offset to go on from. */
int64_t dealings_read(const struct fetch_response_partition *answer, int64_t offset,
                      void (*take)(void *owner, struct slice value), void *owner);

/* A client that does one thing at a time, through faults. */
struct dealer {
    struct caller caller;
    struct timer timer;
    const struct wire_api *api; /* of its last request */
    void (*act)(struct dealer *dealer);

    /* `response` is NULL if none came. `act` is called again a little later. */
    void (*hear)(struct dealer *dealer, const void *response, int code);
};

void dealer_start(struct dealer *dealer);

/* For `act`: sends to whoever is said to lead that partition. */
void dealer_send(struct dealer *dealer, const char *topic, int32_t index,
                 const struct wire_api *api, const void *request);
