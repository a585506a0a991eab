/* Brings one log up to date from its files. A segment has up to three parts:
 *
 *   | in the state file  | marked by the journal  | the tail                     |
 *   | not read           | bad bytes are damage   | kept up to the first bad one |
 */
#include "base/clock.h"
#include "base/disk.h"
#include "base/notice.h"
#include "log/internal.h"

#include <errno.h>
#include <inttypes.h>

struct recovery {
    struct evidence *evidence;
    struct log *log;
    bool writes;     /* else it only looks */
    bool tells;      /* of what is damaged or missing */
    bool blind;      /* what was flushed is unknown, so nothing may be cut */
    bool tail_ended; /* no later file can follow on */
    bool changed;
    int32_t max_epoch;       /* of the batches being read; no checksum covers theirs */
    int64_t replayed_offset; /* that the producers' state has reached */
    int64_t now_ms;
    ARRAY(struct segment_facts) files; /* by base offset; only their names are filled in */
};

static struct path segment_path(const struct log *log, const struct segment_facts *file)
{
    return format_segment_file(log->directory, file, FORMAT_SEGMENT);
}

static void note_damage(struct recovery *recovery, const struct error *error)
{
    struct log *log = recovery->log;
    if (recovery->tells && log->health < LOG_DAMAGED)
        log_notice_damage(error);
    log->health = MAX(log->health, LOG_DAMAGED);
    log->needs_note = true;
}

static void note_missing(struct recovery *recovery, int64_t from_offset, int64_t end_offset)
{
    struct error error;
    error_format(&error, ERROR_DATA, "offsets %" PRId64 " to %" PRId64 " of %s are missing",
                 from_offset, end_offset - 1, recovery->log->directory);
    note_damage(recovery, &error);
}

static struct segment_facts *file_at(struct recovery *recovery, int64_t base_offset)
{
    int32_t rank = ARRAY_RANK(recovery->files, base_offset, base_offset);
    if (rank == 0 || recovery->files.items[rank - 1].base_offset != base_offset)
        ARRAY_INSERT(recovery->files, rank++)->base_offset = base_offset;
    return &recovery->files.items[rank - 1];
}

static bool remove_file(struct recovery *recovery, const struct segment_facts *file,
                        struct error *error)
{
    if (!recovery->writes)
        return true;
    struct path path = segment_path(recovery->log, file);
    if (!segment_remove_sidecars(recovery->log->directory, file) ||
        (!disk_remove(path.text) && errno != ENOENT))
        return error_system(error, "cannot remove %s", path.text);
    return !recovery->log->has_directory || file_flush_directory(recovery->log->directory, error);
}

/* Compaction can leave several files for one offset. The state file says which of them counts.
 * If that is lost the newest will do, since each is whole before it gets its name. */
static void choose_files(struct recovery *recovery, const struct file_names *list)
{
    struct log *log = recovery->log;
    bool lost_state = recovery->evidence->expects_state && !log->has_state;
    int64_t base_offset;
    ARRAY_EACH (name, list->names) {
        if (!format_parse_segment_name(*name, FORMAT_SEGMENT, &base_offset))
            continue;
        struct segment_facts *file = file_at(recovery, base_offset);
        if (lost_state) {
            file->generation = MAX(file->generation, format_generation_of(*name));
            log->cleaning.generation = MAX(log->cleaning.generation, file->generation);
        }
    }
    ARRAY_EACH (segment, log->segments)
        file_at(recovery, (*segment)->facts.base_offset)->generation = (*segment)->facts.generation;
    ARRAY_EACH (mark, recovery->evidence->marks)
        file_at(recovery, mark->facts.base_offset);
}

static bool remove_unchosen(struct recovery *recovery, const struct file_names *list,
                            struct error *error)
{
    ARRAY_EACH (name, list->names) {
        struct segment_facts file;
        if (!format_parse_segment_name(*name, FORMAT_SEGMENT, &file.base_offset))
            continue;
        file.generation = format_generation_of(*name);
        if (file.generation != file_at(recovery, file.base_offset)->generation &&
            !remove_file(recovery, &file, error))
            return false;
    }
    return true;
}

