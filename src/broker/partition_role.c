/* Keeps each replica's part in step with the cluster's state and its log's health. */
#include "base/notice.h"
#include "broker/copier.h"
#include "broker/host.h"
#include "broker/link.h"
#include "broker/partition.h"

static void resign(struct partition *partition)
{
    partition->leads = false;
    leader_free(&partition->leader);
    for (int kind = 0; kind < WAIT_KINDS; kind++)
        partition_end_waits(partition, (enum wait_kind)kind, KAFKA_NOT_LEADER_OR_FOLLOWER);
}

static void lead(struct partition *partition)
{
    const struct cluster_partition *state = partition_state(partition);
    struct log *log = partition->log;
    struct leader_view view = partition_view(partition);
    partition->leads = true;
    epochs_begin(&log->epochs, state->leader_epoch, log->end_offset);
    leader_update(&partition->leader, partition->topic, state, &view);
    partition_advance(partition);
    if (!leader_has_enough_in_sync(&partition->leader))
        partition_end_waits(partition, WAIT_COMMITTED, KAFKA_NOT_ENOUGH_REPLICAS_AFTER_APPEND);
    partition_review(partition);
    hosts_lead(partition);
}

static void configure_log(const struct partition *partition, bool leads)
{
    const struct config *config = &partition->topic->config;
    bool expires = config->cleanup_policy & CLEANUP_DELETE;
    struct compaction_settings compaction = {
        .enabled = config->cleanup_policy & CLEANUP_COMPACT,
        .dirty_ratio = (double)config->min_cleanable_dirty_ratio / CONFIG_RATIO_ONE,
        .min_lag_ms = config->min_compaction_lag_ms,
        .max_lag_ms = config->max_compaction_lag_ms,
        .delete_retention_ms = config->delete_retention_ms,
    };
    log_configure(partition->log,
                  &(struct log_settings){
                      .segment_bytes = config->segment_bytes,
                      .segment_ms = config->segment_ms,
                      .retention_ms = expires ? config->retention_ms : -1,
                      .retention_bytes = expires ? config->retention_bytes : -1,
                      .flush_messages = config->flush_messages,
                      .flush_ms = config->flush_ms == INT64_MAX ? -1 : config->flush_ms,
                      .compaction = compaction,
                      .leads = leads && !config->mirror_enable, /* its source trims it */
                      .sole = partition_state(partition)->replicas.count == 1,
                  });
}

static void tend_harm(struct partition *partition)
{
    const struct cluster_partition *state = partition_state(partition);
    struct log *log = partition->log;
    int32_t self = partition->broker->identity.broker_id;
    if (log->busy)
        return;
    /* An operator has made it lead with nothing, or it has been emptied. */
    if (partition->harm == HARM_WIPING ||
        (log->health == LOG_LOST && state->leader == self && partition->harm == HARM_ACKNOWLEDGED))
        log_set_health(log, LOG_HEALTHY);

    if (log->health < LOG_DAMAGED) {
        partition->harm = HARM_NONE;
    } else if (partition->harm == HARM_NONE ||
               (partition->harm == HARM_TOLERATED && partition->harm_version != state->version)) {
        partition->harm = HARM_UNTOLD;
    } else if (partition->harm == HARM_ACKNOWLEDGED && state->leader == self) {
        partition->harm = HARM_TOLERATED;
        partition->harm_version = state->version;
    } else if (partition->harm == HARM_ACKNOWLEDGED && state->leader != NO_BROKER) {
        notice("%s-%d is damaged here; copying it afresh from broker %d", log->topic,
               partition->index, state->leader);
        partition->harm = HARM_WIPING;
        log_reset(log, 0);
    }
}

bool partition_needs_report(const struct partition *partition)
{
    return partition->harm == HARM_UNTOLD ||
           (partition_state(partition)->leader == NO_BROKER && !partition->log->busy);
}

static void refresh(struct partition *partition)
{
    struct broker *broker = partition->broker;
    const struct cluster_partition *state = partition_state(partition);
    int32_t self = broker->identity.broker_id;
    tend_harm(partition);
    partition->was_busy = partition->log->busy;

    bool leads = state->leader == self && !partition->log->busy;
    /* A harmed replica must not catch up, or it would be let back in. */
    bool follows = state->leader != self && state->leader != NO_BROKER &&
                   (partition->harm == HARM_NONE || broker_set_has(&state->in_sync, self));
    bool new_epoch = partition->leader_epoch != state->leader_epoch;
    if (new_epoch || leads != partition->leads)
        partition_tell_watches(partition, EVENT_ROLE);
    partition->leader_epoch = state->leader_epoch;
    configure_log(partition, leads);

    if (new_epoch || !follows)
        copier_leave(partition);
    if (partition->leads && !leads)
        resign(partition);
    if (leads)
        lead(partition);
    if (follows)
        copier_follow(partition, state->leader);
    if (partition_needs_report(partition))
        link_send_update(broker->link, partition);
}

static void finish_opening(struct partition *partition)
{
    struct broker *broker = partition->broker;
    if (!partition->opening)
        return;
    partition->opening = false;
    if (--broker->partitions_opening > 0)
        return;
    for (struct task *task; (task = LIST_SHIFT(&broker->after_opening, struct task, link));)
        task_defer(task, broker->loop, task->run, task->owner);
}

