#include "broker/partition.h"

#include "base/clock.h"
#include "broker/link.h"

enum kafka_error partition_find(const struct broker *broker, const struct cluster_topic *topic,
                                int32_t index, int32_t leader_epoch, bool any_role,
                                struct partition **partition)
{
    const struct cluster_partition *state = cluster_partition(topic, index);
    *partition = NULL;
    if (state == NULL)
        return KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    struct partition *local = state->local;
    if (local == NULL || broker->stage >= STAGE_CLOSING)
        return KAFKA_NOT_LEADER_OR_FOLLOWER;
    if (leader_epoch >= 0 && leader_epoch != state->leader_epoch)
        return leader_epoch < state->leader_epoch ? KAFKA_FENCED_LEADER_EPOCH
                                                  : KAFKA_UNKNOWN_LEADER_EPOCH;
    if (!local->leads && (!any_role || local->log->busy))
        return KAFKA_NOT_LEADER_OR_FOLLOWER;
    *partition = local;
    return KAFKA_NONE;
}

enum kafka_error partition_refuse_beyond(const struct partition *partition, enum kafka_error code)
{
    return link_is_up(partition->broker->link) || partition_state(partition)->replicas.count == 1
               ? code
               : KAFKA_NOT_LEADER_OR_FOLLOWER;
}

struct leader_view partition_view(const struct partition *partition)
{
    const struct log *log = partition->log;
    return (struct leader_view){log->start_offset, log->committed_offset, log_safe_offset(log),
                                log->end_offset, clock_steady_ms()};
}

void partition_tell_watches(struct partition *partition, enum partition_event event)
{
    LIST_EACH (watch, &partition->watches, struct partition_watch, link) {
        if (event == EVENT_ROLE)
            list_remove(&watch->link);
        watch->changed(watch, event);
    }
}

static int64_t reached(const struct partition *partition, enum wait_kind kind)
{
    if (kind == WAIT_SAFE)
        return log_safe_offset(partition->log);
    if (kind == WAIT_COMMITTED)
        return partition->log->committed_offset;
    struct leader_view view = partition_view(partition);
    return leader_trimmed_offset(&partition->leader, &partition->broker->cluster, &view);
}

bool partition_await(struct partition *partition, enum wait_kind kind, struct partition_wait *wait)
{
    assert(partition->leads);
    if (wait->offset <= reached(partition, kind))
        return false;
    list_append(&partition->waits[kind], &wait->link);
    return true;
}

void partition_give_up(struct partition_wait *wait)
{
    if (wait->link.list == NULL)
        return;
    list_remove(&wait->link);
    wait->done(wait, KAFKA_REQUEST_TIMED_OUT);
}

void partition_end_waits(struct partition *partition, enum wait_kind kind, enum kafka_error code)
{
    for (struct partition_wait *wait;
         (wait = LIST_SHIFT(&partition->waits[kind], struct partition_wait, link));)
        wait->done(wait, code);
}

/* They stand in order of offset, but for retries, which then wait a little longer. */
static void end_reached_waits(struct partition *partition, enum wait_kind kind)
{
    int64_t offset = reached(partition, kind);
    for (struct partition_wait *wait;
         (wait = LIST_ITEM(partition->waits[kind].first, struct partition_wait, link)) &&
         wait->offset <= offset;) {
        list_remove(&wait->link);
        wait->done(wait, KAFKA_NONE);
    }
}

void partition_advance(struct partition *partition)
{
    struct log *log = partition->log;
    if (!partition->leads)
        return;
    struct leader_view view = partition_view(partition);
    int64_t committed_offset = leader_committed_offset(&partition->leader, &view);
    if (committed_offset > log->committed_offset) {
        log_commit(log, committed_offset);
        partition_tell_watches(partition, EVENT_COMMITTED);
    }
    view.committed_offset = committed_offset;
    int64_t everywhere_offset =
        log->settings.compaction.enabled ? leader_everywhere_offset(&partition->leader, &view) : 0;
    if (everywhere_offset != log->everywhere_offset) {
        log->everywhere_offset = everywhere_offset;
        partition_tell_watches(partition, EVENT_COMMITTED);
    }
    if (partition->announced_start != log->start_offset) {
        partition->announced_start = log->start_offset;
        partition_tell_watches(partition, EVENT_TRIMMED);
    }
    for (int kind = 0; kind < WAIT_KINDS; kind++)
        if (partition->waits[kind].count > 0)
            end_reached_waits(partition, (enum wait_kind)kind);
}

void partition_review(struct partition *partition)
{
    if (partition->leader.followers.count == 0)
        return;
    struct leader_view view = partition_view(partition);
    if (leader_review(&partition->leader, &partition->broker->cluster, &view))
        link_send_update(partition->broker->link, partition);
}

void partition_follower_fetched(struct partition *partition, struct follower_progress *follower,
                                int64_t broker_epoch, int64_t safe_offset, int64_t start_offset)
{
    struct leader_view view = partition_view(partition);
    leader_fetched(follower, broker_epoch, safe_offset, start_offset, &view);
    if (!broker_set_has(&partition->leader.in_sync, follower->id))
        partition_review(partition);
    partition_advance(partition);
}

static void report_failure(struct broker *broker, const struct error *error)
{
    broker->meters.failed_appends++;
    hush_notice(&broker->disk_faults, "%s; records are refused until %s", error->message,
                error_is_disk_full(error) ? "there is room: see 'A full disk' in mq-operations(7)"
                                          : "that is put right");
}

enum kafka_error partition_append(struct partition *partition, struct batch *batch, uint8_t *bytes)
{
    batch_stamp(batch, bytes, partition->log->end_offset, partition->leader_epoch);
    return partition_append_stamped(partition, slice_make(bytes, batch->size), NULL);
}

enum kafka_error partition_append_stamped(struct partition *partition, struct slice batches,
                                          const struct arrivals *arrivals)
{
    assert(partition->leads);
    struct log *log = partition->log;
    struct error error;
    int64_t end_offset = log->end_offset;
    if (!log_append(log, batches, arrivals, &error)) {
        report_failure(partition->broker, &error);
        return KAFKA_STORAGE_ERROR;
    }
    partition->meter->volume.records_in +=
        log->end_offset - MAX(end_offset, bytes_load64(batches.data));
    partition->meter->volume.bytes_in += (int64_t)batches.size;
    partition_tell_watches(partition, EVENT_APPENDED);
    if (log_safe_offset(log) == log->end_offset)
        partition_advance(partition);
    return KAFKA_NONE;
}

enum kafka_error partition_refuse_read(const struct partition *partition, enum log_outcome outcome)
{
    bool stays =
        partition_state(partition)->replicas.count == 1 || partition->harm == HARM_TOLERATED;
    return outcome == LOG_UNREADABLE && stays ? KAFKA_CORRUPT_MESSAGE : KAFKA_STORAGE_ERROR;
}
