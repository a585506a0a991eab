#include "log/segment.h"

#include "base/disk.h"
#include "log/internal.h"

#include <errno.h>

/* For an answer under way to be taken. Past that its connection ends, and the reader asks again. */
#define LINGER_TICKS 10

struct segment *segment_create(struct log *log, const struct segment_facts *facts)
{
    struct segment *segment = MEMORY_NEW(struct segment);
    *segment = (struct segment){
        .facts = *facts,
        .log = log_retain(log),
        .references = 1,
        .fd = -1,
        .promised_bytes = facts->size,
        .saved_bytes = facts->size,
        .name_flushed = facts->size > 0,
        .index_from = facts->size,
        .index_saved_bytes = facts->size,
        .fresh_from = facts->size,
        .fresh_next = facts->size,
        .closed = facts->generation > 0,
    };
    return segment;
}

struct segment *segment_create_empty(struct log *log, int64_t base_offset, int64_t created_ms)
{
    return segment_create(log, &(struct segment_facts){.base_offset = base_offset,
                                                       .end_offset = base_offset,
                                                       .max_timestamp_ms = -1,
                                                       .created_ms = created_ms});
}

struct segment *segment_retain(struct segment *segment)
{
    segment->references++;
    return segment;
}

static void close_fd(struct segment *segment)
{
    if (segment->fd < 0 || segment->pins > 0)
        return;
    list_remove(&segment->open_link);
    disk_close(segment->fd);
    segment->fd = -1;
    segment->log->store->open_count--;
}

static void let_file_go(struct segment *segment)
{
    segment->revoked = true;
    list_remove(&segment->lingering_link);
    close_fd(segment);
    if (!uuid_is_none(segment->trash_name))
        trash_remove(segment->log->store, segment->trash_name);
    segment->trash_name = (struct uuid){0};
}

void segment_release(struct segment *segment)
{
    if (--segment->references > 0)
        return;
    let_file_go(segment);
    ARRAY_FREE(segment->index.entries);
    patches_free(&segment->patches);
    log_release(segment->log);
    memory_free(segment);
}

static struct path path_of(const struct segment *segment)
{
    if (!uuid_is_none(segment->trash_name))
        return trash_path(segment->log->store, segment->trash_name);
    return format_segment_file(segment->log->directory, &segment->facts, FORMAT_SEGMENT);
}

static bool open_fd(struct segment *segment, enum disk_mode mode, struct error *error)
{
    struct store *store = segment->log->store;
    while (store->open_count >= store->options.open_files_max && store->idle_files.count > 0)
        close_fd(LIST_ITEM(store->idle_files.first, struct segment, open_link));
    struct path path = path_of(segment);
    segment->fd = disk_open(path.text, mode);
    if (segment->fd < 0)
        return error_system(error, "cannot open %s", path.text);
    store->open_count++;
    list_append(&store->idle_files, &segment->open_link);
    return true;
}

int segment_fd(struct segment *segment, struct error *error)
{
    if (segment->revoked || segment->log->gone) {
        error_set(error, ERROR_RETRY, "the segment is no longer part of its log");
        return -1;
    }
    if (segment->fd < 0)
        return open_fd(segment, DISK_WRITE, error) ? segment->fd : -1;
    if (segment->pins == 0) {
        list_remove(&segment->open_link);
        list_append(&segment->log->store->idle_files, &segment->open_link);
    }
    return segment->fd;
}

bool segment_create_file(struct segment *segment, struct error *error)
{
    return log_make_directory(segment->log, error) && open_fd(segment, DISK_REPLACE, error);
}

void segment_pin(struct segment *segment)
{
    segment_retain(segment)->pins++;
    list_remove(&segment->open_link);
}

void segment_unpin(struct segment *segment)
{
    if (--segment->pins == 0)
        list_append(&segment->log->store->idle_files, &segment->open_link);
    segment_release(segment);
}

void segment_add(struct segment *segment, const struct batch *batch)
{
    struct segment_facts *facts = &segment->facts;
    struct index_entry place = scan_end_of(facts);
    index_offer(&segment->index, place);
    facts->has_gaps |= batch->base_offset != facts->end_offset;
    scan_step(&place, batch);
    facts->end_offset = place.offset;
    facts->size = place.position;
    facts->max_timestamp_ms = place.max_timestamp_ms;
}

void segment_revoke(struct segment *segment)
{
    segment->revoked = true;
    close_fd(segment);
    segment_release(segment);
}

bool segment_remove_sidecars(const char *directory, const struct segment_facts *facts)
{
    static const char *const suffixes[] = {FORMAT_INDEX, FORMAT_PRODUCERS};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (!disk_remove(format_segment_file(directory, facts, suffixes[i]).text) &&
            errno != ENOENT)
            return false;
    return true;
}

void segment_discard(struct segment *segment)
{
    /* Renaming is quick and frees the name now; freeing the blocks is a worker's job. */
    if (!segment->log->gone && !segment->revoked) {
        segment_remove_sidecars(segment->log->directory, &segment->facts);
        struct path path = path_of(segment);
        struct uuid name = uuid_random();
        if (disk_rename(path.text, trash_path(segment->log->store, name).text)) {
            segment->trash_name = name;
        } else {
            disk_remove(path.text);
            segment->revoked = true; /* another file may get its name */
        }
    }
    segment->discarded_tick = segment->log->store->tick_count;
    list_append(&segment->log->store->lingering, &segment->lingering_link);
    segment_release(segment);
}

void segment_end_lingering(struct store *store)
{
    LIST_EACH (segment, &store->lingering, struct segment, lingering_link)
        if (store->tick_count - segment->discarded_tick > LINGER_TICKS &&
            segment->references == segment->senders)
            let_file_go(segment);
}

void segment_age(struct segment *segment)
{
    bool idle = !segment->index_used && segment->fresh_next == segment->facts.size;
    if (idle && segment->index_saved_bytes == segment->facts.size) {
        ARRAY_FREE(segment->index.entries);
        segment->index_from = segment->facts.size;
    }
    if (!segment->unwritten && segment->references == 1)
        patches_free(&segment->patches);
    segment->index_used = false;
    segment->fresh_from = segment->fresh_next;
    segment->fresh_next = segment->facts.size;
}
