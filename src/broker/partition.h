/* A replica that this broker holds: its log, and its part as leader or follower.
 * partition_role.c keeps that part in step with the cluster, and partition.c is what a
 * leader does. Callbacks made from here must not call back in; they defer a task. */
#pragma once

#include "broker/state.h"
#include "replica/leader.h"

enum wait_kind {
    WAIT_SAFE,      /* flushed here, unless the topic opts out */
    WAIT_COMMITTED, /* on every in-sync replica */
    WAIT_TRIMMED,   /* deleted on every live replica */
    WAIT_KINDS,
};

/* Someone waits for all records below `offset` to get that far. list_remove() cancels it. */
struct partition_wait {
    struct list_link link;
    int64_t offset;
    void (*done)(struct partition_wait *wait, enum kafka_error code);
};

enum partition_event {
    EVENT_APPENDED,
    EVENT_COMMITTED,
    EVENT_TRIMMED,
    EVENT_ROLE, /* its role or epoch has changed, or it is going; the watch has ended */
};

/* A reader that wants to hear of changes. list_remove() cancels it. */
struct partition_watch {
    struct list_link link;
    void (*changed)(struct partition_watch *watch, enum partition_event event);
};

/* What copier.c knows of a partition that it copies. */
struct following {
    struct copier *copier; /* NULL unless it follows */
    struct list_link member_link;
    struct list_link queue_link; /* has news for the leader, or rests after an error */
    bool in_session;
    bool distrust;
    bool complained;
    int64_t purged_offset; /* the leader's, when the copying began from nothing */
    int64_t told_offset;
    int64_t told_safe_offset;
    int64_t told_start_offset;
};

struct partition {
    struct list_link link;
    struct broker *broker;
    struct cluster_topic *topic;
    int32_t index;
    struct log *log;
    struct topic_meter *meter;
    int32_t leader_epoch; /* in which it took up its role */
    bool opening;
    bool was_busy;
    int64_t announced_start;

    bool leads;
    struct leader leader;
    struct list waits[WAIT_KINDS];
    struct list watches;
    struct host *host; /* while it leads a partition of an internal topic */

    struct following following;

    /* A harmed replica tells the coordinator, and once out of the in-sync set copies itself afresh.
     */
    enum { HARM_NONE, HARM_UNTOLD, HARM_TOLERATED, HARM_ACKNOWLEDGED, HARM_WIPING } harm;
    int32_t harm_version;
    struct list_link update_link;
};

static inline struct cluster_partition *partition_state(const struct partition *partition)
{
    return &partition->topic->partitions.items[partition->index];
}

/* Finds a partition that this broker leads, or with `any_role` holds. `topic` may be
 * NULL. `leader_epoch` is the one that the client knows, or -1. */
enum kafka_error partition_find(const struct broker *broker, const struct cluster_topic *topic,
                                int32_t index, int32_t leader_epoch, bool any_role,
                                struct partition **partition);

/* A leader's append of one checked batch at `bytes`, which gets its offset and epoch here. */
enum kafka_error partition_append(struct partition *partition, struct batch *batch, uint8_t *bytes);

/* The same for batches that have theirs, as log_append() takes them. */
enum kafka_error partition_append_stamped(struct partition *partition, struct slice batches,
                                          const struct arrivals *arrivals);

/* False, with no call to `done`, if the wait is over already. */
bool partition_await(struct partition *partition, enum wait_kind kind, struct partition_wait *wait);

/* Ends a wait that is still going on, with KAFKA_REQUEST_TIMED_OUT. */
void partition_give_up(struct partition_wait *wait);

/* A follower's fetch, with a log that agrees with the leader's. */
void partition_follower_fetched(struct partition *partition, struct follower_progress *follower,
                                int64_t broker_epoch, int64_t safe_offset, int64_t start_offset);

/* Tells of a start or a high watermark that may have moved, and ends the waits that are over. */
void partition_advance(struct partition *partition);

/* Looks for followers that should join or leave the in-sync set. */
void partition_review(struct partition *partition);

void partition_tell_watches(struct partition *partition, enum partition_event event);
void partition_end_waits(struct partition *partition, enum wait_kind kind, enum kafka_error code);
struct leader_view partition_view(const struct partition *partition);

/* The answer to a request that goes beyond the end of a leader's log. `code` makes a client give
 * up or start over, so a leader that may have a successor says to look for that instead. */
enum kafka_error partition_refuse_beyond(const struct partition *partition, enum kafka_error code);

/* The answer to a read that has failed. Damage makes a client give up, so a leader that is about to
 * be replaced for it says to try again instead. */
enum kafka_error partition_refuse_read(const struct partition *partition, enum log_outcome outcome);

/* partition_role.c: events from the store, the link and the broker. */
void partition_log_changed(struct partition *partition);
void partition_proposal_answered(struct partition *partition, int32_t epoch, int32_t version);
void partition_harm_acknowledged(struct partition *partition);
bool partition_needs_report(const struct partition *partition);
void partitions_changed(void *broker, struct cluster_topic *topic, int32_t index);
void partitions_topic_deleting(void *broker, struct cluster_topic *topic);
void partitions_brokers_changed(struct broker *broker);
void partitions_tick(struct broker *broker);
bool partitions_have_waiters(const struct broker *broker);

/* Whether the cluster's state gives this broker that replica. */
bool partitions_include(const struct broker *broker, struct log_id id);

/* Before registering: after a crash, logs that do not flush may have lost their tails. */
void partitions_doubt_unflushed(struct broker *broker);
void partitions_open_all(struct broker *broker);
void partitions_close_all(struct broker *broker);
