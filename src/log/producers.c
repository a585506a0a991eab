#include "log/producers.h"

#include "record/marker.h"

#include <stdlib.h>

#define OPEN (-1)

const struct known_producer *producers_find(const struct producers *producers, int64_t id)
{
    int32_t rank = ARRAY_RANK(producers->known, id, id);
    return rank > 0 && producers->known.items[rank - 1].id == id ? &producers->known.items[rank - 1]
                                                                 : NULL;
}

const struct transaction_span *producers_open_transaction(const struct producers *producers,
                                                          int64_t id)
{
    ARRAY_EACH (span, producers->unstable)
        if (span->producer_id == id && span->marker_offset == OPEN)
            return span;
    return NULL;
}

enum kafka_error producers_check(const struct producers *producers, const struct batch *batch,
                                 const struct producer_batch **original)
{
    *original = NULL;
    const struct known_producer *producer = producers_find(producers, batch->producer_id);
    if (producer == NULL) /* it may have been forgotten, so any sequence can be right */
        return KAFKA_NONE;
    if (batch->producer_epoch < producer->epoch)
        return KAFKA_INVALID_PRODUCER_EPOCH;

    int32_t expected = 0;
    for (int i = 0; batch->producer_epoch == producer->epoch && i < producer->batch_count; i++) {
        const struct producer_batch *stored = &producer->batches[i];
        if (stored->base_sequence == batch->base_sequence &&
            stored->last_offset_delta == batch->last_offset_delta) {
            *original = stored;
            return KAFKA_NONE;
        }
        expected = batch_sequence_after(stored->base_sequence, stored->last_offset_delta + 1L);
    }
    if (batch->base_sequence != expected)
        return KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER;
    if (!(batch->attributes & BATCH_TRANSACTIONAL) &&
        producers_open_transaction(producers, producer->id))
        return KAFKA_INVALID_TXN_STATE;
    return KAFKA_NONE;
}

