/* The cluster's state: brokers, topics, leaders and in-sync sets. The coordinator
 * decides it, and each broker keeps a copy by applying the same changes. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "cluster/access.h"
#include "cluster/broker_set.h"
#include "cluster/config.h"
#include "cluster/replica_list.h"
#include "net/address.h"

/* With the longest topic name, five digits fill a directory's name. */
#define TOPIC_PARTITIONS_MAX 100000
#define CLUSTER_PARTITIONS_MAX 200000
#define CLUSTER_BROKERS_MAX 1000

#define RACK_NAME_MAX 63

#define NO_BROKER (-1)
#define ALL_BROKERS (-1)

/* Stored. */
enum broker_state { BROKER_LIVE, BROKER_STOPPING, BROKER_DEAD };

struct cluster_broker {
    int32_t id;
    int64_t epoch; /* the version at which it registered, so no two are alike */
    enum broker_state state;
    struct uuid directory_id;
    struct uuid process_id; /* tells a restart from a new connection */
    struct address address;
    char rack[RACK_NAME_MAX + 1]; /* empty if it has none */
};

struct cluster_partition {
    int32_t version; /* rises with every change */
    int32_t leader;
    int32_t leader_epoch;
    struct broker_set replicas; /* the first is the preferred leader */
    struct broker_set in_sync;

    /* While too few are in sync nothing more is committed, so those that leave then
     * still hold all that is, and can lead. Suspects did, but may have lost their tail. */
    struct broker_set eligible;
    struct broker_set suspects;

    struct broker_set joining; /* have never caught up, so they do not count yet */
    struct broker_set adding;  /* by the move under way */
    struct broker_set target;  /* of the move under way; empty if there is none */

    void *local; /* the owner's to use */
};

struct cluster_topic {
    struct list_link link;
    struct uuid id;
    char *name;
    int16_t wanted_replicas; /* it gains replicas up to this as brokers join */
    struct settings settings;
    struct config config; /* with the cluster's settings under its own */
    struct replica_list throttled[THROTTLE_SIDES];
    ARRAY(struct cluster_partition) partitions;
};

/* What Kafka calls dynamic broker settings. They go before those that a daemon was started with. */
struct altered_settings {
    int32_t broker; /* or ALL_BROKERS */
    struct settings settings;
};

/* Zeroed, and then given to cluster_init(). It must not move. */
struct cluster {
    struct uuid id;
    int64_t version;
    int64_t recovered_version;     /* that --recover last stepped to */
    ARRAY(struct run_record) runs; /* which run of a coordinator made which versions */
    struct settings settings;
    ARRAY(struct altered_settings) altered; /* none is empty */
    struct config config;
    ARRAY(struct cluster_broker) brokers; /* by id */
    struct list topics;                   /* oldest first */
    struct table topics_by_name;
    struct table topics_by_id;
    int32_t partition_count;
    struct access access;
};

/* How an owner hears of what a change does. The state is whole only once cluster_apply() returns,
 * so `changed` comes after all the rest, and may come twice for one partition. */
struct cluster_observer {
    void (*deleting)(void *owner, struct cluster_topic *topic);
    void (*changed)(void *owner, struct cluster_topic *topic, int32_t index);
    void *owner;
};

void cluster_init(struct cluster *cluster);
void cluster_free(struct cluster *cluster);

/* Fails, with ERROR_DATA, if the change does not fit. `observer` may be NULL. */
bool cluster_apply(struct cluster *cluster, const struct cluster_change *change,
                   const struct cluster_observer *observer, struct error *error);

/* Applies stored changes. Those that a snapshot before them covers are passed over. */
bool cluster_load(struct cluster *cluster, struct slice records, struct error *error);

/* All of the state as one change, which borrows from `cluster`. */
struct cluster_change cluster_snapshot(const struct cluster *cluster, struct arena *arena);

/* The pieces of a change, for the coordinator. Records borrow from what they describe. */
struct broker_record cluster_broker_record(const struct cluster_broker *broker);
struct topic_record cluster_topic_record(const struct cluster_topic *topic);
struct partition_record cluster_partition_record(const struct cluster_topic *topic, int32_t index);
struct cluster_broker *cluster_put_broker(struct cluster *cluster,
                                          const struct broker_record *record);
struct cluster_topic *cluster_put_topic(struct cluster *cluster, const struct topic_record *record);
void cluster_put_settings(struct cluster *cluster, const struct setting_record *records,
                          int32_t count);
void cluster_put_altered(struct cluster *cluster, const struct altered_record *record);
void cluster_put_run(struct cluster *cluster, struct run_record run);
void cluster_remove_broker(struct cluster *cluster, int32_t id);
void cluster_remove_topic(struct cluster *cluster, struct cluster_topic *topic);

/* Each is NULL if there is none. */
struct cluster_broker *cluster_broker(const struct cluster *cluster, int32_t id);
struct cluster_topic *cluster_topic(const struct cluster *cluster, struct slice name);
struct cluster_topic *cluster_topic_by_id(const struct cluster *cluster, struct uuid id);
struct cluster_partition *cluster_partition(const struct cluster_topic *topic, int32_t index);

/* Of a broker or of ALL_BROKERS. Empty if there are none. */
const struct settings *cluster_altered(const struct cluster *cluster, int32_t broker);

/* The text that a key of the cluster has, or that of a topic without its own. It may be null. */
struct slice cluster_setting(const struct cluster *cluster, const struct config_key *key);

/* A broker that it does not know is dead. */
enum broker_state cluster_broker_state(const struct cluster *cluster, int32_t id);

/* The run that made `version`; none if that is unknown. */
struct uuid cluster_run_of(const struct cluster *cluster, int64_t version);

/* Whether a state with that version and run is this one or an ancestor of it. */
bool cluster_descends_from(const struct cluster *cluster, int64_t version, struct uuid run);

/* How many must be in sync for anything to be committed. */
int32_t cluster_min_in_sync(const struct cluster_topic *topic,
                            const struct cluster_partition *partition);

#define CLUSTER_OFFSETS_TOPIC "__consumer_offsets"
#define CLUSTER_TRANSACTIONS_TOPIC "__transaction_state"

/* Whether the brokers themselves write it. */
bool cluster_topic_is_internal(struct slice name);