static bool list_files(struct recovery *recovery, struct error *error)
{
    struct log *log = recovery->log;
    struct file_names list;
    log->has_directory = file_list(log->directory, &list, error);
    bool listed = log->has_directory || error->number == ENOENT;
    /* A killed broker's last state file may be in place and yet not last. */
    if (listed && recovery->writes && log->has_state && !log->store->was_closed)
        listed = file_flush_directory(log->directory, error);
    choose_files(recovery, &list);
    listed = listed && remove_unchosen(recovery, &list, error);
    file_names_free(&list);
    return listed;
}

/* Only a broker that runs can free space, so a full disk must not keep it from starting. */
static bool write_patches(struct segment *segment, struct error *error)
{
    struct log *log = segment->log;
    if (segment->patches.list.count == 0)
        return true;
    if (log_make_directory(log, error) &&
        patches_write(&segment->patches, segment_path(log, &segment->facts).text, error)) {
        patches_free(&segment->patches);
        return true;
    }
    segment->unwritten = segment->closed = true;
    checkpoint_within(log->store, 0);
    return error_is_disk_full(error);
}

/* Trimmed segments may have been deleted before a state file covered them. A producer that is known
 * by an older batch would have its next one refused, while one that is unknown may send any. */
static void replay_from(struct recovery *recovery, int64_t offset)
{
    if (recovery->replayed_offset < MIN(offset, recovery->log->start_offset))
        producers_expire(&recovery->log->producers, INT64_MAX);
}

/* A power loss can take the end of one segment and leave the next. Without the journal that looks
 * like the gaps of a compacted log, and a replica that kept it would catch up from its end and be
 * in sync with a hole. So it is copied afresh, if there is another. */
static void doubt_gap(struct recovery *recovery, const struct segment *segment, int64_t offset)
{
    const struct log *log = recovery->log;
    int64_t expected = MAX(log->end_offset, log->start_offset);
    bool explained = segment->facts.generation > 0 || segment->facts.has_gaps;
    if (recovery->blind && offset > expected && !explained && !log->settings.sole)
        note_missing(recovery, expected, offset);
}

/* Takes in sound batches up to the scan's end, and says whether it got there. */
static bool take_batches(struct recovery *recovery, struct segment *segment, struct scan *scan)
{
    struct log *log = recovery->log;
    struct batch batch;
    enum scan_result result;
    while ((result = scan_next(scan, &batch)) == SCAN_BATCH) {
        if (batch.leader_epoch < epochs_at(&log->epochs, log->end_offset - 1) ||
            batch.leader_epoch > recovery->max_epoch) {
            scan->at = scan_end_of(&segment->facts);
            return false;
        }
        doubt_gap(recovery, segment, batch.base_offset);
        replay_from(recovery, batch.base_offset);
        log_take_in(log, segment, &batch, recovery->now_ms);
        recovery->replayed_offset = log->end_offset;
        recovery->changed = true;
    }
    return result == SCAN_END;
}

/* Reads up to `size`, where everything should be sound, and keeps damage in its place. */
static void read_flushed(struct recovery *recovery, struct segment *segment, struct scan *scan,
                         int64_t size, int64_t end_offset)
{
    scan->facts.size = size;
    scan->facts.end_offset = end_offset;
    while (!take_batches(recovery, segment, scan)) {
        struct error error;
        scan_damage_error(scan, &error);
        note_damage(recovery, &error);
        index_offer(&segment->index, scan->at);
        int64_t position = scan->at.position;
        scan_skip_damage(scan);
        if (scan->at.position == position) { /* sound, but in an impossible epoch */
            scan->at.position++;
            scan_skip_damage(scan);
        }
        /* With no mark to go by, the damage stands for one record. */
        if (scan->at.offset == INT64_MAX)
            scan->at.offset = segment->facts.end_offset + 1;
        segment->facts.size = scan->at.position;
        segment->facts.end_offset = recovery->log->end_offset = scan->at.offset;
        recovery->changed = true;
    }
}

