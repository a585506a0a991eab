/* A log's file of batches, as the loop knows it. Jobs and responses under way
 * hold references, so it can outlive its place in the log. Descriptors are
 * opened on demand, and the least recently used are closed. */
#pragma once

#include "log/index.h"
#include "log/log.h"

struct segment {
    struct segment_facts facts;
    struct log *log;
    int references;
    int senders; /* those of them that answers hold, which go at their readers' pace */

    int fd;   /* -1 while closed */
    int pins; /* jobs that are using `fd` */
    struct list_link open_link;

    int64_t promised_bytes; /* covered by the journal, or by a flush that has begun */
    int64_t saved_bytes;    /* covered by the log's state file */
    bool name_flushed;      /* its directory entry lasts */

    struct index index; /* in memory from `index_from` on */
    int64_t index_from;
    int64_t index_saved_bytes;
    bool index_used; /* since it last aged */

    struct index_entry read_to; /* where the last read ended, and the next is likely to start */

    int64_t fresh_from; /* appended recently, so it is served unchecked */
    int64_t fresh_next; /* `fresh_from` after the next aging */

    bool closed;            /* takes no more appends */
    bool replaced;          /* by compaction; its file is as it was */
    bool revoked;           /* its bytes may have changed or gone */
    struct uuid trash_name; /* once it is in the trash */
    struct list_link lingering_link;
    int64_t discarded_tick;

    /* From recovery. They stay offline, and while the disk has no room for them. */
    struct patches patches;
    bool unwritten; /* so readers lay them over the file, and each checkpoint tries again */
};

/* With one reference, and not yet among the log's segments. */
struct segment *segment_create(struct log *log, const struct segment_facts *facts);
struct segment *segment_create_empty(struct log *log, int64_t base_offset, int64_t created_ms);
struct segment *segment_retain(struct segment *segment);
void segment_release(struct segment *segment);

/* A descriptor that lasts until the next such call for any segment, or -1. */
int segment_fd(struct segment *segment, struct error *error);

/* Creates the file, empty. */
bool segment_create_file(struct segment *segment, struct error *error);

/* Keeps the descriptor from segment_fd() open for a job. */
void segment_pin(struct segment *segment);
void segment_unpin(struct segment *segment);

/* Takes in the batch that follows the segment's end. */
void segment_add(struct segment *segment, const struct batch *batch);

/* Makes reads under way fail, and gives up the caller's reference. */
void segment_revoke(struct segment *segment);

/* Deletes its files, without making the loop wait, and gives up the caller's reference. */
void segment_discard(struct segment *segment);

/* Called at each tick: takes discarded files away from readers that are too slow with them. */
void segment_end_lingering(struct store *store);

/* Called every few minutes: older bytes stop being fresh, and an unused index leaves memory. */
void segment_age(struct segment *segment);

/* Removes a segment's index and producer files, and says whether none is left. */
bool segment_remove_sidecars(const char *directory, const struct segment_facts *facts);
