/* Moving a log's start: on request, by age and by size. Records vanish one by
 * one; their files go when all of a segment has. */
#include "log/query.h"

struct size_query {
    struct query query;
    int64_t retention_bytes;
    int64_t offset;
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

static void find_size_limit(struct query *query, struct scan *scan)
{
    struct size_query *job = (struct size_query *)query;
    job->offset = scan->at.offset;
    for (struct batch batch;
         scan_next(scan, &batch) == SCAN_BATCH && scan->at.position <= query->key.position;)
        job->offset = scan->at.offset;
}

static void finish_size_query(struct query *query)
{
    struct size_query *job = (struct size_query *)query;
    struct log *log = query->segment->log;
    if (query->outcome == LOG_OK && !log->busy && log->settings.leads &&
        log->settings.retention_bytes == job->retention_bytes) {
        bool unchanged = log->size_checked_bytes == log->size_bytes;
        expire(log, job->offset);
        log->size_checked_bytes =
            unchanged && log->start_offset >= job->offset ? log->size_bytes : 0;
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
    int32_t index = 0;
    for (; index < log->segments.count - 1 && excess >= log->segments.items[index]->facts.size;
         index++)
        excess -= log->segments.items[index]->facts.size;

    log->size_checked_bytes = log->size_bytes;
    struct size_query *job = MEMORY_NEW(struct size_query);
    job->query =
        (struct query){.key = INDEX_KEY_ANY, .run = find_size_limit, .done = finish_size_query};
    job->query.key.position = excess;
    job->retention_bytes = log->settings.retention_bytes;
    query_start(&job->query, log->segments.items[index]);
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
