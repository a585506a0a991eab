/* Moving a log's start: on request, by age and by size. Records vanish one by
 * one; their files go when all of a segment has. */
#include "log/internal.h"

struct size_query {
    struct log_place place;
    struct log *log;
    int64_t retention_bytes;
};

/* Says whether any segment went. */
static bool move_start(struct log *log, int64_t offset)
{
    assert(offset <= log->committed_offset);
    log->start_offset = offset;
    log->needs_note = true;
    epochs_trim(&log->epochs, offset);
    arrivals_trim(&log->arrivals, offset);
    producers_trim(&log->producers, offset, log->committed_offset);

    int32_t count = log_segment_after(log, offset);
    for (int32_t i = 0; i < count; i++) {
        log->size_bytes -= log->segments.items[i]->facts.size;
        checkpoint_discard_after(log->segments.items[i]);
    }
    ARRAY_REMOVE(log->segments, 0, count);
    log->size_checked_bytes = 0;
    return count > 0;
}

void log_trim(struct log *log, int64_t offset)
{
    assert(!log->busy);
    if (offset > log->start_offset)
        move_start(log, offset);
    if (log->needs_note) /* retention may have got there first, and not yet told the journal */
        log_write_note(log);
}

/* An open transaction is never cut into. */
static void expire(struct log *log, int64_t offset)
{
    offset = MIN(offset, log_stable_offset(log));
    if (offset <= log->start_offset)
        return;
    if (move_start(log, offset))
        log_write_note(log);
    store_changed(log);
}

static void finish_size_query(void *owner)
{
    struct size_query *job = owner;
    struct log *log = job->log;
    if (job->place.outcome == LOG_OK && !log->busy && log->settings.leads &&
        log->settings.retention_bytes == job->retention_bytes) {
        bool unchanged = log->size_checked_bytes == log->size_bytes;
        expire(log, job->place.offset);
        log->size_checked_bytes =
            unchanged && log->start_offset >= job->place.offset ? log->size_bytes : 0;
    } else {
        log->size_checked_bytes = 0;
    }
    memory_free(job);
}

/* Keeps the newest retention.bytes, and the rest of the batch that they start in. */
static void expire_by_size(struct log *log)
{
    int64_t excess = log->size_bytes - log->settings.retention_bytes;
    if (excess <= 0 || log->size_checked_bytes == log->size_bytes)
        return;
    log->size_checked_bytes = log->size_bytes;
    struct size_query *job = MEMORY_NEW(struct size_query);
    *job = (struct size_query){
        {INT64_MAX, excess, finish_size_query, job, LOG_OK}, log, log->settings.retention_bytes};
    if (log_locate(log, &job->place))
        finish_size_query(job);
}

void retention_apply(struct log *log, int64_t now_ms)
{
    if (!log->settings.leads)
        return;
    if (log->settings.retention_ms >= 0)
        expire(log, arrivals_end_by(&log->arrivals, now_ms - log->settings.retention_ms));
    if (log->settings.retention_bytes >= 0)
        expire_by_size(log);
}
