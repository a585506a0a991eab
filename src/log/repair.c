#include "log/repair.h"

#include "base/disk.h"
#include "log/archive.h"
#include "log/snapshot.h"
#include "record/builder.h"

#include <inttypes.h>

#define OPEN_FILES 64

struct repair {
    const struct repair_options *options;
    struct loop *loop;
    struct store *store;
    struct path aside; /* empty until something is set aside */
    bool failed;
    struct error failure;
};

/* A file being written front to back. */
struct draft {
    struct path path;
    int fd;
    int64_t size;
};

static bool draft_open(struct draft *draft, struct path path, struct error *error)
{
    *draft = (struct draft){path, disk_open(path.text, DISK_REPLACE), 0};
    return draft->fd >= 0 || error_system(error, "cannot create %s", path.text);
}

static bool draft_add(struct draft *draft, struct slice bytes, struct error *error)
{
    if (!disk_write(draft->fd, bytes, draft->size))
        return error_system(error, "cannot write %s", draft->path.text);
    draft->size += (int64_t)bytes.size;
    return true;
}

/* Flushes it if all went well, and otherwise removes it. */
static bool draft_close(struct draft *draft, bool written, struct error *error)
{
    written = written &&
              (disk_flush(draft->fd) || error_system(error, "cannot flush %s", draft->path.text));
    disk_close(draft->fd);
    if (!written)
        disk_remove(draft->path.text);
    return written;
}

static bool set_aside(struct repair *repair, const struct log *log, struct scan *scan, int64_t from,
                      struct path *path, struct error *error)
{
    if (repair->aside.text[0] == '\0' && !trash_set_aside(repair->store, &repair->aside, error))
        return false;
    struct path directory = path_format("%s%s", repair->aside.text, strrchr(log->directory, '/'));
    *path = path_format("%s%s.at-%" PRId64, directory.text, strrchr(scan->path.text, '/'), from);
    struct draft draft;
    if (!file_make_directories(directory.text, error) || !draft_open(&draft, *path, error))
        return false;
    bool written = true;
    while (written && from + draft.size < scan->at.position) {
        struct slice bytes = window_at(&scan->window, from + draft.size, 1);
        bytes.size = MIN(bytes.size, (size_t)(scan->at.position - from - draft.size));
        if (bytes.size == 0)
            break;
        written = draft_add(&draft, bytes, error);
    }
    return draft_close(&draft, written, error) && file_flush_directory(directory.text, error);
}

static bool fill_gap(struct draft *draft, const struct log *log, int64_t from, int64_t to,
                     struct error *error)
{
    struct builder builder = {0};
    bool written = true;
    while (written && from < to) {
        /* One batch belongs to one epoch. */
        int32_t epoch = epochs_at(&log->epochs, from);
        int64_t end = MIN(to, from + INT32_MAX);
        if (epoch >= 0)
            end = MIN(end, MAX(epochs_end_of(&log->epochs, epoch, end).offset, from + 1));
        builder_reset(&builder);
        builder.batch.base_offset = from;
        builder.batch.last_offset_delta = (int32_t)(end - from - 1);
        builder.batch.leader_epoch = epoch;
        written = draft_add(draft, builder_finish(&builder), error);
        from = end;
    }
    builder_free(&builder);
    return written;
}

/* Passes one stretch of damage. With no `draft` it only tells of it. */
static bool pass_damage(struct repair *repair, const struct log *log, struct scan *scan,
                        struct draft *draft, struct error *error)
{
    struct index_entry from = scan->at;
    bool has_bytes = window_at(&scan->window, from.position, 1).size > 0;
    scan_skip_damage(scan);
    struct repair_finding finding = {log, from.offset, scan->at.offset, NULL, draft == NULL};
    struct path path;
    if (draft && has_bytes) {
        if (!set_aside(repair, log, scan, from.position, &path, error))
            return false;
        finding.saved_as = path.text;
    }
    repair->options->found(repair->options->owner, &finding);
    return draft == NULL || fill_gap(draft, log, from.offset, scan->at.offset, error);
}

enum pass { PASS_LOOK, PASS_TELL, PASS_COPY };

/* Goes through a segment, and sets `damaged` if it is. */
static bool go_through(struct repair *repair, const struct segment *segment, enum pass pass,
                       struct draft *draft, bool *damaged, struct error *error)
{
    const struct log *log = segment->log;
    struct scan scan;
    if (!scan_open(&scan, log->directory, &segment->facts, error))
        return false;
    scan.epochs = &log->epochs;
    bool going = true;
    struct batch batch;
    for (enum scan_result result; going && (result = scan_next(&scan, &batch)) != SCAN_END;) {
        if (result == SCAN_BATCH) {
            going = pass != PASS_COPY || draft_add(draft, batch_bytes(&batch), error);
            continue;
        }
        *damaged = true;
        if (pass == PASS_LOOK)
            break;
        going = pass_damage(repair, log, &scan, draft, error);
    }
    scan_close(&scan);
    return going;
}

