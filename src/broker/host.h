/* Runs a shard (replica/shard.h) for each partition of an internal topic that this broker
 * leads: loads it, appends what it writes, tells it the time, and gives its answers back
 * once they are committed. The group and transaction coordinators both stand on this. */
#pragma once

#include "broker/partition.h"
#include "replica/shard.h"

struct host;

struct host_kind {
    const char *topic;
    const struct shard_kind *shard;

    /* Each is optional. */
    void (*loaded)(struct host *host);
    void (*settled)(struct host *host); /* all is appended, and more may be committed */
    void (*unloading)(struct host *host);
};

extern const struct host_kind host_groups;
extern const struct host_kind host_txns;

struct host {
    struct list_link link;
    struct broker *broker;
    const struct host_kind *kind;
    struct partition *partition; /* NULL once it no longer leads */
    struct shard *shard;
    enum { HOST_WAITING, HOST_LOADING, HOST_SERVING, HOST_FAILED } state;
    struct list endings; /* for endings.c */

    struct list tickets;
    struct partition_watch watch;
    struct log_walk walk;
    bool complained;
    struct task settle;
    struct timer timer;
    int64_t timer_ms;
};

/* A call on its way to a shard and back. */
struct ticket {
    struct shard_call call;
    const struct host_kind *kind;
    int32_t partition; /* -1 goes by the call's key */
    bool reads_only;   /* so it is served even with too few replicas in sync */

    /* Optional: a last check, just before the shard gets the call. */
    enum kafka_error (*admit)(struct ticket *ticket, const struct partition *partition);
    void *owner; /* for `admit` */

    /* The response is filled in. This can come from inside hosts_submit(). */
    void (*done)(struct ticket *ticket);

    struct list_link link;
    struct host *host;
    int ticks;
};

/* Which partition of `topic` keeps the state of `key`. */
int32_t hosts_partition_of(const struct cluster_topic *topic, struct slice key);

const struct cluster_topic *hosts_topic(const struct broker *broker, const struct host_kind *kind);

/* The broker that coordinates `key`, or NO_BROKER. */
int32_t hosts_leader_of(const struct broker *broker, const struct host_kind *kind,
                        struct slice key);

/* A ticket waits a little for a shard that is being made or loaded, which spares its client a
 * back-off. */
void hosts_submit(struct broker *broker, struct ticket *ticket);

/* Has the shard stop holding the call. `done` still follows. */
void hosts_withdraw(struct ticket *ticket);

/* Brings a serving host's shard up to date, for a direct call, and settles it later.
 * NULL if the host does not serve. */
struct shard *host_enter(struct host *host);

/* Appends what the shard has written, which otherwise waits until the host settles. False if the
 * host does not serve. */
bool host_catch_up(struct host *host);

/* Appends a batch that the shard did not write, after all that it has, and shows it to it. */
enum kafka_error host_append(struct host *host, struct batch *batch, uint8_t *bytes);

/* Events from the rest of the broker. */
void hosts_lead(struct partition *partition);
void hosts_topic_deleted(struct broker *broker);
void hosts_tick(struct broker *broker);

/* Looks again at the tickets that wait for a shard. A closing broker refuses them. */
void hosts_route_waiting(struct broker *broker);
