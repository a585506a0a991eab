/* Appending: which segment takes the batches, and whether the journal gets a copy. */
#include "base/clock.h"
#include "base/disk.h"
#include "log/internal.h"

#include <errno.h>

/* Beyond this much in one round, writing the bytes twice costs more than a flush of their own. */
#define JOURNALED_MAX_BYTES (192 * KIB)

/* Disk space comes back a segment at a time, so a segment holds at most this
 * fraction of what retention keeps. */
#define RETENTION_FRACTION 4
#define SMALLEST_SEGMENT_BYTES (64 * KIB)

static bool has_room(const struct segment *segment, size_t size, int64_t now_ms)
{
    const struct log_settings *settings = &segment->log->settings;
    int64_t max_bytes = settings->segment_bytes;
    if (settings->retention_bytes >= 0)
        max_bytes = MIN(
            max_bytes, MAX(settings->retention_bytes / RETENTION_FRACTION, SMALLEST_SEGMENT_BYTES));
    int64_t max_ms = settings->segment_ms < 0 ? INT64_MAX : settings->segment_ms;
    if (settings->retention_ms >= 0)
        max_ms = MIN(max_ms, MAX(settings->retention_ms / RETENTION_FRACTION, SECOND_MS));
    return !segment->closed && segment->facts.size + (int64_t)size <= max_bytes &&
           now_ms - segment->facts.created_ms < max_ms;
}

/* Truncation replays from here. If the file is lost it starts from an earlier one. */
static void save_producers(const struct log *log, int64_t base_offset)
{
    struct arena arena = {0};
    struct stored_producers stored = producers_save(&log->producers, &arena);
    struct buffer bytes = {0};
    stored_encode(&format_producers, &stored, &bytes);
    struct error ignored;
    file_write(format_segment_path(log->directory, base_offset, FORMAT_PRODUCERS).text,
               buffer_slice(&bytes), &ignored);
    buffer_free(&bytes);
    arena_free(&arena);
}

/* A segment joins the log only with its first batch, so none is ever empty. */
static struct segment *write_new_segment(struct log *log, struct slice batches, int64_t now_ms,
                                         struct error *error)
{
    int64_t base_offset = bytes_load64(batches.data);
    struct segment *segment = segment_create_empty(log, base_offset, now_ms);
    if (!segment_create_file(segment, error)) {
        segment_release(segment);
        return NULL;
    }
    if (!disk_write(segment->fd, batches, 0)) {
        error_system(error, "cannot write to %s", log->directory);
        segment_discard(segment);
        log->flush_directly = true; /* the next file of that name must displace it for good */
        return NULL;
    }
    if (base_offset > 0)
        save_producers(log, base_offset);
    memset(log->recent, 0, sizeof log->recent);
    return *ARRAY_PUSH(log->segments) = segment;
}

static struct segment *write_batches(struct log *log, struct slice batches, int64_t now_ms,
                                     struct error *error)
{
    struct segment *segment = log->segments.count > 0 ? ARRAY_LAST(log->segments) : NULL;
    if (segment == NULL || !has_room(segment, batches.size, now_ms))
        return write_new_segment(log, batches, now_ms, error);
    int fd = segment_fd(segment, error);
    if (fd < 0 && error->number == ENOENT) {
        log_report_damage(log, error);
        return write_new_segment(log, batches, now_ms, error);
    }
    if (fd < 0)
        return NULL;
    if (disk_write(fd, batches, segment->facts.size))
        return segment;

    /* What did get written must not come back after a crash, as if it had been accepted. */
    error_system(error, "cannot write to %s", log->directory);
    if (!disk_truncate(fd, segment->facts.size))
        store_fail(log->store, error);
    segment->closed = true; /* a power loss can undo the cut, so nothing may be written over it */
    return NULL;
}

static void note_arrivals(struct log *log, const struct arrivals *arrivals, int64_t now_ms)
{
    for (int32_t i = 0; arrivals && i < arrivals->spans.count; i++) {
        const struct arrival *span = &arrivals->spans.items[i];
        arrivals_add(&log->arrivals, MIN(span->end_offset, log->end_offset), span->last_ms);
    }
    arrivals_add(&log->arrivals, log->end_offset, now_ms);
}

static void on_flush_timer(void *owner)
{
    commit_flush(owner);
}

static void flush_when_due(struct log *log)
{
    if (log_flushes_each(log) || log->unflushed_records >= log->settings.flush_messages)
        commit_flush(log);
    else if (log->settings.flush_ms > 0 && !timer_running(&log->flush_timer))
        timer_start(&log->flush_timer, log->store->loop, log->settings.flush_ms, on_flush_timer,
                    log);
}

bool log_append(struct log *log, struct slice batches, const struct arrivals *arrivals,
                struct error *error)
{
    assert(!log->busy && !log->gone && batches.size >= BATCH_HEADER_BYTES);
    if (log->store->failed)
        return error_set(error, ERROR_FAILED, "the disk has failed");
    bool journaled = log_flushes_each(log) && !log->flush_directly &&
                     log->journaled_bytes + (int64_t)batches.size <= JOURNALED_MAX_BYTES;
    if (!journal_reserve(&log->store->journal, journaled ? batches.size : 0, error))
        return false;
    int64_t now_ms = clock_wall_ms();
    struct segment *segment = write_batches(log, batches, now_ms, error);
    if (segment == NULL)
        return false;

    log->recent[log->append_count++ % LOG_RECENT_APPENDS] = scan_end_of(&segment->facts);
    struct slice rest = batches;
    for (struct batch batch; batch_next(&rest, &batch);) {
        assert(batch.base_offset >= log->end_offset || segment->facts.size == 0);
        log->unflushed_records += batch.record_count;
        log_take_in(log, segment, &batch, now_ms);
    }
    assert(rest.size == 0);
    log->size_bytes += (int64_t)batches.size;
    note_arrivals(log, arrivals, now_ms);

    if (journaled)
        commit_journal(segment, batches);
    else
        log->flush_directly = true;
    flush_when_due(log);
    checkpoint_note_change(log, (int64_t)batches.size);
    return true;
}
