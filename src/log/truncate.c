/* Cutting a log back, in three steps while it is busy:
 *
 *   1. A worker finds the place and replays the producers' state up to it.
 *   2. The loop makes the change in memory.
 *   3. A worker writes the state file, and then cuts the files.
 *
 * The state file carries the journal's sequence number, which voids every earlier
 * entry for this log. After a crash inside step 3, the bytes beyond the cut look
 * like an unflushed tail, and the log is as if it had been cut less or not at all. */
#include "base/clock.h"
#include "base/disk.h"
#include "log/snapshot.h"

#include <errno.h>

struct cut {
    struct list_link link; /* while it waits for another try */
    struct log *log;
    int64_t offset;

    ARRAY(struct segment_facts) segments; /* up to the one that holds `offset` */
    int64_t now_ms;
    int64_t committed_offset;
    struct producers producers;
    struct index_entry place;
    bool found;
    struct error error;

    struct segment_facts last; /* all beyond this goes; its size is 0 if nothing stays */
    struct snapshot snapshot;
    bool applied;
};

static void free_cut(struct cut *cut)
{
    list_remove(&cut->link);
    ARRAY_FREE(cut->segments);
    producers_free(&cut->producers);
    log_release(cut->log);
    memory_free(cut);
}

/* Loads the newest producer file that serves, and returns the index of its segment. */
static int32_t load_producers(struct cut *cut)
{
    for (int32_t i = cut->segments.count - 1; i >= 0; i--) {
        struct path path =
            format_segment_file(cut->log->directory, &cut->segments.items[i], FORMAT_PRODUCERS);
        struct arena arena = {0};
        struct stored_producers stored;
        bool loaded = stored_load(&format_producers, path.text, &stored, &arena, &cut->error);
        if (loaded)
            producers_load(&cut->producers, &stored);
        arena_free(&arena);
        if (loaded)
            return i;
    }
    return 0;
}

static void replay_to_cut(void *owner)
{
    struct cut *cut = owner;
    producers_free(&cut->producers);
    cut->found = true;
    for (int32_t i = load_producers(cut); cut->found && i < cut->segments.count; i++) {
        struct scan scan;
        cut->found = scan_open(&scan, cut->log->directory, &cut->segments.items[i], &cut->error);
        if (!cut->found)
            break;
        enum scan_result result = SCAN_END;
        struct batch batch;
        for (cut->place = scan.at;
             cut->place.offset < cut->offset && (result = scan_next(&scan, &batch)) == SCAN_BATCH &&
             scan.at.offset <= cut->offset;
             cut->place = scan.at) {
            producers_apply(&cut->producers, &batch, cut->now_ms);
            producers_trim(&cut->producers, INT64_MAX, cut->committed_offset);
        }
        if (result == SCAN_DAMAGE)
            cut->found = scan_damage_error(&scan, &cut->error);
        scan_close(&scan);
    }
}

static bool remove_segments_beyond(const struct cut *cut, struct error *error)
{
    const char *directory = cut->log->directory;
    struct file_names list;
    bool removed = file_list(directory, &list, error);
    for (int32_t i = list.names.count - 1; removed && i >= 0; i--) {
        struct segment_facts facts;
        if (!format_parse_segment_name(list.names.items[i], FORMAT_SEGMENT, &facts.base_offset) ||
            (cut->last.size > 0 && facts.base_offset <= cut->last.base_offset))
            continue;
        facts.generation = format_generation_of(list.names.items[i]);
        struct path path = format_segment_file(directory, &facts, FORMAT_SEGMENT);
        removed = (segment_remove_sidecars(directory, &facts) &&
                   (disk_remove(path.text) || errno == ENOENT)) ||
                  error_system(error, "cannot remove %s", path.text);
    }
    file_names_free(&list);
    return removed;
}

