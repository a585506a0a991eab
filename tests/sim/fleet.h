/* A whole cluster in the simulated world: real brokers and coordinators, a machine each, and one
 * more machine for clients. caller.h sends requests, and chaos.h makes faults at random.
 *
 * From fleet_begin() on the test runs as the clients' process, so whatever it allocates goes with
 * the world. With TRACE=1 every fault and every change to the cluster is shown. */
#pragma once

#include "base/clock.h"
#include "broker/partition.h"
#include "fault/world/network.h"
#include "fault/world/storage.h"
#include "unit/test.h"

#define FLEET_BROKERS_MAX 6
#define FLEET_BROKER_PORT 9092

/* A machine, and the daemon that runs there. */
struct node {
    char name[8]; /* b1, b2... and c1, c2 */
    char directory[16];
    int32_t id; /* a broker's; 0 for a coordinator */
    struct machine *machine;
    struct broker_options options; /* for the next start; a coordinator takes `recover` */

    /* Of the last start. */
    struct process *process;
    struct broker *broker;
    struct service *service;
    struct listener *listener;
    struct task stop;
    bool ready;
    bool paused;
    bool stopping;
    bool failed; /* it gave up, and stops by itself */
    struct error failure;
};

struct fleet_plan {
    int brokers;
    int coordinators;     /* 0 is inside broker 1, 1 has a file, and 2 share a store as with etcd */
    const char *settings; /* "KEY=VALUE KEY=VALUE", as for --set; may be NULL */
};

struct fleet {
    struct fleet_plan plan;
    struct node brokers[FLEET_BROKERS_MAX];
    struct node coordinators[2];
    struct machine *clients;
    struct process *process; /* the clients' */
    struct loop *loop;
    struct arena arena; /* lasts as long as the world */

    /* Optional: sees each change before it is applied to fleet_cluster(). */
    void (*changing)(const struct cluster_change *change);
};

extern struct fleet fleet;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_BROKER(each)                                                                          \
    for (struct node *each = fleet.brokers; each < fleet.brokers + fleet.plan.brokers; each++)

/* Runs the world until the condition holds. The test fails if that takes a simulated minute. */
#define AWAIT(condition)                                                                           \
    for (int64_t until_ms = clock_steady_ms() + MINUTE_MS; !(condition);)                          \
    (clock_steady_ms() < until_ms && world_step()) ? (void)0 : FAIL("never: %s", #condition)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Starts everything, and returns once every broker serves. */
void fleet_begin(uint64_t seed, struct fleet_plan plan);

/* Stops everything in order, and checks that nothing leaks. */
void fleet_end(void);

struct node *fleet_broker(int32_t id);

/* One more machine, with the next id. It is not started. */
struct node *fleet_add_broker(void);

/* What the coordinators have stored. */
const struct cluster *fleet_cluster(void);

/* NULL if there is no such partition. */
const struct cluster_partition *fleet_partition(const char *topic, int32_t index);

/* What some broker, perhaps a stale one, would tell a client; or NO_BROKER. */
int32_t fleet_rumoured_leader(const char *topic, int32_t index);

/* Whether every broker serves and knows all, and each partition is led, in sync and not moving. */
bool fleet_is_whole(void);

/* Lifts every block from the network. */
void fleet_reconnect(void);

/* A line of the trace. */
PRINTF_LIKE(1, 2) void fleet_trace(const char *text, ...);

/* None of these waits. */
void node_start(struct node *node);
void node_stop(struct node *node); /* as SIGTERM */
void node_kill(struct node *node);
void node_pause(struct node *node, bool paused);
void node_lose_power(struct node *node);
void node_isolate(struct node *node, bool isolated);
void node_block(struct node *from, struct node *to, bool blocked);

/* Kills it, and gives it an empty disk. */
void node_wipe(struct node *node);

/* Flips one bit of one file under `directory`, which is within the node's own, whose name ends in
 * `suffix`. False if there is no such file. */
bool node_damage(struct node *node, const char *directory, const char *suffix);

/* Whether its process lives. */
bool node_is_up(const struct node *node);

/* NULL unless it is up and holds that replica. */
struct partition *node_replica(const struct node *node, const char *topic, int32_t index);

/* "1,2,3". The text lasts as long as the world. */
const char *fleet_format_set(const struct broker_set *set);

/* Takes the next KEY=VALUE off a list with blanks between. */
bool fleet_next_setting(struct slice *rest, struct slice *name, struct slice *value);
