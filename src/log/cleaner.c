/* Compaction: when a log is cleaned, and how the result takes the place of its segments. One log
 * is cleaned at a time, from its start on, in steps that each make one segment out of several:
 *
 *   1. A worker writes and flushes the new file, in the trash.
 *   2. The loop moves it in under a name of its own, and changes the list of segments.
 *   3. A worker writes the state file, which voids what the journal says of the old ones.
 *   4. The old files are deleted.
 *
 * No file is ever written over, so a read under way goes on with the bytes that it began with.
 * After a crash the state file says which files count, and recovery removes the others. */
#include "base/clock.h"
#include "base/disk.h"
#include "base/notice.h"
#include "log/rewrite.h"
#include "log/snapshot.h"

#define REST_AFTER_FAILURE_MS MINUTE_MS

struct cleaning {
    struct log *log;
    struct rewrite rewrite;
    struct snapshot snapshot;
};

/* How many of the first segments may be cleaned. */
static int32_t count_cleanable(struct log *log, int64_t now_ms)
{
    const struct compaction_settings *settings = &log->settings.compaction;
    int64_t end_offset = log_stable_offset(log);
    if (settings->min_lag_ms > 0)
        end_offset =
            MIN(end_offset, arrivals_end_by(&log->arrivals, now_ms - settings->min_lag_ms));
    int32_t count = log_segment_after(log, end_offset);
    return count - (count == log->segments.count && !ARRAY_LAST(log->segments)->closed);
}

/* A cleaning copies the whole log, so it waits until a fair share of that is new. */
static bool is_dirty_enough(const struct log *log, int32_t count, int64_t now_ms)
{
    const struct compaction_settings *settings = &log->settings.compaction;
    int64_t dirty_offset = MAX(log->cleaning.cleaned_offset, log->start_offset);
    int32_t first_dirty = log_segment_after(log, dirty_offset);
    if (first_dirty >= count)
        return false;
    int64_t dirty_bytes = 0;
    int64_t all_bytes = log->size_bytes;
    for (int32_t i = first_dirty; i < log->segments.count; i++) {
        int64_t size = log->segments.items[i]->facts.size;
        dirty_bytes += i < count ? size : 0;
        all_bytes -= i < count ? 0 : size;
    }
    return (double)dirty_bytes >= settings->dirty_ratio * (double)all_bytes ||
           arrivals_end_by(&log->arrivals, now_ms - settings->max_lag_ms) > dirty_offset;
}

/* It waits until all of them can go, so that one cleaning does for them all. */
static bool can_purge(const struct log *log, int32_t count, int64_t now_ms)
{
    const struct cleaning_facts *facts = &log->cleaning;
    return facts->waiting_offset > log->start_offset && facts->waiting_until_ms <= now_ms &&
           facts->waiting_offset <= log->everywhere_offset &&
           log->segments.items[count - 1]->facts.end_offset >= facts->cleaned_offset;
}

static bool may_clean(const struct log *log)
{
    return log->settings.compaction.enabled && !log->busy && !log->gone &&
           log->health < LOG_DAMAGED && !log->store->failed && !log->store->closed;
}

/* How many segments to clean now; often none. */
static int32_t count_due(struct log *log, int64_t now_ms)
{
    if (!may_clean(log) || log->segments.count == 0 || log->replaced.count > 0 ||
        clock_steady_ms() < log->cleaning_rests_until_ms)
        return 0;
    int32_t count = count_cleanable(log, now_ms);
    if (count == 0 || (!is_dirty_enough(log, count, now_ms) && !can_purge(log, count, now_ms)))
        return 0;
    /* Until the state file is written, a crash goes back to the old segments. */
    if (log->segments.items[count - 1]->facts.end_offset <= log->flushed_offset)
        return count;
    commit_flush(log);
    return 0;
}

static void begin_step(struct cleaning *cleaning);

static void clean_next_log(struct store *store)
{
    for (struct log *log;
         !store->cleaning && (log = LIST_SHIFT(&store->unclean, struct log, unclean_link));) {
        int32_t count = count_due(log, clock_wall_ms());
        if (count == 0)
            continue;
        struct cleaning *cleaning = store->cleaning = MEMORY_NEW(struct cleaning);
        cleaning->log = log_retain(log);
        rewrite_init(&cleaning->rewrite, log, count);
        begin_step(cleaning);
    }
}

static void end_cleaning(struct cleaning *cleaning)
{
    struct store *store = cleaning->log->store;
    if (cleaning->rewrite.draft)
        segment_release(cleaning->rewrite.draft);
    rewrite_free(&cleaning->rewrite);
    log_release(cleaning->log);
    memory_free(cleaning);
    store->cleaning = NULL;
    clean_next_log(store);
}

static void write_state(void *owner)
{
    snapshot_write(&((struct cleaning *)owner)->snapshot, 1);
}

static bool may_go_on(const struct cleaning *cleaning)
{
    return may_clean(cleaning->log) && !cleaning->rewrite.cancelled;
}

static void after_state(void *owner)
{
    struct cleaning *cleaning = owner;
    bool written = cleaning->snapshot.written;
    snapshot_finish(&cleaning->snapshot);
    if (written && may_go_on(cleaning) && !rewrite_finished(&cleaning->rewrite))
        begin_step(cleaning);
    else
        end_cleaning(cleaning);
}