static bool cut_tail(struct recovery *recovery, const struct segment *segment, int64_t file_size,
                     struct error *error)
{
    struct path path = segment_path(recovery->log, &segment->facts);
    int fd = disk_open(path.text, DISK_WRITE);
    bool cut = fd >= 0 && disk_truncate(fd, segment->facts.size) && disk_flush(fd);
    if (fd >= 0)
        disk_close(fd);
    if (!cut)
        return error_system(error, "cannot cut %s", path.text);
    notice("cut %" PRId64 " bytes that were never flushed off the end of %s",
           file_size - segment->facts.size, path.text);
    return true;
}

/* `mark` is NULL if the journal has nothing on the segment. */
static bool read_segment(struct recovery *recovery, struct segment *segment, struct mark *mark,
                         bool may_have_tail, struct error *error)
{
    struct log *log = recovery->log;
    if (mark) {
        segment->facts.has_gaps |= mark->facts.has_gaps;
        segment->patches = mark->patches;
        mark->patches = (struct patches){0};
        if (recovery->writes && !write_patches(segment, error))
            return false;
    }
    int64_t file_size = MAX(disk_size_of(segment_path(log, &segment->facts).text), 0);
    if (file_size == segment->facts.size && mark == NULL)
        return true;

    struct scan scan;
    if (!scan_open(&scan, log->directory, &segment->facts, error))
        return false;
    scan.window.limit = MAX(file_size, mark ? mark->facts.size : 0);
    scan.window.patches = &segment->patches;
    if (file_size < segment->facts.size) {
        scan.at.position = file_size;
        scan_damage_error(&scan, error);
        note_damage(recovery, error);
    }
    scan.at = scan_end_of(&segment->facts);
    if (mark) {
        recovery->max_epoch = mark->leader_epoch;
        read_flushed(recovery, segment, &scan, mark->facts.size, mark->facts.end_offset);
    }
    recovery->max_epoch = INT32_MAX;
    segment->promised_bytes = segment->facts.size;
    if (segment->facts.size > 0 && !log->flush_directly)
        log->flushed_offset = segment->facts.end_offset;

    if (recovery->blind) {
        scan.facts.has_gaps |= segment->saved_bytes == 0;
        read_flushed(recovery, segment, &scan, file_size, INT64_MAX);
    } else if (may_have_tail) {
        scan.facts.size = file_size;
        scan.facts.end_offset = INT64_MAX;
        recovery->tail_ended = !take_batches(recovery, segment, &scan);
    }
    errno = scan.window.error_number;
    bool read = errno == 0 || error_system(error, "cannot read %s", scan.path.text);
    scan_close(&scan);
    segment->closed |= file_size < segment->facts.size && segment->patches.list.count == 0;
    return read && (file_size <= segment->facts.size || !recovery->writes ||
                    cut_tail(recovery, segment, file_size, error));
}

static struct mark *find_mark(const struct evidence *evidence, int64_t base_offset)
{
    int32_t rank = ARRAY_RANK(evidence->marks, facts.base_offset, base_offset);
    struct mark *mark = rank > 0 ? &evidence->marks.items[rank - 1] : NULL;
    return mark && mark->facts.base_offset == base_offset ? mark : NULL;
}

/* Whether a file that nothing vouches for can be the log's next. */
static bool follows_on(const struct recovery *recovery, int64_t base_offset)
{
    const struct log *log = recovery->log;
    if (base_offset < recovery->evidence->saved_start)
        return false;
    if (recovery->blind)
        return base_offset >= log->end_offset;
    /* Before the start anything may be missing, since it was being deleted. */
    return base_offset == log->end_offset
               ? !recovery->tail_ended
               : base_offset > log->end_offset && base_offset <= log->start_offset;
}

