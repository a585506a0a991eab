/* What the files of src/log share, and nobody else sees. */
#pragma once

#include "base/hush.h"
#include "base/table.h"
#include "log/journal.h"
#include "log/segment.h"
#include "log/store.h"

#include <stdatomic.h>

#define STORE_TRASH "trash"
#define STORE_SET_ASIDE "set-aside"
#define LOG_STATE_FILE "state"

struct segment_list {
    ARRAY(struct segment *) all;
};

struct store {
    struct loop *loop; /* NULL in a store that is only read */
    struct store_options options;
    char *directory;
    struct table logs;        /* by id */
    struct table directories; /* by path: the last log in line for each, deleted ones too */
    struct journal journal;
    struct list idle_files; /* open segments that no job uses, least recently used first */
    struct list lingering;  /* discarded segments that are still held, oldest first */
    int open_count;
    int job_count;
    struct timer tick;
    int64_t tick_count;
    bool was_closed;
    bool keeps_crash; /* closing writes no mark of a clean shutdown */
    bool lost_journal;
    bool failed;
    atomic_bool flush_failed; /* the only field that workers write */
    struct commit *commit;
    struct checkpoint *checkpoint;
    struct hush faults;        /* of reads and cuts, which are tried again and again */
    struct list cuts;          /* that wait for another try */
    struct list unclean;       /* logs that wait for the cleaner */
    struct cleaning *cleaning; /* the one under way */

    loop_callback *closed; /* set while closing */
    void *closed_owner;
    struct task close_step;
    enum { CLOSE_DRAINING, CLOSE_SAVING, CLOSE_MARKING } close_stage;
    bool finished;
};

/* store.c */
struct store *store_new(struct loop *loop, const struct store_options *options);
void store_fail(struct store *store, const struct error *error);
void store_changed(struct log *log);
void store_vacate(struct log *log); /* a deleted log has left its directory; takes the reference */

/* For workers. Linux reports lost bytes to one flush alone, and two lanes flush the same files,
 * so after any failure no flush of a segment counts as a success. */
bool store_flush_segment(struct store *store, int fd);

/* A job that closing waits for. */
void store_submit(struct store *store, enum job_lane lane, loop_callback *run, loop_callback *done,
                  void *owner);

/* Lets a store that is closing see whether it can go on. */
void store_progress(struct store *store);

/* log.c */
struct log *log_new(struct store *store, struct log_id id);
void log_set_topic(struct log *log, struct slice topic);
struct log *log_retain(struct log *log);
void log_release(struct log *log);
void log_abandon(struct log *log); /* takes it out of every list, and revokes its segments */
bool log_make_directory(struct log *log, struct error *error);
struct log_note log_describe(const struct log *log);
void log_write_note(struct log *log);
void log_notice_damage(const struct error *error);
void log_report_damage(struct log *log, const struct error *error);
bool log_flushes_each(const struct log *log);
bool log_has_unwritten(const struct log *log); /* see struct segment */
void log_review_laxity(struct log *log);

/* The index of the first segment that ends after `offset`, or their count. */
int32_t log_segment_after(const struct log *log, int64_t offset);

/* Takes in a batch that now ends `segment`, the log's last. */
void log_take_in(struct log *log, struct segment *segment, const struct batch *batch,
                 int64_t now_ms);

/* commit.c: the rounds that flush. */
void commit_start(struct store *store);
void commit_request(struct store *store);
void commit_flush(struct log *log);
void commit_sync_log(struct log *log, loop_callback *done); /* store_sync(), with `log` as owner */
void commit_journal(struct segment *segment, struct slice batches);
bool commit_idle(const struct store *store);
void commit_free(struct store *store);

/* If no round has run since the last call: frees the buffers, and adds the empty block. */
void commit_rest(struct store *store);

/* checkpoint.c */
void checkpoint_start(struct store *store);
void checkpoint_note_change(struct log *log, int64_t bytes);
void checkpoint_discard_after(struct segment *segment); /* takes the caller's reference */
void checkpoint_within(struct store *store, int64_t delay_ms);
void checkpoint_consider(struct store *store);
void checkpoint_forget_log(struct log *log); /* someone else deletes its discarded segments */
void checkpoint_begin(struct store *store);
bool checkpoint_running(const struct store *store);
void checkpoint_free(struct store *store);

/* cleaner.c */
void cleaner_consider(struct log *log, int64_t now_ms);
void cleaner_cancel(struct store *store, const struct log *log); /* NULL is any log */
void cleaner_discard_replaced(struct log *log);

/* retention.c */
void retention_apply(struct log *log, int64_t now_ms);

/* truncate.c */
void truncate_retry(struct store *store);
void truncate_abandon(struct store *store);

/* trash.c */
struct path trash_path(const struct store *store, struct uuid name);
void trash_remove(struct store *store, struct uuid name);
bool trash_open(struct store *store, struct error *error);
void trash_log(struct log *log, bool keep_files); /* takes the caller's reference */

/* A fresh directory under set-aside/, for bytes that mq will not use and must not delete. */
bool trash_set_aside(const struct store *store, struct path *path, struct error *error);

/* Moves a whole directory there, and logs `why`. */
bool trash_move_aside(const struct store *store, const char *directory, const char *why,
                      struct error *error);

/* recover.c and recover_log.c */
bool recover_store(struct store *store, struct error *error);

/* What the state file and the journal say of one log. */
struct evidence {
    struct log *log;
    int64_t sequence;    /* of the state file */
    int64_t saved_start; /* files before it that the state does not list are leftovers */
    bool expects_state;
    bool in_journal; /* so a checkpoint of it may have been cut short */
    ARRAY(struct mark {
        struct segment_facts facts; /* how far the segment is known to be durable */
        int32_t leader_epoch;       /* at that end */
        struct patches patches;
    }) marks; /* by base offset */
    struct arrivals arrivals;
};

bool recover_log(struct evidence *evidence, struct error *error);
