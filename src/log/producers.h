/* What a log remembers of its idempotent producers and their transactions. It
 * follows from the batches alone, so every replica comes to the same state.
 * Zeroed is empty. */
#pragma once

#include "log/format.h"
#include "record/batch.h"
#include "wire/kafka.h"

/* Clients keep this many batches in flight, so any of them can come again. */
#define PRODUCER_WINDOW 5

/* For one partition. Past it, those that were silent longest are forgotten early. */
#define PRODUCERS_MAX 20000

struct known_producer {
    int64_t id;
    int64_t seen_ms;
    int64_t marker_serial;     /* of its last marker, if this process wrote that as leader; or 0 */
    int32_t coordinator_epoch; /* of its last marker, or -1 */
    int16_t epoch;
    int16_t batch_count;
    struct producer_batch batches[PRODUCER_WINDOW]; /* of this epoch, oldest first */
};

struct producers {
    ARRAY(struct known_producer) known;      /* by id */
    ARRAY(struct transaction_span) unstable; /* open or not yet replicated, by first offset */
    ARRAY(struct transaction_span) aborted;  /* by marker offset */
};

const struct known_producer *producers_find(const struct producers *producers, int64_t id);

/* Whether a leader may append a client's batch. If it is a retry, `original`
 * is what was stored the first time; otherwise it is NULL. */
enum kafka_error producers_check(const struct producers *producers, const struct batch *batch,
                                 const struct producer_batch **original);

/* Takes in a batch that is now in the log. It refuses nothing. */
void producers_apply(struct producers *producers, const struct batch *batch, int64_t now_ms);

/* After a leader has appended a marker: the number that the coordinator gave it. */
void producers_note_marker(struct producers *producers, int64_t id, int64_t serial);

/* The producer's open transaction, or NULL. */
const struct transaction_span *producers_open_transaction(const struct producers *producers,
                                                          int64_t id);

/* Where the oldest transaction begins whose marker is not below `committed_offset`;
 * that offset itself if there is none. */
int64_t producers_stable_offset(const struct producers *producers, int64_t committed_offset);

/* Walks the aborted transactions that overlap [from, to). Start with `previous` NULL. */
const struct transaction_span *producers_next_aborted(const struct producers *producers,
                                                      int64_t from, int64_t to,
                                                      const struct transaction_span *previous);

/* Forgets transactions that no longer bear on the stable offset or on any record. */
void producers_trim(struct producers *producers, int64_t start_offset, int64_t committed_offset);

/* Forgets those not seen since `time_ms`, unless they have a transaction open. */
void producers_expire(struct producers *producers, int64_t time_ms);

/* Aborted transactions are not part of the stored form, which borrows from `producers`. */
struct stored_producers producers_save(const struct producers *producers, struct arena *arena);
void producers_load(struct producers *producers, const struct stored_producers *stored);

void producers_free(struct producers *producers);
