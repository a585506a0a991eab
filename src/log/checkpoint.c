/* Checkpoints bound the work of recovery. One starts a new journal generation,
 * writes the state of every log that the old one speaks of, and so frees the
 * old one to be written over. */
#include "base/clock.h"
#include "base/notice.h"
#include "log/snapshot.h"

/* Recovery replays this much journal and checks this much of the segments, in
 * some tens of milliseconds. Each log costs a checkpoint several flushes, so
 * both limits grow with the number of logs being written. */
#define JOURNAL_BYTES (8 * MIB)
#define JOURNAL_BYTES_PER_LOG (512 * KIB)
#define JOURNAL_MAX_BYTES (128 * MIB)
#define APPENDED_BYTES (128 * MIB)
#define APPENDED_BYTES_PER_LOG (2 * MIB)

#define INTERVAL_MS (30 * SECOND_MS)
#define RETRY_MS SECOND_MS
#define LOGS_PER_JOB 32

struct checkpoint {
    struct store *store;
    struct list dirty; /* changed since the checkpoint under way began */
    struct list due;   /* that one has yet to take these */
    int64_t appended_bytes;
    struct segment_list discards;     /* to delete after the next one */
    struct segment_list discards_due; /* after the one under way */
    struct timer timer;
    int64_t timer_ms;
    bool overdue;

    bool running;
    bool incomplete;
    bool complained;
    int snapshot_count;
    struct snapshot snapshots[LOGS_PER_JOB];
};

void checkpoint_start(struct store *store)
{
    store->checkpoint = MEMORY_NEW(struct checkpoint);
    store->checkpoint->store = store;
}

static void on_timer(void *owner)
{
    checkpoint_begin(owner);
}

void checkpoint_within(struct store *store, int64_t delay_ms)
{
    struct checkpoint *checkpoint = store->checkpoint;
    int64_t time_ms = clock_steady_ms() + delay_ms;
    if (store->closed || (timer_running(&checkpoint->timer) && checkpoint->timer_ms <= time_ms))
        return;
    checkpoint->timer_ms = time_ms;
    timer_start(&checkpoint->timer, store->loop, delay_ms, on_timer, store);
}

void checkpoint_consider(struct store *store)
{
    struct checkpoint *checkpoint = store->checkpoint;
    int64_t logs = (int64_t)checkpoint->dirty.count;
    int64_t roll_call_bytes = (int64_t)store->logs.count * KIB;
    int64_t journal_limit = MIN(JOURNAL_BYTES + logs * JOURNAL_BYTES_PER_LOG, JOURNAL_MAX_BYTES);
    if (!checkpoint->running && !checkpoint->incomplete &&
        (store->journal.position > journal_limit + roll_call_bytes ||
         checkpoint->appended_bytes > APPENDED_BYTES + logs * APPENDED_BYTES_PER_LOG))
        checkpoint_within(store, 0);
}

void checkpoint_note_change(struct log *log, int64_t bytes)
{
    struct checkpoint *checkpoint = log->store->checkpoint;
    checkpoint->appended_bytes += bytes;
    if (log->dirty_link.list == NULL) {
        list_append(&checkpoint->dirty, &log->dirty_link);
        checkpoint_within(log->store, INTERVAL_MS);
    }
    checkpoint_consider(log->store);
}

/* Recovery may need a segment's batches for producer state, until the log's state covers them. */
void checkpoint_discard_after(struct segment *segment)
{
    struct store *store = segment->log->store;
    *ARRAY_PUSH(store->checkpoint->discards.all) = segment;
    checkpoint_note_change(segment->log, 0);
    checkpoint_within(store, SECOND_MS);
}

static void end(void *owner)
{
    struct checkpoint *checkpoint = owner;
    struct store *store = checkpoint->store;
    /* Even after a failure: the journal has the trim, and a full disk needs the space. */
    ARRAY_EACH (segment, checkpoint->discards_due.all)
        segment_discard(*segment);
    checkpoint->discards_due.all.count = 0;
    checkpoint->running = false;
    checkpoint->complained = checkpoint->incomplete;
    if (checkpoint->incomplete || checkpoint->overdue)
        checkpoint_within(store, checkpoint->incomplete ? RETRY_MS : 0);
    store_progress(store);
}

static void write_snapshots(void *owner)
{
    struct checkpoint *checkpoint = owner;
    snapshot_write(checkpoint->snapshots, checkpoint->snapshot_count);
}

static void step(void *owner)
{
    struct checkpoint *checkpoint = owner;
    struct store *store = checkpoint->store;
    for (int i = 0; i < checkpoint->snapshot_count; i++) {
        struct snapshot *snapshot = &checkpoint->snapshots[i];
        if (!snapshot->written && !snapshot->fatal && !checkpoint->complained) {
            notice("%s; trying again", snapshot->error.message);
            checkpoint->complained = true;
        }
        checkpoint->incomplete |= !snapshot->written;
        snapshot_finish(snapshot);
    }
    checkpoint->snapshot_count = 0;
    if (store->failed)
        return;

    while (checkpoint->due.count > 0 && checkpoint->snapshot_count < LOGS_PER_JOB)
        snapshot_take(&checkpoint->snapshots[checkpoint->snapshot_count++],
                      LIST_SHIFT(&checkpoint->due, struct log, dirty_link));
    if (checkpoint->snapshot_count > 0) {
        store_submit(store, LANE_CHECKPOINT, write_snapshots, step, checkpoint);
        return;
    }
    store->journal.settled |= !checkpoint->incomplete;
    /* A block for each try on a full disk would use up the room that freeing space needs. */
    if (checkpoint->incomplete && checkpoint->discards_due.all.count == 0)
        end(checkpoint);
    else
        store_sync(store, end, checkpoint);
}

void checkpoint_begin(struct store *store)
{
    struct checkpoint *checkpoint = store->checkpoint;
    checkpoint->overdue = checkpoint->running;
    if (checkpoint->running || store->failed)
        return;
    timer_stop(&checkpoint->timer);
    checkpoint->running = true;
    checkpoint->incomplete = false;
    checkpoint->appended_bytes = 0;

    if (store->journal.settled) {
        journal_switch(&store->journal);
        TABLE_EACH (log, &store->logs, struct log)
            log_write_note(log);
    }
    for (struct log *log; (log = LIST_SHIFT(&checkpoint->dirty, struct log, dirty_link));) {
        list_append(&checkpoint->due, &log->dirty_link);
        commit_flush(log);
    }
    struct segment_list emptied = checkpoint->discards_due;
    checkpoint->discards_due = checkpoint->discards;
    checkpoint->discards = emptied;

    /* The first job has nothing to write. It waits out the deletions that are under way, whose
     * logs only the old generation speaks of. */
    store_submit(store, LANE_CHECKPOINT, write_snapshots, step, checkpoint);
}

void checkpoint_forget_log(struct log *log)
{
    struct checkpoint *checkpoint = log->store->checkpoint;
    struct segment_list *lists[] = {&checkpoint->discards, &checkpoint->discards_due};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        ARRAY_EACH (segment, lists[i]->all)
            (*segment)->revoked |= (*segment)->log == log;
}

bool checkpoint_running(const struct store *store)
{
    return store->checkpoint->running;
}

void checkpoint_free(struct store *store)
{
    struct checkpoint *checkpoint = store->checkpoint;
    timer_stop(&checkpoint->timer);
    struct segment_list *lists[] = {&checkpoint->discards, &checkpoint->discards_due};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        ARRAY_EACH (segment, lists[i]->all)
            segment_release(*segment);
        ARRAY_FREE(lists[i]->all);
    }
    memory_free(checkpoint);
}