/* `segment` is NULL if the state file does not list it. */
static bool recover_file(struct recovery *recovery, const struct segment_facts *file,
                         struct segment *segment, int64_t last_vouched, struct error *error)
{
    struct log *log = recovery->log;
    int64_t base_offset = file->base_offset;
    /* With the state file lost, the journal may still speak of segments that were compacted. */
    bool compacted = file->generation > 0 ||
                     (log->segments.count > 0 && ARRAY_LAST(log->segments)->facts.generation > 0 &&
                      base_offset < log->end_offset && segment == NULL);
    struct mark *mark = compacted ? NULL : find_mark(recovery->evidence, base_offset);
    if (segment == NULL && mark == NULL &&
        ((base_offset < last_vouched && !recovery->blind) || !follows_on(recovery, base_offset)))
        return remove_file(recovery, file, error);
    if (segment == NULL) {
        int64_t created_ms = mark ? mark->facts.created_ms : recovery->now_ms;
        segment = segment_create_empty(log, base_offset, created_ms);
        segment->facts.generation = file->generation;
        segment->closed = compacted;
    }
    *ARRAY_PUSH(log->segments) = segment;
    if (segment->facts.size > 0)
        log->end_offset = log->flushed_offset = segment->facts.end_offset;

    /* A trimmed segment may have been deleted, and that is no damage. */
    int64_t durable_end = mark ? mark->facts.end_offset : segment->facts.end_offset;
    bool deleted =
        durable_end <= log->start_offset && disk_size_of(segment_path(log, file).text) < 0;
    if (!deleted && !read_segment(recovery, segment, mark, base_offset >= last_vouched, error))
        return false;
    if (!deleted && segment->facts.size > 0 && segment->facts.end_offset > log->start_offset) {
        segment->fresh_from = segment->fresh_next = segment->facts.size;
        log->size_bytes += segment->facts.size;
        log->flush_directly |= segment->promised_bytes < segment->facts.size;
        return true;
    }
    log->segments.count--;
    recovery->changed = true;
    if (deleted && mark) /* a follower that stands at the start names its last record's epoch */
        epochs_begin(&log->epochs, mark->leader_epoch, durable_end - 1);
    if (!deleted && segment->facts.size > 0 && recovery->writes) {
        checkpoint_discard_after(segment);
        return true;
    }
    segment_release(segment);
    return remove_file(recovery, file, error);
}

static bool recover_files(struct recovery *recovery, struct error *error)
{
    struct log *log = recovery->log;
    struct segment_list listed = {{log->segments.items, log->segments.count, 0}};
    int64_t last_vouched = listed.all.count > 0 ? ARRAY_LAST(listed.all)->facts.base_offset : -1;
    if (recovery->evidence->marks.count > 0)
        last_vouched = MAX(last_vouched, ARRAY_LAST(recovery->evidence->marks).facts.base_offset);
    log->segments = (__typeof__(log->segments)){0};

    bool recovered = true;
    int32_t next = 0;
    ARRAY_EACH (file, recovery->files) {
        struct segment *segment = NULL;
        if (next < listed.all.count &&
            listed.all.items[next]->facts.base_offset == file->base_offset)
            segment = listed.all.items[next++];
        if (recovered)
            recovered = recover_file(recovery, file, segment, last_vouched, error);
        else if (segment)
            segment_release(segment);
    }
    ARRAY_FREE(listed.all);
    return recovered;
}

static void note_missing_state(struct recovery *recovery)
{
    struct log *log = recovery->log;
    if (log->has_directory) {
        if (recovery->tells)
            notice("%s/" LOG_STATE_FILE " is damaged or missing; making it again from the segments",
                   log->directory);
        log->health = MAX(log->health, LOG_SUSPECT);
    }
    if (recovery->files.count == 0 &&
        (!log->has_directory || log->committed_offset > log->start_offset)) {
        if (recovery->tells)
            notice("the records in %s are gone. Another replica restores them by itself; with "
                   "none, stop the broker and run mq-log repair to go on without them",
                   log->directory);
        log->health = LOG_LOST;
        log->start_offset = log->committed_offset;
    }
    recovery->blind = recovery->changed = log->needs_note = true;
}

