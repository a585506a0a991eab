/* Finding a record by its timestamp. */
#include "log/query.h"
#include "record/record.h"

struct time_query {
    struct query query;
    struct log_search *search;
    int64_t offset;
    int64_t timestamp_ms;
};

static bool search_batch(struct time_query *job, struct record_reader *reader,
                         const struct batch *batch)
{
    const struct index_key *key = &job->query.key;
    struct record record;
    if (!record_find_time(reader, batch, key->floor_offset, key->timestamp_ms, &record))
        return false;
    job->offset = record.offset;
    job->timestamp_ms = record.timestamp_ms;
    return true;
}

static void search_segment(struct query *query, struct scan *scan)
{
    struct record_reader reader = {0};
    struct batch batch;
    enum scan_result result;
    do
        result = query_next(query, scan, query->key.floor_offset, &batch);
    while (result == SCAN_BATCH && !search_batch((struct time_query *)query, &reader, &batch));
    if (result == SCAN_DAMAGE)
        query->outcome = LOG_UNREADABLE;
    record_reader_free(&reader);
}

static bool search_from(struct log *log, struct log_search *search, int64_t offset);

static void finish_segment(struct query *query)
{
    struct time_query job = *(struct time_query *)query;
    struct log_search *search = job.search;
    memory_free(query);
    search->outcome = job.query.outcome;
    search->offset = job.offset;
    if (job.offset >= 0)
        search->timestamp_ms = job.timestamp_ms;
    /* The segment's late records can all lie below the log's start. */
    else if (search->outcome == LOG_OK &&
             !search_from(job.query.segment->log, search, job.query.facts.end_offset))
        return;
    search->done(search->owner);
}

static bool search_from(struct log *log, struct log_search *search, int64_t offset)
{
    offset = MAX(offset, log->start_offset);
    for (int32_t i = log_segment_after(log, offset); i < log->segments.count; i++) {
        struct segment *segment = log->segments.items[i];
        if (segment->facts.max_timestamp_ms < search->timestamp_ms)
            continue;
        struct time_query *job = MEMORY_NEW(struct time_query);
        job->query.key = (struct index_key){INT64_MAX, INT64_MAX, search->timestamp_ms, offset};
        job->query.run = search_segment;
        job->query.done = finish_segment;
        job->search = search;
        job->offset = -1;
        query_start(&job->query, segment);
        return false;
    }
    return true;
}

bool log_search(struct log *log, struct log_search *search)
{
    assert(!log->busy && search->timestamp_ms >= 0);
    search->outcome = LOG_OK;
    search->offset = -1;
    return search_from(log, search, log->start_offset);
}
