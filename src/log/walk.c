/* Showing a segment's batches to a caller, on a worker. */
#include "log/query.h"

struct walk_query {
    struct query query;
    struct log_walk *walk;
};

static void walk_segment(struct query *query, struct scan *scan)
{
    struct log_walk *walk = ((struct walk_query *)query)->walk;
    struct batch batch;
    enum scan_result result;
    while ((result = query_next(query, scan, walk->offset, &batch)) == SCAN_BATCH &&
           walk->visit(walk->owner, &batch))
        walk->offset = batch_end_offset(&batch);
    if (result == SCAN_END)
        walk->offset = MAX(walk->offset, query->facts.end_offset);
    else
        query->outcome = LOG_UNREADABLE;
}

static void finish_segment(struct query *query)
{
    struct log_walk *walk = ((struct walk_query *)query)->walk;
    walk->outcome = query->outcome;
    memory_free(query);
    walk->done(walk->owner);
}

bool log_walk(struct log *log, struct log_walk *walk)
{
    assert(!log->busy);
    walk->offset = MAX(walk->offset, log->start_offset);
    int32_t index = log_segment_after(log, walk->offset);
    if (index == log->segments.count)
        return true;
    struct walk_query *job = MEMORY_NEW(struct walk_query);
    job->query = (struct query){.key = INDEX_KEY_ANY, .run = walk_segment, .done = finish_segment};
    job->query.key.offset = walk->offset;
    job->walk = walk;
    query_start(&job->query, log->segments.items[index]);
    return false;
}
