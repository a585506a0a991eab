/* Group commit. While one round is being flushed, the next gathers everything
 * that arrives. A round flushes the segments that took large appends, and then
 * one journal block, which holds the small appends and says how far the others go. */
#include "base/clock.h"
#include "base/disk.h"
#include "base/notice.h"
#include "log/internal.h"

#include <errno.h>

#define FULL_DISK_RETRY_MS 200

struct waiter {
    loop_callback *done; /* NULL once it is called or cancelled */
    void *owner;
    struct log *log; /* kept alive for `done`; may be NULL */
};

struct waiters {
    ARRAY(struct waiter) list;
};

struct round {
    /* The worker's. */
    ARRAY(int) fds;
    ARRAY(const char *) directories;
    struct journal_write block;
    enum { ROUND_DONE, ROUND_NO_SPACE, ROUND_FAILED } result;
    struct error error;
    int64_t took_us;

    struct segment_list pinned;
    ARRAY(struct promise {
        struct log *log;
        int64_t offset;
        uint32_t cut_count;
    }) promises;
    struct waiters waiters;
};

struct commit {
    struct store *store;
    struct list logs; /* that want the next round */
    struct waiters waiters;
    bool wanted;
    bool running;
    bool stalled;
    bool used; /* since commit_rest() */
    struct task begin;
    struct timer retry;
    struct round round;
};

static void begin_round(void *owner);

void commit_start(struct store *store)
{
    store->commit = MEMORY_NEW(struct commit);
    store->commit->store = store;
}

/* An append can lead to another in the next task, as a transaction's start does to its first batch.
 */
static void let_others_join(void *owner)
{
    struct commit *commit = owner;
    task_defer(&commit->begin, commit->store->loop, begin_round, commit);
}

void commit_request(struct store *store)
{
    struct commit *commit = store->commit;
    commit->wanted = true;
    if (!commit->running)
        task_defer(&commit->begin, store->loop, let_others_join, commit);
}

void commit_flush(struct log *log)
{
    if (log->flushed_offset >= log->end_offset || log->busy || log->commit_link.list)
        return;
    list_append(&log->store->commit->logs, &log->commit_link);
    commit_request(log->store);
}

void store_sync(struct store *store, loop_callback *done, void *owner)
{
    *ARRAY_PUSH(store->commit->waiters.list) = (struct waiter){done, owner, NULL};
    commit_request(store);
}

void commit_sync_log(struct log *log, loop_callback *done)
{
    store_sync(log->store, done, log);
    ARRAY_LAST(log->store->commit->waiters.list).log = log_retain(log);
}

static int32_t cancel(struct waiters *waiters, const void *owner)
{
    int32_t count = 0;
    ARRAY_EACH (waiter, waiters->list) {
        if (waiter->owner == owner && waiter->done) {
            waiter->done = NULL;
            count++;
        }
    }
    return count;
}

int32_t store_cancel_syncs(struct store *store, const void *owner)
{
    return cancel(&store->commit->waiters, owner) + cancel(&store->commit->round.waiters, owner);
}

static void dismiss(struct waiters *waiters, bool flushed)
{
    ARRAY_EACH (waiter, waiters->list) {
        loop_callback *done = waiter->done;
        waiter->done = NULL;
        if (flushed && done)
            done(waiter->owner);
        if (waiter->log)
            log_release(waiter->log);
    }
    waiters->list.count = 0;
}

void commit_journal(struct segment *segment, struct slice batches)
{
    struct log *log = segment->log;
    struct journal_extent extent = {
        .base_offset = segment->facts.base_offset,
        .end_offset = segment->facts.end_offset,
        .size = segment->facts.size,
        .arrival_ms = log->arrivals.spans.count > 0 ? ARRAY_LAST(log->arrivals.spans).last_ms : 0,
        .leader_epoch = epochs_at(&log->epochs, segment->facts.end_offset - 1),
        .has_gaps = segment->facts.has_gaps,
        .batches = batches,
    };
    journal_add(&log->store->journal, JOURNAL_EXTENT, log->id, &extent);
    segment->promised_bytes = segment->facts.size;
    log->journaled_bytes += (int64_t)batches.size;
}

static void write_round(void *owner)
{
    struct commit *commit = owner;
    struct round *round = &commit->round;
    int64_t began_us = clock_steady_us();
    round->result = ROUND_FAILED;
    if (round->fds.count > 1)
        ARRAY_EACH (fd, round->fds)
            disk_start_flush(*fd);
    ARRAY_EACH (fd, round->fds) {
        if (!store_flush_segment(commit->store, *fd)) {
            error_system(&round->error, "cannot flush a segment");
            return;
        }
    }
    ARRAY_EACH (directory, round->directories) /* one that is gone was deleted with its log */
        if (!file_flush_directory(*directory, &round->error) && round->error.number != ENOENT)
            return;

    const struct journal_write *block = &round->block;
    if (!disk_write(block->file->fd, buffer_slice(&block->bytes), block->position)) {
        error_system(&round->error, "cannot write the journal");
        if (error_is_disk_full(&round->error))
            round->result = ROUND_NO_SPACE;
    } else if (!disk_flush(block->file->fd)) {
        error_system(&round->error, "cannot flush the journal");
    } else {
        round->result = ROUND_DONE;
        round->took_us = clock_steady_us() - began_us;
    }
}