void partition_log_changed(struct partition *partition)
{
    const struct log *log = partition->log;
    bool harmed = log->health >= LOG_DAMAGED;
    if (partition->was_busy || harmed != (partition->harm != HARM_NONE))
        refresh(partition);
    if (!log->busy)
        finish_opening(partition);
    partition_advance(partition);
    copier_log_changed(partition);
}

void partition_proposal_answered(struct partition *partition, int32_t epoch, int32_t version)
{
    leader_proposal_answered(&partition->leader, epoch, version);
    partition_advance(partition);
}

void partition_harm_acknowledged(struct partition *partition)
{
    const struct cluster_partition *state = partition_state(partition);
    if (partition->harm != HARM_UNTOLD)
        return;
    int32_t self = partition->broker->identity.broker_id;
    bool kept = broker_set_has(&state->in_sync, self) || broker_set_has(&state->eligible, self);
    partition->harm = kept ? HARM_TOLERATED : HARM_ACKNOWLEDGED;
    partition->harm_version = state->version;
    if (state->leader != NO_BROKER)
        refresh(partition);
}

static void open_partition(struct broker *broker, struct cluster_topic *topic, int32_t index)
{
    struct log_id id = {topic->id, index};
    struct log *log = store_find(broker->store, id);
    struct partition *partition = MEMORY_NEW(struct partition);
    *partition = (struct partition){
        .broker = broker,
        .topic = topic,
        .index = index,
        .log = log ? log : store_create(broker->store, id, slice_text(topic->name)),
        .meter = meters_hold_topic(&broker->meters, topic),
        .leader_epoch = -1,
        .opening = log == NULL,
    };
    broker->partitions_opening += partition->opening;
    partition->log->owner = partition_state(partition)->local = partition;
    list_append(&broker->partitions, &partition->link);

    /* The registration has told the coordinator, which no longer counts on this log. */
    if (partition->log->health == LOG_SUSPECT)
        log_set_health(partition->log, LOG_HEALTHY);
}

static void close_partition(struct partition *partition, bool delete)
{
    partition_tell_watches(partition, EVENT_ROLE);
    copier_leave(partition);
    resign(partition);
    finish_opening(partition);
    list_remove(&partition->update_link);
    list_remove(&partition->link);
    partition->log->owner = partition_state(partition)->local = NULL;
    meters_release_topic(&partition->broker->meters, partition->meter);
    if (delete)
        store_delete(partition->broker->store, partition->log);
    memory_free(partition);
}

void partitions_changed(void *owner, struct cluster_topic *topic, int32_t index)
{
    struct broker *broker = owner;
    const struct cluster_partition *state = &topic->partitions.items[index];
    if (!broker_set_has(&state->replicas, broker->identity.broker_id)) {
        if (state->local)
            close_partition(state->local, true);
        return;
    }
    if (state->local == NULL)
        open_partition(broker, topic, index);
    refresh(state->local);
}

void partitions_topic_deleting(void *owner, struct cluster_topic *topic)
{
    hosts_topic_deleted(owner);
    ARRAY_EACH (state, topic->partitions)
        if (state->local)
            close_partition(state->local, true);
}

void partitions_tick(struct broker *broker)
{
    if (broker->cluster.brokers.count < 2)
        return;
    LIST_EACH (partition, &broker->partitions, struct partition, link) {
        if (partition->leader.followers.count > 0) {
            partition_review(partition);
            partition_advance(partition);
        }
    }
}

void partitions_brokers_changed(struct broker *broker)
{
    copiers_check_addresses(broker);
    partitions_tick(broker);
}

bool partitions_have_waiters(const struct broker *broker)
{
    LIST_EACH (partition, &broker->partitions, struct partition, link)
        if (partition->waits[WAIT_SAFE].count + partition->waits[WAIT_COMMITTED].count > 0)
            return true;
    return false;
}

void partitions_doubt_unflushed(struct broker *broker)
{
    broker->remembered_nothing = broker->cluster.version == 0;
    size_t position = 0;
    for (struct log *log;
         !store_was_closed(broker->store) && (log = store_next(broker->store, &position));) {
        if (log->laxity != LOG_STRICT && log->health == LOG_HEALTHY)
            log_set_health(log, LOG_SUSPECT);
    }
}

bool partitions_include(const struct broker *broker, struct log_id id)
{
    const struct cluster_partition *state =
        cluster_partition(cluster_topic_by_id(&broker->cluster, id.topic_id), id.partition);
    return state && broker_set_has(&state->replicas, broker->identity.broker_id);
}

/* Logs of topics that were deleted, and of replicas that were moved, while it was away. */
static void remove_leftovers(struct broker *broker)
{
    ARRAY(struct log *) leftovers = {0};
    size_t position = 0;
    for (struct log *log; (log = store_next(broker->store, &position));)
        if (!partitions_include(broker, log->id))
            *ARRAY_PUSH(leftovers) = log;
    /* With no memory of its own it could not tell whether the coordinator is behind. */
    ARRAY_EACH (log, leftovers)
        (broker->remembered_nothing ? store_set_aside : store_delete)(broker->store, *log);
    ARRAY_FREE(leftovers);
}

void partitions_open_all(struct broker *broker)
{
    remove_leftovers(broker);
    LIST_EACH (topic, &broker->cluster.topics, struct cluster_topic, link)
        for (int32_t i = 0; i < topic->partitions.count; i++)
            partitions_changed(broker, topic, i);
}

void partitions_close_all(struct broker *broker)
{
    LIST_EACH (partition, &broker->partitions, struct partition, link)
        close_partition(partition, false);
}