/* The new file is never the longer one. So after a crash before the state file is
 * written, the segment only looks cut short, and another repair finishes the job. */
static bool rewrite(struct repair *repair, struct segment *segment, struct error *error)
{
    struct log *log = segment->log;
    struct path path = format_segment_file(log->directory, &segment->facts, FORMAT_SEGMENT);
    struct draft draft;
    if (!log_make_directory(log, error) ||
        !draft_open(&draft, path_format("%s.new", path.text), error) ||
        !draft_close(&draft, go_through(repair, segment, PASS_COPY, &draft, &(bool){false}, error),
                     error))
        return false;
    disk_remove(format_segment_file(log->directory, &segment->facts, FORMAT_INDEX).text);
    if (!file_flush_directory(log->directory, error))
        return false;
    if (!disk_rename(draft.path.text, path.text))
        return error_system(error, "cannot rename %s", draft.path.text);
    ARRAY_FREE(segment->index.entries);
    segment->facts.size = segment->index_from = draft.size;
    segment->saved_bytes = 0;
    return true;
}

static bool save(struct log *log, enum log_health health, struct error *error)
{
    log->health = health;
    struct snapshot snapshot;
    snapshot_take(&snapshot, log);
    snapshot_write(&snapshot, 1);
    bool written = snapshot.written;
    *error = snapshot.error;
    snapshot_finish(&snapshot);
    return written;
}

static bool repair_log(struct repair *repair, struct log *log, struct error *error)
{
    bool mends = log->settings.sole || repair->options->force;
    bool damaged = log->health >= LOG_DAMAGED;
    if (log->health == LOG_LOST)
        repair->options->found(repair->options->owner,
                               &(struct repair_finding){log, -1, log->start_offset, NULL, !mends});
    ARRAY_EACH (segment, log->segments) {
        bool found = false;
        if (!go_through(repair, *segment, mends ? PASS_LOOK : PASS_TELL, NULL, &found, error) ||
            (found && mends &&
             (!rewrite(repair, *segment, error) || !save(log, LOG_DAMAGED, error))))
            return false;
        damaged |= found;
    }
    /* A mended log lacks records, so it may lead only where no replica has them. One
     * that is left as it is must not lead at all. */
    return !damaged || save(log, mends ? LOG_SUSPECT : MAX(log->health, LOG_DAMAGED), error);
}

static void on_failed(void *owner, const struct error *error)
{
    struct repair *repair = owner;
    repair->failed = true;
    repair->failure = *error;
}

static void on_closed(void *owner)
{
    loop_stop(((struct repair *)owner)->loop);
}

static bool repair_store(struct repair *repair, struct error *error)
{
    /* After a crash the broker must still learn that logs which do not flush are in doubt. */
    repair->store->keeps_crash = !store_was_closed(repair->store);
    /* The journal names positions in segments, so it must be done with before any moves. */
    store_close(repair->store, on_closed, repair);
    loop_run(repair->loop);
    if (repair->failed) {
        *error = repair->failure;
        return false;
    }
    if (!repair->store->journal.settled)
        return error_set(error, ERROR_FAILED,
                         "cannot save the logs' state; free some disk space first");
    size_t count;
    struct log **logs = archive_logs(repair->store, &count);
    bool repaired = true;
    for (size_t i = 0; repaired && i < count; i++)
        repaired = repair_log(repair, logs[i], error);
    memory_free(logs);
    return repaired;
}

bool repair_directory(const struct repair_options *options, struct error *error)
{
    /* Looking first keeps a mistyped path from being made into a data directory. */
    struct store *look = archive_open(options->directory, error);
    if (look == NULL)
        return false;
    store_free(look);
    int lock = file_lock_directory(options->directory, error);
    if (lock < 0)
        return false;

    struct repair repair = {.options = options, .loop = loop_create()};
    struct store_options storing = {.directory = options->directory,
                                    .open_files_max = OPEN_FILES,
                                    .failed = on_failed,
                                    .owner = &repair};
    repair.store = store_open(repair.loop, &storing, error);
    bool repaired = repair.store && repair_store(&repair, error);
    if (repair.store)
        store_free(repair.store);
    loop_destroy(repair.loop);
    disk_close(lock);
    return repaired;
}
