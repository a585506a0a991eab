#include "log/query.h"

enum scan_result query_next(struct query *query, struct scan *scan, int64_t offset,
                            struct batch *batch)
{
    for (;;) {
        enum scan_result result = scan_next(scan, batch);
        if (result == SCAN_END || (result == SCAN_BATCH && batch_end_offset(batch) > offset))
            return result;
        if (result == SCAN_BATCH)
            continue;
        query->saw_damage = true;
        scan_damage_error(scan, &query->error);
        struct index_entry place = scan->at;
        if (place.offset < offset)
            scan_skip_damage(scan);
        if (place.offset >= offset || scan->at.offset > offset) {
            scan->at = place;
            return SCAN_DAMAGE;
        }
    }
}

static void run(void *owner)
{
    struct query *query = owner;
    const char *directory = query->segment->log->directory;
    struct scan scan;
    if (!scan_open(&scan, directory, &query->facts, &query->error)) {
        query->outcome = LOG_FAILED;
        return;
    }
    scan.epochs = &query->epochs;
    scan.window.patches = query->patches;
    if (query->index_from > 0) {
        index_load(&query->head, &scan, directory, query->index_from);
        const struct index_entry *entry = index_find(&query->head, query->key);
        query->start = entry ? *entry : query->start;
    }
    scan.at = query->start;
    query->run(query, &scan);
    scan_close(&scan);
}

static void done(void *owner)
{
    struct query *query = owner;
    struct segment *segment = query->segment;
    struct log *log = segment->log;
    if (segment->revoked || segment->replaced || log->gone ||
        segment->facts.end_offset <= log->start_offset)
        query->outcome = LOG_CHANGED;
    else if (query->outcome == LOG_FAILED)
        hush_notice(&log->store->faults,
                    "%s; readers will try again. If this goes on, check the disk",
                    query->error.message);
    else if (query->saw_damage && log->store->flush_failed)
        query->outcome = LOG_FAILED; /* the next start puts the bytes back from the journal */
    else if (query->saw_damage)
        log_report_damage(log, &query->error);

    if (query->head.entries.count > 0 && query->index_from == segment->index_from) {
        index_prepend(&segment->index, &query->head);
        segment->index_from = 0;
    }
    ARRAY_FREE(query->head.entries);
    ARRAY_FREE(query->epochs.starts);
    query->done(query);
    segment_release(segment);
}

void query_start(struct query *query, struct segment *segment)
{
    const struct index_entry *entry = index_find(&segment->index, query->key);
    query->segment = segment_retain(segment);
    query->facts = segment->facts;
    query->patches = segment->unwritten ? &segment->patches : NULL;
    query->start = entry ? *entry : scan_start_of(&segment->facts);
    query->index_from = entry ? 0 : segment->index_from;
    ARRAY_ASSIGN(query->epochs.starts, segment->log->epochs.starts);
    segment->index_used = true;
    store_submit(segment->log->store, LANE_READ, run, done, query);
}