/* A reader that is told of an aborted transaction hides the producer's records up to its marker. */
static void forget_purged_aborts(struct log *log, struct sieve *sieve)
{
    int32_t kept = 0;
    ARRAY_EACH (span, log->producers.aborted) {
        int32_t rank = ARRAY_RANK(sieve->purged_aborts, marker_offset, span->marker_offset);
        if (rank == 0 || sieve->purged_aborts.items[rank - 1].marker_offset != span->marker_offset)
            log->producers.aborted.items[kept++] = *span;
    }
    log->producers.aborted.count = kept;
    sieve->purged_aborts.count = 0;
}

static void replace_segments(struct log *log, struct segment *cleaned)
{
    int32_t first = log_segment_after(log, cleaned->facts.base_offset);
    int32_t end = log_segment_after(log, cleaned->facts.end_offset);
    for (int32_t i = first; i < end; i++) {
        struct segment *old = *ARRAY_PUSH(log->replaced) = log->segments.items[i];
        old->replaced = true;
        log->size_bytes -= old->facts.size;
    }
    if (end == log->segments.count)
        memset(log->recent, 0, sizeof log->recent);
    ARRAY_REMOVE(log->segments, first + 1, end - first - 1);
    log->segments.items[first] = cleaned;
    log->size_bytes += cleaned->facts.size;
    log->size_checked_bytes = 0;
    cleaned->promised_bytes = cleaned->fresh_from = cleaned->fresh_next = cleaned->facts.size;
}

static bool install(struct cleaning *cleaning, struct error *error)
{
    struct log *log = cleaning->log;
    struct rewrite *rewrite = &cleaning->rewrite;
    struct segment *draft = rewrite->draft;
    draft->facts.generation = log->cleaning.generation + 1;
    struct path path = format_segment_file(log->directory, &draft->facts, FORMAT_SEGMENT);
    /* A crash can leave the index of a file that never counted. */
    disk_remove(format_segment_file(log->directory, &draft->facts, FORMAT_INDEX).text);
    if (!disk_rename(rewrite->draft_path.text, path.text))
        return error_system(error, "cannot create %s", path.text);
    draft->trash_name = (struct uuid){0};
    rewrite->draft = NULL;
    replace_segments(log, draft);

    struct sieve *sieve = &rewrite->sieve;
    struct cleaning_facts *facts = &log->cleaning;
    facts->generation++;
    forget_purged_aborts(log, sieve);
    log->purged_offset = MAX(log->purged_offset, sieve->purged_offset);
    if (rewrite_finished(rewrite))
        *facts = (struct cleaning_facts){facts->generation, sieve->end_offset,
                                         sieve->waiting_offset, sieve->waiting_until_ms};
    snapshot_take(&cleaning->snapshot, log);
    store_submit(log->store, LANE_CHECKPOINT, write_state, after_state, cleaning);
    return true;
}

/* Whether no trim has taken a file that the step read, and no new replica needs what it dropped. */
static bool still_fits(const struct cleaning *cleaning)
{
    const struct log *log = cleaning->log;
    const struct rewrite *rewrite = &cleaning->rewrite;
    return log->segments.count > 0 &&
           log->segments.items[0]->facts.base_offset <= rewrite->draft->facts.base_offset &&
           rewrite->sieve.purged_offset <= log->everywhere_offset;
}

static void after_rewrite(void *owner)
{
    struct cleaning *cleaning = owner;
    struct log *log = cleaning->log;
    struct rewrite *rewrite = &cleaning->rewrite;
    if (may_go_on(cleaning) && still_fits(cleaning)) {
        if (rewrite->result == REWRITE_DONE && install(cleaning, &rewrite->error))
            return;
        log->cleaning_rests_until_ms = clock_steady_ms() + REST_AFTER_FAILURE_MS;
        if (rewrite->result == REWRITE_DAMAGE)
            log_report_damage(log, &rewrite->error);
        else
            notice("cannot compact %s: %s; trying again in a minute", log->directory,
                   rewrite->error.message);
    }
    end_cleaning(cleaning);
}

static void run_rewrite(void *owner)
{
    rewrite_next(&((struct cleaning *)owner)->rewrite);
}

static void begin_step(struct cleaning *cleaning)
{
    struct log *log = cleaning->log;
    struct rewrite *rewrite = &cleaning->rewrite;
    const struct segment_facts *first = &rewrite->sources.items[rewrite->next_source];
    rewrite->sieve.now_ms = clock_wall_ms();
    rewrite->draft = segment_create_empty(log, first->base_offset, first->created_ms);
    rewrite->draft->closed = true;
    rewrite->draft->trash_name = uuid_random();
    rewrite->draft_path = trash_path(log->store, rewrite->draft->trash_name);
    store_submit(log->store, LANE_CLEAN, run_rewrite, after_rewrite, cleaning);
}

void cleaner_consider(struct log *log, int64_t now_ms)
{
    const struct log_settings *settings = &log->settings;
    if (!settings->compaction.enabled || log->segments.count == 0 || log_has_unwritten(log))
        return;
    /* No append may come to close it. */
    struct segment *last = ARRAY_LAST(log->segments);
    int64_t age_ms = now_ms - last->facts.created_ms;
    last->closed |= age_ms >= settings->compaction.max_lag_ms ||
                    (settings->segment_ms >= 0 && age_ms >= settings->segment_ms);
    if (log->unclean_link.list == NULL && count_due(log, now_ms) > 0) {
        list_append(&log->store->unclean, &log->unclean_link);
        clean_next_log(log->store);
    }
}

void cleaner_cancel(struct store *store, const struct log *log)
{
    if (store->cleaning && (log == NULL || store->cleaning->log == log))
        store->cleaning->rewrite.cancelled = true;
}

void cleaner_discard_replaced(struct log *log)
{
    ARRAY_EACH (segment, log->replaced)
        segment_discard(*segment);
    ARRAY_FREE(log->replaced);
}