static int compare_times(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a;
    int64_t second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static void forget_oldest_quarter(struct producers *producers)
{
    size_t count = (size_t)producers->known.count;
    int64_t *times = memory_zeroed(count, sizeof *times);
    for (size_t i = 0; i < count; i++)
        times[i] = producers->known.items[i].seen_ms;
    qsort(times, count, sizeof *times, compare_times);
    producers_expire(producers, times[count / 4] + 1);
    memory_free(times);
}

static struct known_producer *find_or_add(struct producers *producers, int64_t id)
{
    struct known_producer *producer = (struct known_producer *)producers_find(producers, id);
    if (producer)
        return producer;
    if (producers->known.count >= PRODUCERS_MAX)
        forget_oldest_quarter(producers);
    producer = ARRAY_INSERT(producers->known, ARRAY_RANK(producers->known, id, id));
    *producer = (struct known_producer){.id = id, .epoch = -1, .coordinator_epoch = -1};
    return producer;
}

static void apply_marker(struct producers *producers, struct known_producer *producer,
                         const struct batch *batch)
{
    struct marker marker;
    if (!marker_parse(batch, &marker))
        return;
    producer->coordinator_epoch = marker.coordinator_epoch;
    producer->marker_serial = 0;
    struct transaction_span *span =
        (struct transaction_span *)producers_open_transaction(producers, producer->id);
    if (span == NULL)
        return;
    span->marker_offset = batch->base_offset;
    span->oldest_open = producers_stable_offset(producers, batch_end_offset(batch));
    if (!marker.committed)
        *ARRAY_PUSH(producers->aborted) = *span;
}

static void apply_records(struct producers *producers, struct known_producer *producer,
                          const struct batch *batch)
{
    if ((batch->attributes & BATCH_TRANSACTIONAL) &&
        !producers_open_transaction(producers, producer->id))
        *ARRAY_PUSH(producers->unstable) =
            (struct transaction_span){producer->id, batch->base_offset, OPEN, OPEN};
    if (batch->base_sequence < 0) /* a coordinator wrote it on the producer's behalf */
        return;
    if (producer->batch_count == PRODUCER_WINDOW)
        memmove(producer->batches, producer->batches + 1,
                (size_t)--producer->batch_count * sizeof *producer->batches);
    producer->batches[producer->batch_count++] =
        (struct producer_batch){batch->base_offset, batch->max_timestamp_ms, batch->base_sequence,
                                batch->last_offset_delta};
}

void producers_apply(struct producers *producers, const struct batch *batch, int64_t now_ms)
{
    if (batch->producer_id < 0)
        return;
    struct known_producer *producer = find_or_add(producers, batch->producer_id);
    producer->seen_ms = now_ms;
    if (batch->producer_epoch > producer->epoch) {
        producer->epoch = batch->producer_epoch;
        producer->batch_count = 0;
    }
    if (batch->attributes & BATCH_CONTROL)
        apply_marker(producers, producer, batch);
    else
        apply_records(producers, producer, batch);
}

void producers_note_marker(struct producers *producers, int64_t id, int64_t serial)
{
    find_or_add(producers, id)->marker_serial = serial;
}

static bool holds_back(const struct transaction_span *span, int64_t committed_offset)
{
    return span->marker_offset == OPEN || span->marker_offset >= committed_offset;
}

int64_t producers_stable_offset(const struct producers *producers, int64_t committed_offset)
{
    ARRAY_EACH (span, producers->unstable)
        if (holds_back(span, committed_offset))
            return MIN(span->first_offset, committed_offset);
    return committed_offset;
}

const struct transaction_span *producers_next_aborted(const struct producers *producers,
                                                      int64_t from, int64_t to,
                                                      const struct transaction_span *previous)
{
    const struct transaction_span *spans = producers->aborted.items;
    int32_t first = ARRAY_RANK(producers->aborted, marker_offset, from - 1);
    for (int32_t i = previous ? (int32_t)(previous - spans) + 1 : first;
         i < producers->aborted.count; i++) {
        if (i > 0 && spans[i - 1].oldest_open >= to)
            break; /* all that end later began after the range */
        if (spans[i].first_offset < to)
            return &spans[i];
    }
    return NULL;
}

void producers_trim(struct producers *producers, int64_t start_offset, int64_t committed_offset)
{
    int32_t kept = 0;
    ARRAY_EACH (span, producers->unstable)
        if (holds_back(span, committed_offset))
            producers->unstable.items[kept++] = *span;
    producers->unstable.count = kept;
    ARRAY_REMOVE(producers->aborted, 0,
                 ARRAY_RANK(producers->aborted, marker_offset, start_offset - 1));
}

void producers_expire(struct producers *producers, int64_t time_ms)
{
    int32_t kept = 0;
    ARRAY_EACH (producer, producers->known)
        if (producer->seen_ms >= time_ms || producers_open_transaction(producers, producer->id))
            producers->known.items[kept++] = *producer;
    producers->known.count = kept;
    if (kept == 0)
        ARRAY_FREE(producers->known);
}

struct stored_producers producers_save(const struct producers *producers, struct arena *arena)
{
    struct stored_producers stored = {0};
    WIRE_BORROW(stored.unstable, producers->unstable);
    WIRE_FILL(arena, stored_producer, stored.producers, producers->known.count);
    for (int32_t i = 0; i < producers->known.count; i++) {
        struct known_producer *producer = &producers->known.items[i];
        stored.producers.items[i] = (struct stored_producer){
            .id = producer->id,
            .epoch = producer->epoch,
            .coordinator_epoch = producer->coordinator_epoch,
            .seen_ms = producer->seen_ms,
            .batches = {producer->batches, producer->batch_count, 0},
        };
    }
    return stored;
}

void producers_load(struct producers *producers, const struct stored_producers *stored)
{
    ARRAY_ASSIGN(producers->unstable, stored->unstable);
    producers->known.count = 0;
    ARRAY_EACH (entry, stored->producers) {
        struct known_producer *producer = find_or_add(producers, entry->id);
        producer->epoch = entry->epoch;
        producer->coordinator_epoch = entry->coordinator_epoch;
        producer->seen_ms = entry->seen_ms;
        producer->batch_count = (int16_t)MIN(entry->batches.count, PRODUCER_WINDOW);
        for (int i = 0; i < producer->batch_count; i++)
            producer->batches[i] = entry->batches.items[i];
    }
}

void producers_free(struct producers *producers)
{
    ARRAY_FREE(producers->known);
    ARRAY_FREE(producers->unstable);
    ARRAY_FREE(producers->aborted);
}
