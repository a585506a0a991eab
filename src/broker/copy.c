#include "broker/copy.h"

#include "base/notice.h"
#include "replica/divergence.h"

#include <inttypes.h>

static bool complain(struct partition *partition, const char *why)
{
    if (!partition->following.complained)
        hush_notice_many(
            &partition->broker->copy_faults, "cannot copy %s-%d from broker %d: %s; trying again",
            partition->topic->name, partition->index, partition_state(partition)->leader, why);
    partition->following.complained = true;
    return false;
}

static void cut(struct partition *partition, int64_t offset, bool whole)
{
    struct log *log = partition->log;
    if (offset < log->committed_offset && log->committed_offset > log->start_offset)
        notice("%s-%d: the leader lacks committed offsets %" PRId64 " to %" PRId64 "; cutting them",
               log->topic, partition->index, offset, log->committed_offset - 1);
    partition_tell_watches(partition, EVENT_ROLE);
    if (whole)
        log_reset(log, offset);
    else if (log->settings.compaction.enabled && offset < log->committed_offset)
        log_reset(log, MIN(offset, log->start_offset)); /* what goes may have superseded others */
    else
        log_truncate(log, offset);
}

/* The sound batches at the front of `records` that go on from the log's end. */
static struct slice sound_prefix(const struct partition *partition, struct slice records,
                                 bool has_gaps)
{
    const struct log *log = partition->log;
    int64_t end_offset = log->end_offset;
    int32_t epoch = log_last_epoch(log);
    bool empty = log->size_bytes == 0;
    size_t size = 0;
    struct batch batch;
    for (struct slice rest = records; batch_next(&rest, &batch); empty = false) {
        bool follows = batch.base_offset >= end_offset
                           ? has_gaps || batch.base_offset == end_offset
                           : empty && batch_end_offset(&batch) > end_offset;
        if (!follows || batch.leader_epoch < epoch ||
            batch.leader_epoch > partition->leader_epoch || !batch_intact(&batch))
            break;
        end_offset = batch_end_offset(&batch);
        epoch = batch.leader_epoch;
        size += batch.size;
    }
    return slice_make(records.data, size);
}

static bool append(struct partition *partition, const struct fetch_response_partition *answer)
{
    struct slice batches = sound_prefix(partition, answer->records.bytes, answer->has_gaps);
    bool whole = batches.size == answer->records.bytes.size;
    bool checked_by_leader = partition->following.distrust;
    partition->following.distrust = !whole;
    if (batches.size == 0)
        return !checked_by_leader || complain(partition, "what it sends does not fit this log");

    struct arrivals arrivals = {0};
    ARRAY_EACH (span, answer->arrivals)
        *ARRAY_PUSH(arrivals.spans) =
            (struct arrival){span->end_offset, span->time_ms, span->time_ms};
    struct error error;
    bool appended = log_append(partition->log, batches, &arrivals, &error);
    ARRAY_FREE(arrivals.spans);
    partition->broker->meters.failed_appends += !appended;
    if (!appended)
        return complain(partition, error.message);
    partition->following.complained = false;
    return true;
}

/* A leader keeps a tombstone or marker until every assigned replica has it. That leaves out one
 * that was not assigned at the time, or began its copy elsewhere. If such a replica went on from
 * its end it would keep deleted keys for good, so it starts again. */
static bool has_missed_purge(struct partition *partition, int64_t purged_offset)
{
    struct log *log = partition->log;
    struct following *following = &partition->following;
    if (purged_offset <= log->end_offset || purged_offset == following->purged_offset)
        return false;
    if (log->size_bytes > 0)
        return true;
    following->purged_offset = purged_offset;
    log_set_purged(log, purged_offset);
    return false;
}

bool copy_take_answer(struct partition *partition, const struct fetch_response_partition *answer)
{
    struct log *log = partition->log;
    if (answer->error_code == KAFKA_OFFSET_OUT_OF_RANGE && answer->log_start_offset >= 0) {
        cut(partition, answer->log_start_offset, true);
        return true;
    }
    if (answer->error_code != KAFKA_NONE)
        return !kafka_error_retriable(answer->error_code) &&
               complain(partition, kafka_error_text(answer->error_code));
    if (answer->diverging_epoch.end_offset >= 0) {
        struct epoch_start theirs = {answer->diverging_epoch.epoch,
                                     answer->diverging_epoch.end_offset};
        int64_t offset = divergence_cut_offset(&log->epochs, log->end_offset, theirs);
        if (offset >= log->end_offset)
            return complain(partition, "it asks for a cut beyond the end");
        cut(partition, offset, false);
        return true;
    }

    if (has_missed_purge(partition, answer->purged_offset)) {
        notice(
            "%s-%d may have missed deletions that compaction has since removed; copying it afresh",
            log->topic, partition->index);
        partition_tell_watches(partition, EVENT_ROLE);
        log_reset(log, answer->log_start_offset);
        return true;
    }

    bool appended = answer->records.bytes.size == 0 || append(partition, answer);
    int64_t committed_offset = MIN(answer->high_watermark, log->end_offset);
    if (committed_offset > log->committed_offset) {
        log_commit(log, committed_offset);
        partition_tell_watches(partition, EVENT_COMMITTED);
    }
    log->everywhere_offset = MIN(answer->everywhere_offset, log->committed_offset);
    log_trim(log, MIN(answer->log_start_offset, log->committed_offset));
    return appended;
}
