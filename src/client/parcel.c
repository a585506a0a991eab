#include "client/parcel.h"

#include "record/marker.h"

#include <inttypes.h>
#include <stdlib.h>

/* The loop gets a turn between parcels, and a worker unpacks one at a time. */
#define PLAIN_PARCEL_BYTES (256 * KIB)
#define COMPRESSED_PARCEL_BYTES (64 * KIB)

/* Follows which producers are inside an aborted transaction, batch by batch. */
struct abort_tracker {
    const struct parcel_cut *cut;
    int32_t begun;
    struct table producers;
};

void parcel_store_drop(struct parcel_store *store)
{
    if (--store->users == 0)
        store->release(store);
}

void parcel_free(struct parcel *parcel)
{
    list_remove(&parcel->link);
    parcel_store_drop(parcel->store);
    memory_free(parcel);
}

bool parcel_blame(const struct span *span, int64_t offset, struct error *error)
{
    return error_wrap(error, "topic %s, partition %d, offset %" PRId64, span->topic,
                      span->partition, offset);
}

static int compare_aborts(const void *left, const void *right)
{
    const struct parcel_abort *a = left;
    const struct parcel_abort *b = right;
    return (a->first_offset > b->first_offset) - (a->first_offset < b->first_offset);
}

static bool is_aborted(struct abort_tracker *tracker, const struct batch *batch)
{
    if (!(batch->attributes & BATCH_TRANSACTIONAL))
        return false;
    for (; tracker->begun < tracker->cut->abort_count; tracker->begun++) {
        struct parcel_abort *next = &tracker->cut->aborts[tracker->begun];
        if (next->first_offset >= batch_end_offset(batch))
            break;
        table_put(&tracker->producers, SLICE_OF(next->producer_id), next);
    }
    struct marker marker;
    if (marker_parse(batch, &marker) && !marker.committed)
        table_remove(&tracker->producers, SLICE_OF(batch->producer_id));
    return table_get(&tracker->producers, SLICE_OF(batch->producer_id)) != NULL;
}

static struct parcel *add_batch(struct parcel_cut *cut, struct list *parcels, struct parcel *parcel,
                                const struct batch *batch, bool aborted)
{
    if (parcel == NULL || parcel->aborted != aborted ||
        parcel->batches.size >=
            (parcel->compressed ? COMPRESSED_PARCEL_BYTES : PLAIN_PARCEL_BYTES)) {
        parcel = MEMORY_NEW(struct parcel);
        *parcel = (struct parcel){.span = *cut->span,
                                  .batches = {batch->start, 0},
                                  .aborted = aborted,
                                  .compressed = batch_codec(batch) != CODEC_NONE,
                                  .store = cut->store};
        cut->store->users++;
        list_append(parcels, &parcel->link);
    }
    parcel->batches.size += batch->size;
    cut->span->from = MIN(MAX(batch_end_offset(batch), cut->span->from), cut->span->to);
    cut->span->from_beginning = false;
    parcel->span.to = cut->span->from;
    cut->last_epoch = batch->leader_epoch;
    return parcel;
}

bool parcel_cut(struct parcel_cut *cut, struct list *parcels, struct error *error)
{
    if (cut->abort_count > 1)
        qsort(cut->aborts, (size_t)cut->abort_count, sizeof *cut->aborts, compare_aborts);
    struct abort_tracker tracker = {.cut = cut};
    struct parcel *parcel = NULL;
    struct slice rest = cut->bytes;
    struct batch batch;
    while (cut->span->from < cut->span->to &&
           (cut->parcels_max == 0 || parcels->count <= cut->parcels_max) &&
           batch_next(&rest, &batch))
        parcel = add_batch(cut, parcels, parcel, &batch, is_aborted(&tracker, &batch));
    table_free(&tracker.producers);

    enum batch_status status =
        cut->span->from < cut->span->to ? batch_parse(rest, &batch) : BATCH_WHOLE;
    if (status == BATCH_OLD_FORMAT)
        error_format(error, ERROR_FAILED, "the records are in a format from before Kafka 0.11");
    else if (status == BATCH_MALFORMED)
        error_format(error, ERROR_DATA, "a batch is malformed");
    else
        return true;
    return parcel_blame(cut->span, cut->span->from, error);
}
