/* The rules of compaction: what stays of each batch. It does no I/O, and shares nothing with the
 * log that it was made from, so a worker can use it.
 *
 * It is shown the batches that are new since the last cleaning, and then given all of the log's,
 * in order. A batch that stays keeps its first and last offsets, whatever goes from inside it, so
 * replicas agree on where batches end however far each has been cleaned. */
#pragma once

#include "log/keymap.h"
#include "log/log.h"
#include "record/builder.h"

struct sieve {
    int64_t now_ms;     /* for the caller to keep up */
    int64_t end_offset; /* it knows the keys up to here */

    /* The tombstones and markers that have gone, and those that wait for their turn. */
    int64_t purged_offset;
    ARRAY(struct purged_abort { int64_t marker_offset; }) purged_aborts;
    int64_t waiting_offset;
    int64_t waiting_until_ms;

    int64_t start_offset;
    int64_t dirty_offset;
    int64_t purgeable_offset;
    int64_t delay_ms;
    struct keymap keys;
    ARRAY(struct transaction_span) aborted; /* by producer, and then by offset */
    ARRAY(struct last_batch {
        int64_t producer_id;
        int64_t base_offset; /* -1 if it has none in this epoch */
        int16_t epoch;
    }) last_batches; /* of live producers, by id */

    int32_t leader_epoch;                                   /* of the last batch */
    ARRAY(struct unended { int64_t producer_id; }) unended; /* have records, and no marker so far */
    struct record_reader reader;
    struct buffer verdicts;
    struct builder builder;
    struct buffer scratch;
};

/* For the log's batches below `end_offset`, which must be stable. */
void sieve_init(struct sieve *sieve, const struct log *log, int64_t end_offset, size_t keys_max);
void sieve_free(struct sieve *sieve);

/* Learns a batch's keys. When it has no room for more, it lowers `end_offset`. */
bool sieve_learn(struct sieve *sieve, const struct batch *batch, struct error *error);

/* Turns `batch` into what stays of it, which lasts until the next call; size 0 is nothing. */
bool sieve_sift(struct sieve *sieve, struct batch *batch, struct error *error);

/* Turns `batch`, of which only the header is needed, into one that just holds its place. */
void sieve_empty(struct sieve *sieve, struct batch *batch);
