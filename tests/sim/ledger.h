/* What a log may hold after a crash: a model that shares no code with src/log.
 *
 * Every batch that was ever offered is entered with the one that it was to follow, so the entries
 * form a tree. A log is always one path through that tree, and after a crash that path must
 * include the last entry that was reported as flushed. Compaction may leave out those
 * entries of the path that a committed one has made needless. */
#pragma once

#include "sim/rig.h"

#define LEDGER_ENTRIES_MAX 2048

struct ledger_entry {
    struct batch batch;          /* without its bytes */
    int64_t end_offset;          /* a root has no batch, and stands where an empty log ends */
    struct ledger_entry *parent; /* NULL for a root */
    enum { ENTRY_RECORDS, ENTRY_COMMIT, ENTRY_ABORT } kind;
    bool banned; /* a cut that took it out has finished */

    /* For compaction. */
    char key; /* that all its records share; 0 if no other batch has it */
    bool deletes;
    bool committed;
    bool aborted;
    bool may_go;
    bool is_read; /* in the reading under way, with a record */
};

struct ledger {
    struct ledger_entry entries[LEDGER_ENTRIES_MAX];
    int count;
    struct ledger_entry *tip;     /* where the log ends */
    struct ledger_entry *flushed; /* NULL while a reset leaves nothing to promise */
    int64_t lowest_start;         /* where the log may start after a crash */
    int64_t highest_start;
    bool cutting;
    bool compacted; /* for the caller to set */
};

/* Starts over, with an empty log at offset 0. */
void ledger_clear(struct ledger *ledger);

/* Enters a batch that is about to be offered. The caller moves `tip` to it if it is accepted. */
struct ledger_entry *ledger_offer(struct ledger *ledger, struct ledger_entry *parent,
                                  const struct batch *batch, struct recipe recipe);

/* Call these before log_truncate() and log_reset(). */
void ledger_begin_truncate(struct ledger *ledger, const struct log *log, int64_t offset);
void ledger_begin_reset(struct ledger *ledger, int64_t offset);

/* Takes in what a log that is not busy says of itself, and checks it. */
void ledger_observe(struct ledger *ledger, const struct log *log);

/* The entry of a batch that was read back. The test fails if there is none, or it is banned. */
struct ledger_entry *ledger_recognize(struct ledger *ledger, const struct batch *batch);

/* The batches of a whole log, as they are read. Zeroed but for the first two. */
struct reading {
    struct ledger *ledger;
    int64_t offset; /* where it began */
    struct ledger_entry *last;
};

/* A rig_visitor. */
void ledger_read(void *reading, const struct batch *batch);

/* Checks a recovered log, which has been read whole, against all that was promised. */
void ledger_check(const struct reading *reading, const struct log *log);

/* Goes on from a recovered log. */
void ledger_adopt(const struct reading *reading, const struct log *log);
