/* A log's life and its plain facts. */
#include "base/disk.h"
#include "base/notice.h"
#include "log/internal.h"

#include <errno.h>

struct log *log_new(struct store *store, struct log_id id)
{
    struct log *log = MEMORY_NEW(struct log);
    log->id = id;
    log->store = store;
    log->references = 1;
    log->settings = (struct log_settings){
        .segment_bytes = GIB,
        .segment_ms = -1,
        .retention_ms = -1,
        .retention_bytes = -1,
        .flush_messages = 1,
        .flush_ms = -1,
    };
    return log;
}

void log_set_topic(struct log *log, struct slice topic)
{
    if (log->topic)
        return;
    log->topic = slice_to_string(topic);
    log->directory =
        memory_printf("%s/%s-%d", log->store->directory, log->topic, log->id.partition);
}

struct log *log_retain(struct log *log)
{
    log->references++;
    return log;
}

void log_release(struct log *log)
{
    if (--log->references > 0)
        return;
    ARRAY_FREE(log->epochs.starts);
    ARRAY_FREE(log->arrivals.spans);
    producers_free(&log->producers);
    memory_free(log->topic);
    memory_free(log->directory);
    memory_free(log);
}

void log_abandon(struct log *log)
{
    log->gone = true;
    log->cut_count++;
    list_remove(&log->commit_link);
    list_remove(&log->dirty_link);
    list_remove(&log->unclean_link);
    timer_stop(&log->flush_timer);
    cleaner_cancel(log->store, log);
    cleaner_discard_replaced(log);
    ARRAY_EACH (segment, log->segments)
        segment_revoke(*segment);
    ARRAY_FREE(log->segments);
}

bool log_make_directory(struct log *log, struct error *error)
{
    if (!log->has_directory && !disk_make_directory(log->directory) && errno != EEXIST)
        return error_system(error, "cannot create %s", log->directory);
    log->has_directory = true;
    return true;
}

struct log_note log_describe(const struct log *log)
{
    return (struct log_note){
        .topic = slice_text(log->topic),
        .start_offset = log->start_offset,
        .committed_offset = log->committed_offset,
        .sole = log->settings.sole,
        .health = (int8_t)log->health,
        .has_state = log->has_state,
        .purged_offset = log->purged_offset,
        .lax = log->laxity != LOG_STRICT,
    };
}

void log_write_note(struct log *log)
{
    log->needs_note = false;
    if (!log->held || log->gone)
        return;
    struct log_note note = log_describe(log);
    journal_add(&log->store->journal, JOURNAL_NOTE, log->id, &note);
    commit_request(log->store);
}

bool log_flushes_each(const struct log *log)
{
    return log->settings.flush_messages <= 1 || log->settings.flush_ms == 0;
}

static void on_lax_noted(void *owner)
{
    struct log *log = owner;
    log->laxity = LOG_LAX;
    store_changed(log);
}

void log_review_laxity(struct log *log)
{
    if (log->laxity == LOG_STRICT && !log_flushes_each(log)) {
        log->laxity = LOG_TURNING_LAX;
        log_write_note(log);
        commit_sync_log(log, on_lax_noted);
    } else if (log->laxity == LOG_LAX && log_flushes_each(log) &&
               log->flushed_offset >= MIN(log->lax_offset, log->end_offset)) {
        log->laxity = LOG_STRICT;
        log->needs_note = true;
    }
}

void log_configure(struct log *log, const struct log_settings *settings)
{
    bool was_sole = log->settings.sole;
    bool same_flushing = log->settings.flush_messages == settings->flush_messages &&
                         log->settings.flush_ms == settings->flush_ms;
    if (!log_flushes_each(log))
        log->lax_offset = log->end_offset;
    log->settings = *settings;
    log->size_checked_bytes = 0;
    if (was_sole != settings->sole)
        log_write_note(log);
    if (!same_flushing)
        commit_flush(log);
    log_review_laxity(log);
}

int64_t log_safe_offset(const struct log *log)
{
    return log->laxity == LOG_LAX && !log_flushes_each(log) ? log->end_offset : log->flushed_offset;
}

int64_t log_stable_offset(const struct log *log)
{
    return MAX(producers_stable_offset(&log->producers, log->committed_offset), log->start_offset);
}

int32_t log_last_epoch(const struct log *log)
{
    return epochs_at(&log->epochs, log->end_offset - 1);
}

void log_commit(struct log *log, int64_t offset)
{
    assert(offset <= log->end_offset);
    if (offset <= log->committed_offset)
        return;
    log->committed_offset = offset;
    log->needs_note |= !log->settings.sole;
    if (log->producers.unstable.count > 0)
        producers_trim(&log->producers, log->start_offset, offset);
}

void log_set_health(struct log *log, enum log_health health)
{
    if (log->health == health)
        return;
    log->health = health;
    log_write_note(log);
}

void log_set_purged(struct log *log, int64_t offset)
{
    log->purged_offset = MAX(log->purged_offset, offset);
    log_write_note(log);
}

void log_notice_damage(const struct error *error)
{
    notice("%s; those records will not be served. Another replica restores them by itself; with "
           "none, stop the broker and run mq-log repair",
           error->message);
}

void log_report_damage(struct log *log, const struct error *error)
{
    /* The bytes that a failed flush lost are for the next recovery to restore or cut. */
    if (log->health >= LOG_DAMAGED || log->store->flush_failed)
        return;
    log_notice_damage(error);
    log_set_health(log, LOG_DAMAGED);
    store_changed(log);
}

bool log_has_unwritten(const struct log *log)
{
    ARRAY_EACH (segment, log->segments)
        if ((*segment)->unwritten)
            return true;
    return false;
}

int32_t log_segment_after(const struct log *log, int64_t offset)
{
    int32_t low = 0;
    int32_t high = log->segments.count;
    while (low < high) {
        int32_t middle = low + (high - low) / 2;
        if (log->segments.items[middle]->facts.end_offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t log_max_timestamp_ms(const struct log *log)
{
    int64_t latest_ms = -1;
    ARRAY_EACH (segment, log->segments)
        latest_ms = MAX(latest_ms, (*segment)->facts.max_timestamp_ms);
    return latest_ms;
}

void log_take_in(struct log *log, struct segment *segment, const struct batch *batch,
                 int64_t now_ms)
{
    segment_add(segment, batch);
    epochs_begin(&log->epochs, batch->leader_epoch, batch->base_offset);
    producers_apply(&log->producers, batch, now_ms);
    log->end_offset = batch_end_offset(batch);
}
