/* Reads. Fresh bytes that are still in the page cache leave at once; for the
 * rest a worker reads and checks them first. */
#include "base/disk.h"
#include "log/query.h"

/* What one worker checks before others get their turn. */
#define COLD_MAX_BYTES (8 * MIB)

struct range {
    struct wire_source source;
    struct segment *segment;
    uint8_t copy[];
};

struct cold_read {
    struct query query;
    struct log_read *read;
    struct log_read request; /* the worker's copy */
    int64_t from;
    struct index_entry to;
    struct buffer bytes; /* kept only if the file lacks some */
};

static int range_file(struct wire_source *source)
{
    struct error ignored;
    return segment_fd(((struct range *)source)->segment, &ignored);
}

static void range_release(struct wire_source *source)
{
    struct range *range = (struct range *)source;
    if (range->segment) {
        range->segment->senders--;
        segment_release(range->segment);
    }
    memory_free(range);
}

static struct wire_source *file_range(struct segment *segment, int64_t from, int64_t to)
{
    struct range *range = MEMORY_NEW(struct range);
    range->source =
        (struct wire_source){(size_t)(to - from), NULL, from, range_file, range_release};
    range->segment = segment_retain(segment);
    segment->senders++;
    return &range->source;
}

static struct range *memory_range(size_t size)
{
    struct range *range = memory_allocate(sizeof *range + size);
    *range = (struct range){.source = {size, range->copy, 0, NULL, range_release}};
    return range;
}

static bool read_cached(struct segment *segment, uint8_t *bytes, size_t size, int64_t position)
{
    struct error ignored;
    int fd = segment_fd(segment, &ignored);
    return fd >= 0 && disk_read_cached(fd, bytes, size, position);
}

/* NULL if the bytes have left the cache. The oldest go first, so one tells for all. */
static struct wire_source *cached_range(struct segment *segment, int64_t from, int64_t to)
{
    size_t size = (size_t)(to - from);
    if (size > WIRE_COPIED_MAX_BYTES)
        return read_cached(segment, &(uint8_t){0}, 1, from) ? file_range(segment, from, to) : NULL;
    struct range *range = memory_range(size);
    if (read_cached(segment, range->copy, size, from))
        return &range->source;
    memory_free(range);
    return NULL;
}

/* The nearest place known without reading that is not after `offset` or `position`. */
static bool nearest_place(struct segment *segment, int64_t offset, int64_t position,
                          struct index_entry *place)
{
    *place = scan_end_of(&segment->facts);
    if (place->offset <= offset && place->position <= position)
        return true;
    const struct log *log = segment->log;
    const struct index_entry *best =
        index_find(&segment->index, (struct index_key){offset, position, INT64_MAX, -1});
    int appends = segment == ARRAY_LAST(log->segments) ? LOG_RECENT_APPENDS : 0;
    for (int i = -1; i < appends; i++) {
        const struct index_entry *recent = i < 0 ? &segment->read_to : &log->recent[i];
        if (recent->offset <= offset && recent->position <= position &&
            recent->position > (best ? best->position : 0))
            best = recent;
    }
    if (best)
        *place = *best;
    return best != NULL;
}

/* The last place that is not after `offset` or `position`, if the cache can tell. */
static bool find_place(struct segment *segment, int64_t offset, int64_t position,
                       struct index_entry *place)
{
    if (!nearest_place(segment, offset, position, place))
        return false;
    if (place->offset == offset || place->position == segment->facts.size)
        return true;

    /* Another entry would stand before any batch that starts beyond this. */
    uint8_t bytes[INDEX_INTERVAL_BYTES + BATCH_HEADER_BYTES];
    int64_t start = place->position;
    size_t size = (size_t)MIN((int64_t)sizeof bytes, segment->facts.size - start);
    if (!read_cached(segment, bytes, size, start))
        return false;
    while (place->position - start + BATCH_HEADER_BYTES <= (int64_t)size) {
        struct batch batch;
        struct slice rest = slice_after(slice_make(bytes, size), (size_t)(place->position - start));
        if (batch_parse(rest, &batch) > BATCH_PARTIAL ||
            place->position + (int64_t)batch.size > segment->facts.size)
            return false;
        if (batch_end_offset(&batch) > offset || place->position + (int64_t)batch.size > position)
            break;
        scan_step(place, &batch);
    }
    return true;
}

