#include "log/snapshot.h"

#include "base/disk.h"

#include <errno.h>

static void encode_state(const struct log *log, struct buffer *out)
{
    struct arena arena = {0};
    struct stored_log stored = {
        .topic_id = log->id.topic_id,
        .partition = log->id.partition,
        .sequence = log->store->journal.sequence,
        .note = log_describe(log),
        .producers = producers_save(&log->producers, &arena),
        .cleaning = log->cleaning,
    };
    ARRAY_EACH (segment, log->segments)
        WIRE_PUSH_VALUE(&arena, stored.segments, (*segment)->facts);
    WIRE_BORROW(stored.epochs, log->epochs.starts);
    WIRE_BORROW(stored.arrivals, log->arrivals.spans);
    WIRE_BORROW(stored.aborted, log->producers.aborted);
    stored_encode(&format_log, &stored, out);
    arena_free(&arena);
}

void snapshot_take(struct snapshot *snapshot, struct log *log)
{
    *snapshot = (struct snapshot){
        .log = log_retain(log), .first = !log->has_state, .generation = log->cleaning.generation};
    encode_state(log, &snapshot->state);
    ARRAY_EACH (each, log->segments) {
        struct segment *segment = *each;
        if (segment->saved_bytes == segment->facts.size)
            continue;
        struct unsaved *unsaved = ARRAY_PUSH(snapshot->segments);
        unsaved->segment = segment_retain(segment);
        unsaved->facts = segment->facts;
        unsaved->index_from = segment->index_from;
        unsaved->patches = segment->unwritten ? &segment->patches : NULL;
        unsaved->is_new = segment->saved_bytes == 0;
        ARRAY_ASSIGN(unsaved->index.entries, segment->index.entries);
    }
}

static void save_index(struct unsaved *unsaved, const char *directory)
{
    /* A file would cost more than scanning so little. */
    unsaved->index_saved = unsaved->facts.size <= 4 * INDEX_INTERVAL_BYTES;
    if (unsaved->index_saved)
        return;
    if (unsaved->index_from > 0) {
        struct scan scan;
        struct error ignored;
        if (!scan_open(&scan, directory, &unsaved->facts, &ignored))
            return;
        struct index head = {0};
        index_load(&head, &scan, directory, unsaved->index_from);
        index_prepend(&unsaved->index, &head);
        scan_close(&scan);
    }
    unsaved->index_saved = index_save(&unsaved->index, directory, &unsaved->facts);
}

/* With `wait` false it only starts to. */
static bool flush_segment(struct snapshot *snapshot, const struct unsaved *unsaved, bool wait)
{
    struct path path =
        format_segment_file(snapshot->log->directory, &unsaved->facts, FORMAT_SEGMENT);
    if (unsaved->patches && !patches_write(unsaved->patches, path.text, &snapshot->error))
        return false;
    int fd = disk_open(path.text, DISK_READ);
    if (fd < 0) /* a reader will report a missing one */
        return errno == ENOENT || error_system(&snapshot->error, "cannot open %s", path.text);
    if (wait)
        snapshot->fatal = !store_flush_segment(snapshot->log->store, fd);
    else
        disk_start_flush(fd);
    disk_close(fd);
    return !snapshot->fatal || error_system(&snapshot->error, "cannot flush %s", path.text);
}

static struct path state_path(const struct snapshot *snapshot)
{
    return path_format("%s/" LOG_STATE_FILE, snapshot->log->directory);
}

static bool begin_writing(struct snapshot *snapshot)
{
    const char *directory = snapshot->log->directory;
    if (!disk_make_directory(directory) && errno != EEXIST)
        return error_system(&snapshot->error, "cannot create %s", directory);
    ARRAY_EACH (unsaved, snapshot->segments)
        if (!flush_segment(snapshot, unsaved, false))
            return false;
    return file_draft(state_path(snapshot).text, buffer_slice(&snapshot->state), &snapshot->error);
}

/* The state must not reach the disk before the files that it names. */
static bool flush_named_files(struct snapshot *snapshot)
{
    const struct log *log = snapshot->log;
    bool new_segment = false;
    ARRAY_EACH (unsaved, snapshot->segments) {
        if (!flush_segment(snapshot, unsaved, true))
            return false;
        new_segment |= unsaved->is_new;
    }
    return (!new_segment || file_flush_directory(log->directory, &snapshot->error)) &&
           (!snapshot->first || file_flush_directory(log->store->directory, &snapshot->error));
}

static bool adopt_state(struct snapshot *snapshot)
{
    ARRAY_EACH (unsaved, snapshot->segments)
        save_index(unsaved, snapshot->log->directory);
    return file_adopt_draft(state_path(snapshot).text, &snapshot->error);
}

static bool make_state_last(struct snapshot *snapshot)
{
    return file_flush_directory(snapshot->log->directory, &snapshot->error);
}

/* All take each step together, so that one commit of the file system's journal serves them all. */
void snapshot_write(struct snapshot *snapshots, int count)
{
    static bool (*const steps[])(struct snapshot * snapshot) = {begin_writing, flush_named_files,
                                                                adopt_state, make_state_last};
    for (size_t step = 0; step < COUNT_OF(steps); step++) {
        for (struct snapshot *each = snapshots; each < snapshots + count; each++) {
            if (step > 0 && !each->written)
                continue;
            each->written = steps[step](each);
            each->fatal |= !each->written && !error_is_disk_full(&each->error) &&
                           each->error.number != EMFILE && each->error.number != ENFILE;
        }
    }
}

void snapshot_finish(struct snapshot *snapshot)
{
    struct log *log = snapshot->log;
    ARRAY_EACH (unsaved, snapshot->segments) {
        struct segment *segment = unsaved->segment;
        if (snapshot->written) {
            segment->saved_bytes = unsaved->facts.size;
            segment->name_flushed = true;
            segment->unwritten = false;
            if (unsaved->index_saved)
                segment->index_saved_bytes = unsaved->facts.size;
        }
        segment_release(segment);
        ARRAY_FREE(unsaved->index.entries);
    }
    if (snapshot->fatal)
        store_fail(log->store, &snapshot->error);
    if (snapshot->written) {
        log->has_state = log->has_directory = true;
        if (snapshot->first)
            log_write_note(log);
        if (snapshot->generation == log->cleaning.generation)
            cleaner_discard_replaced(log);
    } else if (!log->gone) {
        checkpoint_note_change(log, 0);
    }
    ARRAY_FREE(snapshot->segments);
    buffer_free(&snapshot->state);
    log_release(log);
}
