/* Opening and closing the store, its set of logs, and its once-a-second upkeep. */
#include "base/clock.h"
#include "base/disk.h"
#include "log/internal.h"

#include <errno.h>

#define TICK_MS SECOND_MS

/* Bytes are fresh for one to two of these. */
#define AGING_TICKS 120

struct store_job {
    struct store *store;
    loop_callback *run;
    loop_callback *done;
    void *owner;
};

struct store *store_new(struct loop *loop, const struct store_options *options)
{
    struct store *store = MEMORY_NEW(struct store);
    store->loop = loop;
    store->options = *options;
    store->options.directory = store->directory = slice_to_string(slice_text(options->directory));
    store->journal.files[0].fd = store->journal.files[1].fd = -1;
    commit_start(store);
    checkpoint_start(store);
    return store;
}

void store_fail(struct store *store, const struct error *error)
{
    if (store->failed)
        return;
    store->failed = true;
    store->options.failed(store->options.owner, error);
    store_progress(store);
}

bool store_flush_segment(struct store *store, int fd)
{
    if (!disk_flush(fd))
        store->flush_failed = true;
    else if (store->flush_failed)
        errno = EIO;
    return !store->flush_failed;
}

void store_changed(struct log *log)
{
    struct store *store = log->store;
    if (!log->gone && !store->closed && store->options.changed)
        store->options.changed(store->options.owner, log);
}

static void run_job(void *owner)
{
    struct store_job *job = owner;
    job->run(job->owner);
}

static void end_job(void *owner)
{
    struct store_job *job = owner;
    job->done(job->owner);
    job->store->job_count--;
    store_progress(job->store);
    memory_free(job);
}

void store_submit(struct store *store, enum job_lane lane, loop_callback *run, loop_callback *done,
                  void *owner)
{
    store->job_count++;
    job_submit(store->loop, lane, run_job, end_job,
               memory_copy(&(struct store_job){store, run, done, owner}, sizeof(struct store_job)));
}

static void tick(void *owner)
{
    struct store *store = owner;
    int64_t now_ms = clock_wall_ms();
    bool aging = ++store->tick_count % AGING_TICKS == 0;
    struct error ignored;
    bool has_room = journal_reserve(&store->journal, 0, &ignored);
    TABLE_EACH (log, &store->logs, struct log) {
        if (log->busy)
            continue;
        retention_apply(log, now_ms);
        cleaner_consider(log, now_ms);
        log_review_laxity(log);
        if (log->needs_note && has_room)
            log_write_note(log);
        if (!aging)
            continue;
        producers_expire(&log->producers, now_ms - store->options.producer_expiry_ms);
        ARRAY_EACH (segment, log->segments)
            segment_age(*segment);
    }
    segment_end_lingering(store);
    truncate_retry(store);
    commit_rest(store);
    checkpoint_consider(store);
    timer_start(&store->tick, store->loop, TICK_MS, tick, store);
}

struct store *store_open(struct loop *loop, const struct store_options *options,
                         struct error *error)
{
    struct store *store = store_new(loop, options);
    if (!recover_store(store, error) || !journal_open(&store->journal, store->directory, error) ||
        !trash_open(store, error)) {
        store_free(store);
        return NULL;
    }
    TABLE_EACH (log, &store->logs, struct log) {
        log->held = true;
        if (log->needs_note)
            log_write_note(log);
        commit_flush(log);
    }
    commit_request(store); /* so that the mark of a clean shutdown is no longer the last block */
    if (store->lost_journal || store->journal.mended || !store->journal.settled)
        checkpoint_within(store, 0);
    timer_start(&store->tick, loop, TICK_MS, tick, store);
    return store;
}

static void close_step(void *owner)
{
    struct store *store = owner;
    if (store->finished || store->job_count > 0 ||
        (!store->failed && (!commit_idle(store) || checkpoint_running(store))))
        return;
    if (store->failed || store->close_stage == CLOSE_MARKING) {
        store->finished = true;
        store->closed(store->closed_owner);
    } else if (store->close_stage == CLOSE_DRAINING) {
        store->close_stage = CLOSE_SAVING;
        TABLE_EACH (log, &store->logs, struct log)
            if (log->needs_note)
                log_write_note(log);
        checkpoint_begin(store);
    } else {
        store->close_stage = CLOSE_MARKING;
        store->journal.closed = !store->keeps_crash;
        commit_request(store);
    }
}

void store_progress(struct store *store)
{
    if (store->closed)
        task_defer(&store->close_step, store->loop, close_step, store);
}

void store_close(struct store *store, loop_callback *done, void *owner)
{
    store->closed = done;
    store->closed_owner = owner;
    timer_stop(&store->tick);
    cleaner_cancel(store, NULL);
    store_progress(store);
}

void store_free(struct store *store)
{
    store->finished = true;
    timer_stop(&store->tick);
    task_cancel(&store->close_step);
    truncate_abandon(store);
    TABLE_EACH (log, &store->logs, struct log) {
        log_abandon(log);
        log_release(log);
    }
    commit_free(store);
    checkpoint_free(store);
    journal_free(&store->journal);
    table_free(&store->logs);
    table_free(&store->directories);
    memory_free(store->directory);
    memory_free(store);
}

bool store_was_closed(const struct store *store)
{
    return store->was_closed;
}

bool store_lost_journal(const struct store *store)
{
    return store->lost_journal;
}

struct log *store_find(const struct store *store, struct log_id id)
{
    return table_get(&store->logs, SLICE_OF(id));
}

struct log *store_next(const struct store *store, size_t *position)
{
    return table_next(&store->logs, position);
}

static void on_held(void *owner)
{
    struct log *log = owner;
    log->busy = false;
    store_changed(log);
}

static void hold(struct log *log)
{
    log->held = true;
    log_write_note(log);
    commit_sync_log(log, on_held);
}

struct log *store_create(struct store *store, struct log_id id, struct slice topic)
{
    assert(store_find(store, id) == NULL);
    struct log *log = log_new(store, id);
    log_set_topic(log, topic);
    log->busy = true;
    table_put(&store->logs, SLICE_OF(log->id), log);

    struct log *predecessor = table_get(&store->directories, slice_text(log->directory));
    table_put(&store->directories, slice_text(log->directory), log);
    if (predecessor) {
        assert(predecessor->gone);
        predecessor->successor = log;
    } else {
        hold(log);
    }
    return log;
}

static void remove_log(struct store *store, struct log *log, bool keep_files)
{
    table_remove(&store->logs, SLICE_OF(log->id));
    log_abandon(log);
    trash_log(log, keep_files);
}

void store_delete(struct store *store, struct log *log)
{
    remove_log(store, log, false);
}

void store_set_aside(struct store *store, struct log *log)
{
    remove_log(store, log, true);
}

void store_vacate(struct log *log)
{
    /* Removals end in order, so a successor that was deleted too is still there. */
    if (log->successor == NULL)
        table_remove(&log->store->directories, slice_text(log->directory));
    else if (!log->successor->gone && !log->store->failed)
        hold(log->successor);
    log_release(log);
}