static bool read_fresh(struct segment *segment, struct log_read *read)
{
    struct index_entry from;
    struct index_entry to;
    if (segment->fresh_from == segment->facts.size ||
        !find_place(segment, read->offset, INT64_MAX, &from) || from.position < segment->fresh_from)
        return false;
    /* Any end will do that fills most of the room. */
    int64_t furthest = from.position + read->max_bytes;
    if ((!nearest_place(segment, read->limit_offset, furthest, &to) ||
         to.position - from.position < read->max_bytes * 3 / 4) &&
        !find_place(segment, read->limit_offset, furthest, &to))
        return false;
    if (to.position <= from.position) {
        if (!read->at_least_one)
            return true;
        uint8_t header[BATCH_HEADER_BYTES];
        struct batch batch;
        if (!read_cached(segment, header, sizeof header, from.position) ||
            batch_parse(slice_make(header, sizeof header), &batch) > BATCH_PARTIAL)
            return false;
        to = from;
        scan_step(&to, &batch);
        if (to.offset > read->limit_offset)
            return true;
    }
    segment->index_used = true;
    segment->read_to = to;
    read->source = to.position <= segment->facts.size
                       ? cached_range(segment, from.position, to.position)
                       : NULL;
    read->end_offset = read->source ? to.offset : read->offset;
    return read->source != NULL;
}

static void check_range(struct query *query, struct scan *scan)
{
    struct cold_read *cold = (struct cold_read *)query;
    const struct log_read *request = &cold->request;
    int64_t size = 0;
    while (size == 0 || (scan->at.offset < request->limit_offset && size < request->max_bytes)) {
        struct batch batch;
        enum scan_result result = query_next(query, scan, request->offset, &batch);
        if (result == SCAN_DAMAGE && size == 0)
            query->outcome = LOG_UNREADABLE;
        else if (result == SCAN_DAMAGE && request->audits)
            query->saw_damage = false; /* or it might be mended before the reader gets to it */
        if (result != SCAN_BATCH || batch_end_offset(&batch) > request->limit_offset ||
            (size + (int64_t)batch.size > request->max_bytes &&
             (size > 0 || !request->at_least_one)))
            return;
        if (query->patches)
            buffer_append(&cold->bytes, batch_bytes(&batch));
        size += (int64_t)batch.size;
        cold->to = scan->at;
        cold->from = cold->to.position - size;
    }
}

static struct wire_source *checked_range(const struct cold_read *cold)
{
    if (cold->bytes.size == 0)
        return file_range(cold->query.segment, cold->from, cold->to.position);
    struct range *range = memory_range(cold->bytes.size);
    memcpy(range->copy, cold->bytes.data, cold->bytes.size);
    return &range->source;
}

static void finish_cold_read(struct query *query)
{
    struct cold_read *cold = (struct cold_read *)query;
    struct log_read *read = cold->read;
    read->outcome = query->outcome;
    if (read->outcome == LOG_OK && cold->to.position > cold->from) {
        read->source = checked_range(cold);
        read->end_offset = cold->to.offset;
    }
    buffer_free(&cold->bytes);
    memory_free(cold);
    read->done(read->owner);
}

bool log_read(struct log *log, struct log_read *read)
{
    assert(!log->busy && read->offset >= log->start_offset &&
           read->limit_offset <= log->end_offset);
    read->outcome = LOG_OK;
    read->source = NULL;
    read->end_offset = read->offset;
    int32_t index = log_segment_after(log, read->offset);
    if (read->offset >= read->limit_offset || index == log->segments.count ||
        (read->max_bytes < BATCH_HEADER_BYTES && !read->at_least_one))
        return true;
    struct segment *segment = log->segments.items[index];
    read->has_gaps = segment->facts.has_gaps || segment->facts.base_offset > read->offset;
    read->max_bytes = MIN(MAX(read->max_bytes, 0), BATCH_MAX_BYTES);
    bool trusts_cache = !read->distrust && !log->store->flush_failed;
    if (trusts_cache && read_fresh(segment, read))
        return true;

    struct cold_read *cold = MEMORY_NEW(struct cold_read);
    cold->query =
        (struct query){.key = INDEX_KEY_ANY, .run = check_range, .done = finish_cold_read};
    cold->query.key.offset = read->offset;
    cold->read = read;
    cold->request = *read;
    cold->request.max_bytes = MIN(read->max_bytes, COLD_MAX_BYTES);
    query_start(&cold->query, segment);
    return false;
}
