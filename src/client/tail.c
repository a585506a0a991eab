/* Finding a topic's last records.
 *
 * Offsets cannot be counted back from the end: markers, aborted transactions and
 * compaction leave holes, and partitions fill at different rates. So the ends of
 * the partitions are read, and more of those that turn out to matter. */
#include "client/reader.h"
#include "client/selection.h"

#include <stdlib.h>

/* Records in a row with one timestamp. */
struct run {
    int64_t timestamp_ms;
    int64_t offset;
    int32_t count;
    int32_t stretch;
};

/* What has been read of one partition: from `scanned` to the end of its span. */
struct stretch {
    struct span *span;
    int64_t scanned;
    int64_t step;
    int64_t kept_from;
    int64_t oldest_ms; /* of the records found, or INT64_MAX */
};

struct search {
    struct source *source;
    struct stretch *stretches; /* by partition, less that of the first */
    int32_t count;
    ARRAY(struct run) runs;
};

static void note_record(struct search *search, int32_t stretch, const struct record *record)
{
    struct run *last = search->runs.count > 0 ? &ARRAY_LAST(search->runs) : NULL;
    if (last && last->stretch == stretch && last->timestamp_ms == record->timestamp_ms &&
        last->offset + last->count == record->offset && last->count < INT32_MAX)
        last->count++;
    else
        *ARRAY_PUSH(search->runs) = (struct run){record->timestamp_ms, record->offset, 1, stretch};
}

static bool scan(struct search *search, struct error *error)
{
    struct reader reader = {.source = search->source};
    enum source_status status;
    while ((status = reader_next_batch(&reader, true, error)) == SOURCE_READY)
        for (struct record record; reader_next(&reader, &record);)
            note_record(search, reader.span.partition - search->stretches[0].span->partition,
                        &record);
    reader_free(&reader);
    return status == SOURCE_END;
}

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int by_place_backwards(const void *left, const void *right)
{
    const struct run *a = left;
    const struct run *b = right;
    return a->stretch != b->stretch ? compare(b->stretch, a->stretch)
                                    : compare(b->offset, a->offset);
}

static int newest_first(const void *left, const void *right)
{
    const struct run *a = left;
    const struct run *b = right;
    return a->timestamp_ms != b->timestamp_ms ? compare(b->timestamp_ms, a->timestamp_ms)
                                              : by_place_backwards(a, b);
}

/* Keeps the newest `wanted` records found so far. Returns the timestamp of the
 * oldest of them, or INT64_MIN if there are too few. */
static int64_t choose(struct search *search, int64_t wanted)
{
    if (search->runs.count == 0)
        return INT64_MIN;
    for (int32_t i = 0; i < search->count; i++) {
        search->stretches[i].oldest_ms = INT64_MAX;
        search->stretches[i].kept_from = search->stretches[i].span->to;
    }
    /* No record counts as newer than one that follows it in its partition. */
    qsort(search->runs.items, (size_t)search->runs.count, sizeof(struct run), by_place_backwards);
    ARRAY_EACH (run, search->runs) {
        int64_t *oldest_ms = &search->stretches[run->stretch].oldest_ms;
        *oldest_ms = run->timestamp_ms = MIN(run->timestamp_ms, *oldest_ms);
    }
    qsort(search->runs.items, (size_t)search->runs.count, sizeof(struct run), newest_first);
    ARRAY_EACH (run, search->runs) {
        int64_t taken = MIN(run->count, wanted);
        search->stretches[run->stretch].kept_from = run->offset + run->count - taken;
        wanted -= taken;
        if (wanted == 0)
            return run->timestamp_ms;
    }
    return INT64_MIN;
}

/* Assigns an earlier part of each partition that may hold something newer than the threshold. */
static bool widen(struct search *search, int64_t threshold_ms)
{
    bool widened = false;
    for (struct stretch *each = search->stretches; each < search->stretches + search->count;
         each++) {
        struct span part = *each->span;
        if (each->scanned == part.from ||
            (threshold_ms > INT64_MIN && each->oldest_ms <= threshold_ms))
            continue;
        part.to = each->scanned;
        part.from = each->scanned -= MIN(each->step, each->scanned - part.from);
        part.from_beginning = true;
        each->step = MIN(each->step, INT64_MAX / 2) * 2;
        search->source->assign(search->source, &part);
        widened = true;
    }
    return widened;
}

static bool keep_topic_tail(struct search *search, struct span *spans, int64_t wanted,
                            struct error *error)
{
    int64_t most = 0;
    for (int32_t i = 0; i < search->count; i++) {
        search->stretches[i] =
            (struct stretch){.span = &spans[i],
                             .scanned = spans[i].to,
                             .step = MIN(wanted, INT64_MAX - 1) / search->count + 1,
                             .kept_from = spans[i].to,
                             .oldest_ms = INT64_MAX};
        if (__builtin_add_overflow(most, spans[i].to - spans[i].from, &most))
            most = INT64_MAX;
    }
    if (most <= wanted)
        return true;
    while (wanted > 0 && widen(search, choose(search, wanted)))
        if (!scan(search, error))
            return false;
    for (int32_t i = 0; i < search->count; i++)
        spans[i].from = search->stretches[i].kept_from;
    return true;
}

bool selection_keep_tail(struct source *source, int64_t count, struct spans *spans,
                         struct error *error)
{
    bool found = true;
    for (int32_t first = 0, end = 0; found && first < spans->list.count; first = end) {
        while (end < spans->list.count &&
               spans->list.items[end].topic == spans->list.items[first].topic)
            end++;
        struct search search = {.source = source, .count = end - first};
        search.stretches = memory_zeroed((size_t)search.count, sizeof *search.stretches);
        found = keep_topic_tail(&search, &spans->list.items[first], count, error);
        memory_free(search.stretches);
        ARRAY_FREE(search.runs);
    }
    return found;
}
