/* A data directory: its logs, and the journal that lets them share a flush.
 *
 * An append goes to its segment at once. A small one is copied to the journal
 * too, so one flush covers any number of partitions; after a large one the
 * segment itself is flushed, and the journal only notes how far. Either way the
 * journal knows what was acknowledged, which is how recovery tells a torn tail
 * from damage. Checkpoints write each log's state, and keep the journal short. */
#pragma once

#include "base/histogram.h"
#include "log/log.h"

struct store;

struct store_options {
    const char *directory; /* which exists, and whose lock the caller holds */
    int open_files_max;    /* segments kept open; at least 4 */
    int64_t producer_expiry_ms;
    size_t cleaner_keys_max;       /* that one cleaning holds in memory; 0 for the usual */
    struct histogram *flush_times; /* or NULL */

    /* The log's flushed offset, start, health or busy flag has changed. */
    void (*changed)(void *owner, struct log *log);

    /* A flush failed, so what the disk holds is unknown. Nothing more will be
     * reported as flushed, and the process should exit. */
    void (*failed)(void *owner, const struct error *error);

    /* Optional, and asked during recovery. Nothing is said of what an unwanted log lacks, since a
     * crash may have cut its deletion short. */
    bool (*wanted)(void *owner, struct log_id id);

    void *owner;
};

/* Recovers the directory, in time that depends on what was written since the last checkpoint. */
struct store *store_open(struct loop *loop, const struct store_options *options,
                         struct error *error);

/* Flushes all, writes the mark of a clean shutdown and calls `done`. Make no other call meanwhile.
 */
void store_close(struct store *store, loop_callback *done, void *owner);

/* After closing, and once every source from a read has been released. */
void store_free(struct store *store);

/* Whether the last run ended with store_close(). If not, topics that do not flush may have lost
 * records. */
bool store_was_closed(const struct store *store);

/* Whether the journal was damaged or missing, so that whole logs may be gone without a trace. */
bool store_lost_journal(const struct store *store);

struct log *store_find(const struct store *store, struct log_id id);

/* The next log of a walk whose `position` starts at 0. Add and delete none meanwhile. */
struct log *store_next(const struct store *store, size_t *position);

/* Adds an empty log, which is busy until the journal has it. No log may have the
 * same id, or the same name and partition. It gets files with its first record. */
struct log *store_create(struct store *store, struct log_id id, struct slice topic);

/* Deletes a log, in the background. Reads under way end with LOG_CHANGED. */
void store_delete(struct store *store, struct log *log);

/* The same, but its files move to set-aside/. */
void store_set_aside(struct store *store, struct log *log);

/* Calls `done` once all earlier trims, health changes, and appends to topics that flush are
 * durable. */
void store_sync(struct store *store, loop_callback *done, void *owner);

/* Ends the owner's syncs without `done`, and counts them. On a failed or full disk they may never
 * end by themselves. */
int32_t store_cancel_syncs(struct store *store, const void *owner);
