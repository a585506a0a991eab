/* A cleaning's work on the disk: copying a log's older segments through a sieve. It is set up on
 * the loop, and then is a worker's for each call of rewrite_next(). */
#pragma once

#include "log/internal.h"
#include "log/sieve.h"

struct rewrite {
    struct sieve sieve;
    const char *directory;
    struct epochs epochs;
    ARRAY(struct segment_facts) sources;
    int32_t next_source;
    int64_t segment_bytes;
    bool has_learned;
    atomic_bool cancelled; /* the loop may set it at any time */

    /* An empty segment with a name in the trash, which a crash therefore cleans up. */
    struct segment *draft;
    struct path draft_path;
    int fd;
    struct buffer unwritten;

    enum { REWRITE_DONE, REWRITE_DAMAGE, REWRITE_FAILED } result;
    struct error error;
};

/* For the log's first `count` segments. */
void rewrite_init(struct rewrite *rewrite, const struct log *log, int32_t count);
void rewrite_free(struct rewrite *rewrite);

/* Fills the draft from one or more sources, ending where the last of them does, and flushes it. */
void rewrite_next(struct rewrite *rewrite);

bool rewrite_finished(const struct rewrite *rewrite);
