/* Plays the broker for one shard, with a log in memory, a clock that the test moves, and a
 * cluster that has the topic "t" with four partitions. Answers are written to a trace. */
#pragma once

#include "base/clock.h"
#include "unit/asks.h"
#include "unit/test.h"

struct stage_call {
    struct shard_call call;
    struct list_link link; /* while it is under way */
    void *actor;
};

struct stage_hooks {
    const struct shard_kind *kind;
    void (*loaded)(void);                            /* optional */
    void (*answered)(const struct stage_call *call); /* NULL `actor`s are not shown to it */
    void (*settled)(void);                           /* optional */
};

extern struct stage {
    struct stage_hooks hooks;
    struct shard *shard;
    struct cluster cluster;
    struct arena arena;
    struct buffer log;
    size_t committed_bytes;
    bool stalled; /* nothing more is committed */
    bool pipelines;
    struct list calls;
    struct buffer trace;
} stage;

void stage_begin(struct stage_hooks hooks);
void stage_end(void);

/* A call at the newest version, for stage_submit(). */
struct stage_call *stage_prepare(void *actor, const struct wire_api *api, const char *key,
                                 const void *request);
void stage_submit(struct stage_call *call);

/* Commits what is written, unless stalled, and gives out the answers. */
void stage_settle(void);

void stage_pass(int64_t duration_ms);

/* Loses the calls under way and all that is not committed, and loads the shard anew. */
void stage_fail_over(void);

/* Appends a marker, as a leader does for a transaction's coordinator. */
void stage_mark(int64_t producer_id, bool committed);

PRINTF_LIKE(1, 2) void stage_note(const char *text, ...);

/* Checks the notes since the last time, which are joined by "; ". */
#define EXPECT(text) stage_expect(__FILE__, __LINE__, text)
void stage_expect(const char *file, int line, const char *text);
