/* mq-consume as a member of a group: reading its share of the partitions into a sink, and
 * committing how far that has got.
 *
 * It goes in rounds. Each begins with joining the group, and ends with the input, a signal or a
 * rebalance. Whatever has not been committed by then is forgotten, and read again. */
#pragma once

#include "cli/command.h"
#include "cli/consume/listing.h"
#include "client/member.h"
#include "client/position.h"

#define SHARE_COMMIT_NAMES "after|before|never"

enum share_commit { SHARE_AFTER, SHARE_BEFORE, SHARE_NEVER };

/* A partition, for one round. Each number is the offset of a next record. */
struct claim {
    struct span span;
    int64_t taken; /* by the sink */
    int64_t done;  /* fit to be committed; the sink moves it */
    int64_t committed;
    void *held; /* the sink's */
};

enum sink_urgency {
    SINK_BUSY,  /* more records are at hand */
    SINK_IDLE,  /* none are */
    SINK_FINAL, /* the round is over */
};

/* Where the records go. */
struct sink {
    /* If set, these two are called before the group is first joined, with all of its positions,
     * and at the start of each round, with those of the partitions. The second may move them. */
    bool (*prepare)(struct sink *sink, const struct bookmarks *bookmarks, struct error *error);
    bool (*begin)(struct sink *sink, struct bookmarks *bookmarks, struct error *error);

    /* Takes records of the reader's batch, and moves `taken`. Unless that finishes the batch,
     * pass() is called next. It fails only at a record that cannot be printed. */
    bool (*take)(struct sink *sink, struct claim *claim, struct reader *reader, bool *finished,
                 struct error *error);

    /* If set, it is told when `taken` has moved past records that it was not shown. */
    void (*skip)(struct sink *sink, struct claim *claim);

    /* Hands on what is due and commits it. It may lower `wait_ms`. */
    bool (*pass)(struct sink *sink, enum sink_urgency urgency, struct error *error);

    /* Forgets the round, and counts what it has not handed on as not printed. */
    void (*drop)(struct sink *sink);

    void (*close)(struct sink *sink);

    int64_t wait_ms; /* how soon pass() should be called, if nothing happens */
};

/* Set the first block and zero the rest. */
struct share {
    struct client *client;
    const char *group; /* NULL, with SHARE_NEVER, to read from `start` */
    struct operands topics;
    enum share_commit commit;
    struct position start;
    struct position to;
    bool follow;
    struct source_options source;
    struct listing *listing;
    struct slice note; /* goes with every commit */

    bool transactional; /* its commits take effect a moment after they are made */
    struct member member;
    struct bookmarks starts; /* in topics where the group had no position when we began */
    struct bookmarks ends;
    struct bookmarks assigned;
    ARRAY(struct claim) claims; /* one for each of `assigned` */
    int64_t committed_ms;
};

/* Returns when the end is reached, or at a signal. */
bool share_run(struct share *share, struct sink *sink, struct error *error);

/* Commits each claim's `done`. Losing the partitions is no failure. */
bool share_commit(struct share *share, struct error *error);

/* Whether all that has been taken is committed. */
bool share_is_committed(const struct share *share);

/* How long a commit should still wait, so that they do not come in a flood. */
int64_t share_commit_delay_ms(const struct share *share);

/* To be called before handing records on. It waits while it is in doubt whether they are ours. */
bool share_confirm(struct share *share, struct error *error);

static inline bool share_is_lost(const struct share *share)
{
    return share->commit != SHARE_NEVER && share->member.state == MEMBER_OUT;
}

/* Whether the round should end as soon as it can. */
bool share_must_stop(const struct share *share);

/* For share.c: what claims.c does. The first finds `starts` and `ends`, and the second begins a
 * round. */
bool claims_prepare(struct share *share, struct sink *sink, struct error *error);
bool claims_acquire(struct share *share, struct sink *sink, struct source *source,
                    struct error *error);
