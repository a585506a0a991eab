/* One partition's records. All calls are for the loop's thread and none waits
 * for a flush or a cold read; store.h makes logs and tells of their progress.
 *
 *   start_offset <= committed_offset <= end_offset,  flushed_offset <= end_offset */
#pragma once

#include "base/loop.h"
#include "log/arrivals.h"
#include "log/epochs.h"
#include "log/producers.h"

/* Stored, and in rising order of harm. */
enum log_health {
    LOG_HEALTHY,
    LOG_SUSPECT, /* what it has is sound, but it may have lost its newest records */
    LOG_DAMAGED, /* some records cannot be read */
    LOG_LOST,    /* its files are gone */
};

/* Whether a power loss may take records that were acknowledged. That outlasts the settings which
 * allow it, until those records are flushed. */
enum log_laxity {
    LOG_STRICT,
    LOG_TURNING_LAX, /* none is acknowledged early until the journal says that it may be */
    LOG_LAX,
};

struct compaction_settings {
    bool enabled;
    double dirty_ratio;
    int64_t min_lag_ms;
    int64_t max_lag_ms;
    int64_t delete_retention_ms;
};

/* Limits of -1 are off. */
struct log_settings {
    int64_t segment_bytes;
    int64_t segment_ms;
    int64_t retention_ms;
    int64_t retention_bytes;
    int64_t flush_messages;
    int64_t flush_ms;
    struct compaction_settings compaction;
    bool leads; /* it applies retention; a follower trims with its leader */
    bool sole;  /* there is no other replica */
};

struct log_id {
    struct uuid topic_id;
    int32_t partition;
};

#define LOG_RECENT_APPENDS 8

struct log {
    /* For anyone to read. */
    struct log_id id;
    char *topic;
    int64_t start_offset;
    int64_t committed_offset;
    int64_t flushed_offset;
    int64_t end_offset;
    int64_t size_bytes;
    int64_t purged_offset; /* compaction may have removed tombstones and markers below it */
    enum log_health health;
    enum log_laxity laxity;
    bool busy; /* being made or cut: no appends, reads or cuts until the store says it changed */
    struct log_settings settings;
    struct epochs epochs;
    struct arrivals arrivals;
    struct producers producers;

    /* For the caller to set. */
    void *owner;
    int64_t everywhere_offset; /* all replicas have what lies below, so tombstones there may go */

    /* The rest is private to src/log. */
    struct store *store;
    char *directory;
    int references;
    ARRAY(struct segment *) segments;
    struct index_entry recent[LOG_RECENT_APPENDS]; /* a ring of places in the last segment */
    uint32_t append_count;
    uint32_t cut_count;            /* tells work that began before a cut */
    int64_t journaled_bytes;       /* in the round being gathered */
    int64_t unflushed_records;     /* for flush.messages */
    int64_t lax_offset;            /* the end, when it last stopped opting out */
    int64_t size_checked_bytes;    /* size_bytes when retention last looked */
    struct list_link commit_link;  /* wants a flush */
    struct list_link dirty_link;   /* differs from its state file */
    struct list_link unclean_link; /* waits for the cleaner */
    struct cleaning_facts cleaning;
    int64_t cleaning_rests_until_ms;
    ARRAY(struct segment *) replaced; /* by compaction, but not yet in the state file */
    struct timer flush_timer;
    struct log *successor; /* waits for this one's directory */
    bool flush_directly;   /* has bytes that the journal lacks */
    bool needs_note;       /* the journal should hear of its offsets, at leisure */
    bool has_state;
    bool has_directory;
    bool held; /* the journal knows of it */
    bool gone;
};

/* Until this is called, nothing expires. */
void log_configure(struct log *log, const struct log_settings *settings);

/* How far records may be acknowledged: as far as they are flushed, unless the topic opts out. */
int64_t log_safe_offset(const struct log *log);

/* How far a reader of committed transactions may go. */
int64_t log_stable_offset(const struct log *log);

/* The epoch of the last record, or -1. */
int32_t log_last_epoch(const struct log *log);

/* Raises the high watermark. */
void log_commit(struct log *log, int64_t offset);

void log_set_health(struct log *log, enum log_health health);

/* For a log that is about to be filled from one that has been purged that far. */
void log_set_purged(struct log *log, int64_t offset);

/* Appends whole, checked batches that are stamped with rising offsets, from
 * the end on or across a gap; an empty log also takes the batch that holds its
 * start. They arrive now, unless `arrivals` says otherwise. On failure, such as
 * a full disk, the log is unchanged. */
bool log_append(struct log *log, struct slice batches, const struct arrivals *arrivals,
                struct error *error);

/* Deletes the records below `offset`, which must be committed. Readers lose them
 * at once; it survives a crash after the next store_sync(). */
void log_trim(struct log *log, int64_t offset);

/* Cuts the log back so that `offset`, or the start of the batch that holds it,
 * is the next one written. Producer state is rewound with it: a retry of a batch
 * that was cut off must be stored again, not taken for a duplicate. The log is
 * busy meanwhile. */
void log_truncate(struct log *log, int64_t offset);

/* Empties the log and makes it start at `offset`. The log is busy meanwhile. */
void log_reset(struct log *log, int64_t offset);

enum log_outcome {
    LOG_OK,
    LOG_CHANGED,    /* it was trimmed, cut, compacted or deleted meanwhile; look again */
    LOG_UNREADABLE, /* the records are damaged */
    LOG_FAILED,     /* the read failed for a passing reason */
};

/* A read of whole batches from one segment, starting with the one that holds `offset`. */
struct log_read {
    int64_t offset;       /* at least the start */
    int64_t limit_offset; /* the end of some batch, at most the log's */
    int64_t max_bytes;
    bool at_least_one; /* even if it is larger than max_bytes */
    bool distrust;     /* check fresh bytes too */
    bool audits;       /* damage is acted on only by the read that fails of it */
    loop_callback *done;
    void *owner;

    enum log_outcome outcome;
    struct wire_source *source; /* NULL if there is nothing; the caller releases it */
    int64_t end_offset;         /* of what `source` holds */
    bool has_gaps;              /* its offsets may jump, also at its start */
};

/* True if the result is there. Otherwise a worker reads and checks the range
 * first, and `read` must last until `done` is called. */
bool log_read(struct log *log, struct log_read *read);

/* A search for the first record at or after a time. */
struct log_search {
    int64_t timestamp_ms; /* then the record's own */
    loop_callback *done;
    void *owner;

    enum log_outcome outcome;
    int64_t offset; /* -1 if there is none */
};

/* Returns as log_read() does. */
bool log_search(struct log *log, struct log_search *search);

/* A pass over all batches, one segment a call, for whoever builds a state from them. */
struct log_walk {
    int64_t offset; /* it goes on from here, also after LOG_CHANGED */
    bool (*visit)(void *owner, const struct batch *batch); /* on a worker; false is damage */
    loop_callback *done;
    void *owner;

    enum log_outcome outcome;
};

/* True if nothing is left. Otherwise `walk` must last until `done` is called. */
bool log_walk(struct log *log, struct log_walk *walk);

/* A search for the last start of a batch that is after neither of two limits, which the result
 * replaces. It may lie before the log's start, in a segment that is still stored. */
struct log_place {
    int64_t offset;
    int64_t bytes_before; /* counted as size_bytes is */
    loop_callback *done;
    void *owner;
    enum log_outcome outcome;
};

/* Returns as log_read() does. The log lasts through `done`. */
bool log_locate(struct log *log, struct log_place *place);

int64_t log_max_timestamp_ms(const struct log *log);
