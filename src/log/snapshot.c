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

static bool flush_segment(struct snapshot *snapshot, const struct unsaved *unsaved)
{
    struct path path =
        format_segment_file(snapshot->log->directory, &unsaved->facts, FORMAT_SEGMENT);
    int fd = disk_open(path.text, DISK_READ);
    if (fd < 0) /* a reader will report a missing one */
        return errno == ENOENT || error_system(&snapshot->error, "cannot open %s", path.text);
    snapshot->fatal = !store_flush_segment(snapshot->log->store, fd);
    disk_close(fd);
    return !snapshot->fatal || error_system(&snapshot->error, "cannot flush %s", path.text);
}

static bool write_files(struct snapshot *snapshot)
{
    const char *directory = snapshot->log->directory;
    struct error *error = &snapshot->error;
    if (!disk_make_directory(directory) && errno != EEXIST)
        return error_system(error, "cannot create %s", directory);
    bool new_segment = false;
    ARRAY_EACH (unsaved, snapshot->segments) {
        if (!flush_segment(snapshot, unsaved))
            return false;
        save_index(unsaved, directory);
        new_segment |= unsaved->is_new;
    }
    /* The state must not reach the disk before the files that it names. */
    if ((new_segment && !file_flush_directory(directory, error)) ||
        (snapshot->first && !file_flush_directory(snapshot->log->store->directory, error)))
        return false;
    return file_replace(path_format("%s/" LOG_STATE_FILE, directory).text,
                        buffer_slice(&snapshot->state), error);
}

void snapshot_write(struct snapshot *snapshot)
{
    snapshot->written = write_files(snapshot);
    const struct error *error = &snapshot->error;
    if (!snapshot->written && !error_is_disk_full(error) && error->number != EMFILE &&
        error->number != ENFILE)
        snapshot->fatal = true;
}

void snapshot_finish(struct snapshot *snapshot)
{
    struct log *log = snapshot->log;
    ARRAY_EACH (unsaved, snapshot->segments) {
        struct segment *segment = unsaved->segment;
        if (snapshot->written) {
            segment->saved_bytes = unsaved->facts.size;
            segment->name_flushed = true;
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
