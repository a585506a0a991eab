/* Between offsets and stored bytes. */
#include "log/query.h"

struct place_query {
    struct query query;
    struct log_place *place;
    int64_t earlier_bytes; /* of the segments before this one */
    struct index_entry found;
};

static void find_place(struct query *query, struct scan *scan)
{
    struct place_query *job = (struct place_query *)query;
    job->found = scan->at;
    for (struct batch batch; scan_next(scan, &batch) == SCAN_BATCH &&
                             scan->at.position <= query->key.position &&
                             scan->at.offset <= query->key.offset;)
        job->found = scan->at;
}

static void finish(struct query *query)
{
    struct place_query *job = (struct place_query *)query;
    struct log_place *place = job->place;
    place->outcome = query->outcome;
    place->offset = job->found.offset;
    place->bytes_before = job->earlier_bytes + job->found.position;
    memory_free(job);
    place->done(place->owner);
}

bool log_locate(struct log *log, struct log_place *place)
{
    int64_t earlier_bytes = 0;
    ARRAY_EACH (segment, log->segments) {
        const struct segment_facts *facts = &(*segment)->facts;
        if (facts->end_offset <= place->offset &&
            facts->size <= place->bytes_before - earlier_bytes) {
            earlier_bytes += facts->size;
            continue;
        }
        struct place_query *job = MEMORY_NEW(struct place_query);
        job->query = (struct query){.key = INDEX_KEY_ANY, .run = find_place, .done = finish};
        job->query.key.offset = place->offset;
        job->query.key.position = place->bytes_before - earlier_bytes;
        job->place = place;
        job->earlier_bytes = earlier_bytes;
        query_start(&job->query, *segment);
        return false;
    }
    place->outcome = LOG_OK;
    place->offset = log->end_offset;
    place->bytes_before = earlier_bytes;
    return true;
}