static bool shorten_last_segment(const struct cut *cut, struct error *error)
{
    if (cut->last.size == 0)
        return true;
    struct path path = format_segment_file(cut->log->directory, &cut->last, FORMAT_SEGMENT);
    int fd = disk_open(path.text, DISK_WRITE);
    if (fd < 0)
        return errno == ENOENT || error_system(error, "cannot open %s", path.text);
    bool shortened = disk_truncate(fd, cut->last.size) && store_flush_segment(cut->log->store, fd);
    disk_close(fd);
    return shortened || error_system(error, "cannot cut %s", path.text);
}

static void cut_files(void *owner)
{
    struct cut *cut = owner;
    struct snapshot *snapshot = &cut->snapshot;
    const char *directory = cut->log->directory;

    /* The index goes first and for good: it would point into whatever is written next. */
    if (cut->last.size > 0)
        disk_remove(format_segment_file(directory, &cut->last, FORMAT_INDEX).text);
    snapshot_write(snapshot, 1);
    if (snapshot->written)
        snapshot->fatal = !remove_segments_beyond(cut, &snapshot->error) ||
                          !file_flush_directory(directory, &snapshot->error) ||
                          !shorten_last_segment(cut, &snapshot->error);
}

static void end_cut(void *owner)
{
    struct cut *cut = owner;
    struct log *log = cut->log;
    bool done = cut->snapshot.written && !cut->snapshot.fatal;
    snapshot_finish(&cut->snapshot);
    if (!done) {
        list_append(&log->store->cuts, &cut->link);
        return;
    }
    log->flushed_offset = log->end_offset;
    log->busy = false;
    log_write_note(log);
    store_changed(log);
    free_cut(cut);
}

/* The log stays due for a checkpoint, which must not drop its journal before this is written. */
static void write_cut(struct cut *cut)
{
    snapshot_take(&cut->snapshot, cut->log);
    store_submit(cut->log->store, LANE_CHECKPOINT, cut_files, end_cut, cut);
}

/* Drops the segments from `index` on, and all that is known of offsets from `end_offset` on. */
static void forget_from(struct log *log, int32_t index, int64_t end_offset)
{
    while (log->segments.count > index) {
        struct segment *segment = log->segments.items[--log->segments.count];
        log->size_bytes -= segment->facts.size;
        segment_revoke(segment);
    }
    log->end_offset = end_offset;
    log->flushed_offset = MIN(log->flushed_offset, end_offset);
    log->committed_offset = MIN(log->committed_offset, end_offset);
    log->everywhere_offset = MIN(log->everywhere_offset, end_offset);
    log->cleaning.cleaned_offset = MIN(log->cleaning.cleaned_offset, end_offset);
    log->cleaning.waiting_offset = MIN(log->cleaning.waiting_offset, end_offset);
    epochs_truncate(&log->epochs, end_offset);
    arrivals_truncate(&log->arrivals, end_offset);
    memset(log->recent, 0, sizeof log->recent);
}

static void apply(struct cut *cut)
{
    struct log *log = cut->log;
    cut->applied = true;
    if (log->segments.count > 0)
        cut->last = ARRAY_LAST(log->segments)->facts;
    ARRAY_EACH (segment, log->segments)
        (*segment)->promised_bytes = (*segment)->facts.size;
    log->flush_directly = false;
    write_cut(cut);
}

static void empty(struct cut *cut, int64_t offset)
{
    struct log *log = cut->log;
    forget_from(log, 0, offset);
    checkpoint_forget_log(log);
    log->start_offset = log->committed_offset = log->flushed_offset = offset;
    log->epochs.starts.count = log->arrivals.spans.count = 0;
    log->purged_offset = 0;
    producers_free(&log->producers);
    apply(cut);
}