/* With the state file gone, only the journal's high watermark shows that the last segments are
 * too. A missing one takes their place, so that the loss is reported and no offset is used twice.
 */
static void note_missing_end(struct recovery *recovery)
{
    struct log *log = recovery->log;
    int64_t end_offset =
        log->segments.count > 0 ? ARRAY_LAST(log->segments)->facts.end_offset : log->start_offset;
    if (end_offset >= log->committed_offset)
        return;
    struct segment *segment = *ARRAY_PUSH(log->segments) =
        segment_create(log, &(struct segment_facts){.base_offset = end_offset,
                                                    .end_offset = log->committed_offset,
                                                    .size = BATCH_HEADER_BYTES,
                                                    .max_timestamp_ms = -1,
                                                    .created_ms = recovery->now_ms});
    segment->closed = true;
    log->size_bytes += segment->facts.size;
    note_missing(recovery, end_offset, log->committed_offset);
}

static void settle_offsets(struct recovery *recovery)
{
    struct log *log = recovery->log;
    if (log->segments.count > 0 && recovery->blind &&
        log->start_offset < log->segments.items[0]->facts.base_offset)
        log->start_offset = log->segments.items[0]->facts.base_offset;
    log->end_offset =
        log->segments.count > 0 ? ARRAY_LAST(log->segments)->facts.end_offset : log->start_offset;
    log->lax_offset = log->end_offset;
    replay_from(recovery, log->end_offset);
    log->flushed_offset =
        log->flush_directly ? MAX(log->flushed_offset, log->start_offset) : log->end_offset;
    int64_t committed = log->settings.sole ? log->flushed_offset : log->start_offset;
    if (!recovery->writes && log->settings.sole)
        committed = log->end_offset;
    log->committed_offset = MIN(MAX(committed, log->committed_offset), log->end_offset);
    log->committed_offset = MAX(log->committed_offset, log->start_offset);

    ARRAY_EACH (span, recovery->evidence->arrivals.spans)
        arrivals_add(&log->arrivals, span->end_offset, span->last_ms);
    arrivals_add(&log->arrivals, log->end_offset, recovery->now_ms);
    arrivals_truncate(&log->arrivals, log->end_offset);
    arrivals_trim(&log->arrivals, log->start_offset);
    epochs_truncate(&log->epochs, log->end_offset);
    epochs_trim(&log->epochs, log->start_offset);
    /* Readers check epochs only where one is known, and damage may have hidden the first. */
    if (log->health == LOG_DAMAGED && log->epochs.starts.count > 0)
        log->epochs.starts.items[0].offset =
            MIN(log->epochs.starts.items[0].offset, log->start_offset);
    producers_trim(&log->producers, log->start_offset, log->committed_offset);
}

bool recover_log(struct evidence *evidence, struct error *error)
{
    struct log *log = evidence->log;
    const struct store_options *options = &log->store->options;
    struct recovery recovery = {
        .evidence = evidence,
        .log = log,
        .writes = log->store->loop != NULL,
        .tells = log->store->loop && (!options->wanted || options->wanted(options->owner, log->id)),
        .blind = log->store->lost_journal,
        .changed = evidence->in_journal,
        .replayed_offset = log->segments.count > 0 ? ARRAY_LAST(log->segments)->facts.end_offset
                                                   : evidence->saved_start,
        .now_ms = clock_wall_ms(),
    };
    bool recovered = list_files(&recovery, error);
    if (recovered && evidence->expects_state && !log->has_state)
        note_missing_state(&recovery);
    if (log->store->lost_journal) {
        log->health = MAX(log->health, LOG_SUSPECT);
        log->needs_note = true;
    }
    recovered = recovered && recover_files(&recovery, error);
    ARRAY_FREE(recovery.files);
    if (!recovered)
        return false;
    if (evidence->expects_state && !log->has_state)
        note_missing_end(&recovery);
    settle_offsets(&recovery);
    if (recovery.changed && recovery.writes)
        checkpoint_note_change(log, 0);
    return true;
}