/* Ends the round. Only one that was flushed tells anybody. */
static void settle_round(struct round *round, bool flushed)
{
    ARRAY_EACH (segment, round->pinned.all)
        segment_unpin(*segment);
    ARRAY_EACH (promise, round->promises) {
        struct log *log = promise->log;
        if (flushed && promise->cut_count == log->cut_count &&
            promise->offset > log->flushed_offset) {
            log->flushed_offset = promise->offset;
            store_changed(log);
        }
        log_release(log);
    }
    if (flushed) /* else they stay, for their owners to cancel */
        dismiss(&round->waiters, true);
    round->fds.count = round->directories.count = round->pinned.all.count = 0;
    round->promises.count = 0;
    round->block.bytes.size = 0;
}

static void submit_round(void *owner);

static void end_round(void *owner)
{
    struct commit *commit = owner;
    struct store *store = commit->store;
    struct round *round = &commit->round;

    /* Unlike a flush, a write that failed has lost nothing and can be made again. */
    if (round->result == ROUND_NO_SPACE && !store->closed) {
        if (!commit->stalled)
            notice("%s; writes wait until there is room: see 'A full disk' in mq-operations(7)",
                   round->error.message);
        commit->stalled = true;
        timer_start(&commit->retry, store->loop, FULL_DISK_RETRY_MS, submit_round, commit);
        return;
    }
    if (round->result == ROUND_DONE && store->options.flush_times)
        histogram_add(store->options.flush_times, round->took_us);
    if (round->result == ROUND_DONE && commit->stalled)
        notice("the journal has room again, and writes go on");
    if (round->result == ROUND_DONE)
        round->block.file->flushed_size = round->block.file_size;
    else
        store_fail(store, &round->error);
    settle_round(round, !store->failed);
    commit->running = commit->stalled = false;
    if (commit->wanted)
        task_defer(&commit->begin, store->loop, begin_round, commit);
}

static void submit_round(void *owner)
{
    struct commit *commit = owner;
    store_submit(commit->store, LANE_COMMIT, write_round, end_round, commit);
}

static void add_directory(struct round *round, const char *directory)
{
    ARRAY_EACH (each, round->directories)
        if (*each == directory)
            return;
    *ARRAY_PUSH(round->directories) = directory;
}

/* Adds the log's unflushed segments, oldest first, while descriptors last.
 * Returns the offset that they make durable. */
static int64_t add_segments(struct round *round, struct log *log, int max_files)
{
    int64_t offset = log->flushed_offset;
    for (int32_t i = log_segment_after(log, offset); i < log->segments.count; i++) {
        struct segment *segment = log->segments.items[i];
        if (segment->promised_bytes < segment->facts.size) {
            struct error error;
            if (round->fds.count >= max_files)
                return offset;
            if (segment_fd(segment, &error) < 0) {
                store_fail(log->store, &error);
                return offset;
            }
            segment_pin(segment);
            *ARRAY_PUSH(round->pinned.all) = segment;
            *ARRAY_PUSH(round->fds) = segment->fd;
            if (!segment->name_flushed) {
                add_directory(round, log->directory);
                add_directory(round, log->store->directory);
            }
            segment->name_flushed = true;
            commit_journal(segment, SLICE_NULL);
        }
        offset = segment->facts.end_offset;
    }
    return log->end_offset;
}

static void begin_round(void *owner)
{
    struct commit *commit = owner;
    struct store *store = commit->store;
    struct round *round = &commit->round;
    if (store->failed)
        return;
    LIST_EACH (log, &commit->logs, struct log, commit_link) {
        int64_t offset = log->flush_directly
                             ? add_segments(round, log, store->options.open_files_max / 2)
                             : log->end_offset;
        *ARRAY_PUSH(round->promises) = (struct promise){log_retain(log), offset, log->cut_count};
        if (offset < log->end_offset)
            continue;
        list_remove(&log->commit_link);
        log->flush_directly = false;
        log->journaled_bytes = log->unflushed_records = 0;
    }
    commit->wanted = commit->logs.count > 0;
    if (!commit->wanted) {
        struct waiters emptied = round->waiters;
        round->waiters = commit->waiters;
        commit->waiters = emptied;
    }
    struct error ignored;
    journal_reserve(&store->journal, 0, &ignored);
    journal_seal(&store->journal, &round->block);
    commit->running = commit->used = true;
    submit_round(commit);
}

bool commit_idle(const struct store *store)
{
    return !store->commit->running && !store->commit->wanted;
}

void commit_rest(struct store *store)
{
    struct commit *commit = store->commit;
    if (commit_idle(store) && !commit->used && store->journal.entries.size == 0) {
        buffer_free(&commit->round.block.bytes);
        buffer_free(&store->journal.entries);
        if (store->journal.ends_in_entries)
            commit_request(store);
    }
    commit->used = false;
}

void commit_free(struct store *store)
{
    struct commit *commit = store->commit;
    struct round *round = &commit->round;
    task_cancel(&commit->begin);
    timer_stop(&commit->retry);
    settle_round(round, false);
    dismiss(&round->waiters, false);
    dismiss(&commit->waiters, false);
    ARRAY_FREE(round->fds);
    ARRAY_FREE(round->directories);
    ARRAY_FREE(round->pinned.all);
    ARRAY_FREE(round->promises);
    ARRAY_FREE(round->waiters.list);
    ARRAY_FREE(commit->waiters.list);
    buffer_free(&round->block.bytes);
    memory_free(commit);
}