static void shorten(struct cut *cut)
{
    struct log *log = cut->log;
    int32_t index = cut->segments.count - 1;
    struct segment *old = log->segments.items[index];
    struct segment_facts facts = old->facts;
    facts.size = cut->place.position;
    facts.end_offset = cut->place.offset;
    facts.max_timestamp_ms = cut->place.max_timestamp_ms;

    /* With nothing left of this segment, the log ends where the one before does. */
    int64_t end_offset = facts.size > 0 ? facts.end_offset
                         : index > 0    ? log->segments.items[index - 1]->facts.end_offset
                                        : log->start_offset;
    if (end_offset <= log->start_offset) {
        empty(cut, MIN(end_offset, cut->offset));
        return;
    }
    struct segment *kept = facts.size > 0 ? segment_create(log, &facts) : NULL;
    if (kept) {
        kept->saved_bytes = kept->index_saved_bytes = 0;
        kept->index_from = MIN(old->index_from, facts.size);
        ARRAY_ASSIGN(kept->index.entries, old->index.entries);
        kept->index.entries.count = ARRAY_RANK(kept->index.entries, position, facts.size - 1);
    }
    forget_from(log, index, end_offset);
    if (kept) {
        *ARRAY_PUSH(log->segments) = kept;
        log->size_bytes += facts.size;
    }

    ARRAY_ASSIGN(cut->producers.aborted, log->producers.aborted);
    cut->producers.aborted.count =
        ARRAY_RANK(cut->producers.aborted, marker_offset, end_offset - 1);
    producers_free(&log->producers);
    log->producers = cut->producers;
    cut->producers = (struct producers){0};
    apply(cut);
}

static void after_replay(void *owner)
{
    struct cut *cut = owner;
    struct log *log = cut->log;
    if (log->gone) {
        free_cut(cut);
    } else if (cut->found) {
        shorten(cut);
    } else if (cut->error.kind == ERROR_DATA && !log->store->flush_failed) {
        log->busy = false;
        log_report_damage(log, &cut->error);
        commit_flush(log);
        store_changed(log);
        free_cut(cut);
    } else {
        hush_notice(&log->store->faults, "%s; trying again", cut->error.message);
        list_append(&log->store->cuts, &cut->link);
    }
}

/* The worker reads the files alone, so they must be whole first. */
static void start_replay(struct cut *cut)
{
    struct store *store = cut->log->store;
    if (log_has_unwritten(cut->log))
        list_append(&store->cuts, &cut->link);
    else
        store_submit(store, LANE_READ, replay_to_cut, after_replay, cut);
}

static struct cut *begin_cut(struct log *log, int64_t offset)
{
    assert(!log->busy && !log->gone);
    log->busy = true;
    log->cut_count++;
    log->journaled_bytes = 0;
    list_remove(&log->commit_link);
    cleaner_cancel(log->store, log);
    struct cut *cut = MEMORY_NEW(struct cut);
    cut->log = log_retain(log);
    cut->offset = offset;
    cut->now_ms = clock_wall_ms();
    cut->committed_offset = MIN(log->committed_offset, offset);
    return cut;
}

void log_reset(struct log *log, int64_t offset)
{
    empty(begin_cut(log, offset), offset);
}

void log_truncate(struct log *log, int64_t offset)
{
    assert(offset < log->end_offset);
    if (offset <= log->start_offset) {
        log_reset(log, offset);
        return;
    }
    struct cut *cut = begin_cut(log, offset);
    for (int32_t i = 0, last = log_segment_after(log, offset); i <= last; i++)
        *ARRAY_PUSH(cut->segments) = log->segments.items[i]->facts;
    start_replay(cut);
}

void truncate_retry(struct store *store)
{
    for (size_t left = store->cuts.count; !store->failed && left > 0; left--) {
        struct cut *cut = LIST_SHIFT(&store->cuts, struct cut, link);
        if (cut->log->gone)
            free_cut(cut);
        else if (cut->applied)
            write_cut(cut);
        else
            start_replay(cut);
    }
}

void truncate_abandon(struct store *store)
{
    LIST_EACH (cut, &store->cuts, struct cut, link)
        free_cut(cut);
}
