/* Whole batches from one partition, on their way to a reader, and the cutting
 * of fetched bytes into such parcels. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "client/span.h"
#include "record/batch.h"

/* The memory that parcels point into. It is released with the last of them. */
struct parcel_store {
    int users;
    void (*release)(struct parcel_store *store);
};

struct parcel {
    struct list_link link;
    struct span span;     /* records outside it are not wanted */
    struct slice batches; /* their checksums are still to be checked */
    bool aborted;         /* so that is all there is to do */
    bool compressed;      /* as the first batch is */
    struct parcel_store *store;
    const struct fetch_response_partition *answer; /* that it came in, if from a broker */
};

void parcel_free(struct parcel *parcel);
void parcel_store_drop(struct parcel_store *store);

/* A transaction that was aborted, and the offset of its first record. */
struct parcel_abort {
    int64_t producer_id;
    int64_t first_offset;
};

/* Bytes read from a partition at `span->from`, with the aborted transactions that reach into them.
 */
struct parcel_cut {
    struct span *span;
    struct slice bytes;
    struct parcel_abort *aborts; /* in any order; they get sorted */
    int32_t abort_count;
    struct parcel_store *store;
    size_t parcels_max; /* unless 0, it stops once it has begun more than that */
    int32_t last_epoch; /* set to the leader epoch of the last batch taken */
};

/* Appends parcels, and moves `span->from` past them. A partial last batch is
 * left out. At a malformed one it fails, having taken those before it. */
bool parcel_cut(struct parcel_cut *cut, struct list *parcels, struct error *error);

/* Puts the place before the message, and returns false. */
bool parcel_blame(const struct span *span, int64_t offset, struct error *error);
