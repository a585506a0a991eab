/* Writing a log's state file: taken on the loop, written by a worker, finished on the loop. */
#pragma once

#include "log/internal.h"

struct snapshot {
    struct log *log;
    struct buffer state;
    ARRAY(struct unsaved {
        struct segment *segment;
        struct segment_facts facts;
        struct index index; /* a copy */
        int64_t index_from;
        const struct patches *patches; /* to write first; or NULL */
        bool is_new;
        bool index_saved;
    }) segments;
    int64_t generation; /* of the last cleaned segment that it knows of */
    bool first;         /* so the log's own directory entry may be unflushed */

    bool written;
    bool fatal; /* a flush failed; other failures can be tried again */
    struct error error;
};

void snapshot_take(struct snapshot *snapshot, struct log *log);

/* For each, flushes the segments that have grown, then replaces the state file. */
void snapshot_write(struct snapshot *snapshots, int count);

/* If it was not written, the log stays due for another. */
void snapshot_finish(struct snapshot *snapshot);
