#include "log/sieve.h"

#include "base/clock.h"

#include <stdlib.h>

/* For ever, as near as matters, and still safe to add to a time. */
#define DELAY_MAX_MS (DAY_MS * 365 * 1000)

static int compare_spans(const void *left, const void *right)
{
    const struct transaction_span *a = left;
    const struct transaction_span *b = right;
    if (a->producer_id != b->producer_id)
        return a->producer_id < b->producer_id ? -1 : 1;
    return (a->first_offset > b->marker_offset) - (a->marker_offset < b->first_offset);
}

/* A batch that is not committed may yet be cut off, so it cannot stand in for the one before. */
static void note_last_batch(struct sieve *sieve, const struct known_producer *producer,
                            int64_t committed)
{
    struct last_batch last = {producer->id, -1, producer->epoch};
    for (int i = 0; i < producer->batch_count && producer->batches[i].base_offset < committed; i++)
        last.base_offset = producer->batches[i].base_offset;
    *ARRAY_PUSH(sieve->last_batches) = last;
}

void sieve_init(struct sieve *sieve, const struct log *log, int64_t end_offset, size_t keys_max)
{
    *sieve = (struct sieve){
        .end_offset = end_offset,
        .start_offset = log->start_offset,
        .dirty_offset = MAX(log->cleaning.cleaned_offset, log->start_offset),
        /* What a tombstone deletes is gone for good only once an earlier cleaning has ended. */
        .purgeable_offset = MIN(log->cleaning.cleaned_offset, log->everywhere_offset),
        .delay_ms = MIN(log->settings.compaction.delete_retention_ms, DELAY_MAX_MS),
        .leader_epoch = INT32_MIN,
    };
    keymap_init(&sieve->keys, keys_max);
    ARRAY_ASSIGN(sieve->aborted, log->producers.aborted);
    if (sieve->aborted.count > 1)
        qsort(sieve->aborted.items, (size_t)sieve->aborted.count, sizeof *sieve->aborted.items,
              compare_spans);
    ARRAY_EACH (producer, log->producers.known)
        note_last_batch(sieve, producer, log->committed_offset);
}

void sieve_free(struct sieve *sieve)
{
    keymap_free(&sieve->keys);
    ARRAY_FREE(sieve->purged_aborts);
    ARRAY_FREE(sieve->aborted);
    ARRAY_FREE(sieve->last_batches);
    ARRAY_FREE(sieve->unended);
    record_reader_free(&sieve->reader);
    buffer_free(&sieve->verdicts);
    builder_free(&sieve->builder);
    buffer_free(&sieve->scratch);
}

/* Whether it is part of an aborted transaction, or the marker of one. */
static bool is_aborted(const struct sieve *sieve, const struct batch *batch)
{
    struct transaction_span place = {batch->producer_id, batch->base_offset, batch->base_offset, 0};
    return (batch->attributes & BATCH_TRANSACTIONAL) && sieve->aborted.count > 0 &&
           bsearch(&place, sieve->aborted.items, (size_t)sieve->aborted.count, sizeof place,
                   compare_spans);
}

bool sieve_learn(struct sieve *sieve, const struct batch *batch, struct error *error)
{
    if (batch_end_offset(batch) <= sieve->dirty_offset || (batch->attributes & BATCH_CONTROL) ||
        is_aborted(sieve, batch))
        return true;
    if (!record_reader_open(&sieve->reader, batch, error))
        return false;
    for (struct record record; record_next(&sieve->reader, &record);) {
        if (record.key.data && record.offset >= sieve->dirty_offset &&
            !keymap_put(&sieve->keys, record.key, record.offset)) {
            sieve->end_offset = record.offset;
            return true;
        }
    }
    return record_reader_finish(&sieve->reader, error);
}

/* Whether a new replica needs it to learn a live producer's sequence or epoch. */
static bool is_last_word(const struct sieve *sieve, const struct batch *batch)
{
    int32_t rank = ARRAY_RANK(sieve->last_batches, producer_id, batch->producer_id);
    const struct last_batch *last = rank > 0 ? &sieve->last_batches.items[rank - 1] : NULL;
    if (last == NULL || last->producer_id != batch->producer_id)
        return false;
    if (batch->attributes & BATCH_CONTROL)
        return last->base_offset < 0 && batch->producer_epoch == last->epoch;
    return batch->base_offset == last->base_offset;
}

/* Says whether the producer had records with no marker after them, and sets that anew. */
static bool swap_unended(struct sieve *sieve, int64_t producer_id, bool unended)
{
    int32_t rank = ARRAY_RANK(sieve->unended, producer_id, producer_id);
    bool was = rank > 0 && sieve->unended.items[rank - 1].producer_id == producer_id;
    if (was && !unended)
        ARRAY_REMOVE(sieve->unended, rank - 1, 1);
    else if (unended && !was)
        ARRAY_INSERT(sieve->unended, rank)->producer_id = producer_id;
    return was;
}

static void begin_like(struct sieve *sieve, const struct batch *batch, int attributes)
{
    builder_reset(&sieve->builder);
    struct batch *header = &sieve->builder.batch;
    *header = *batch;
    header->attributes = (int16_t)attributes;
    header->record_count = 0;
    header->base_timestamp_ms = header->max_timestamp_ms = -1;
}

/* It is no longer part of a transaction, so no marker has to stay for its sake. */
static void keep_header(struct sieve *sieve, struct batch *batch)
{
    begin_like(sieve, batch, 0);
    builder_finish(&sieve->builder);
    *batch = sieve->builder.batch;
}

void sieve_empty(struct sieve *sieve, struct batch *batch)
{
    if (batch->producer_id >= 0) /* else the sequence number may be a mirror's note */
        batch->producer_id = batch->base_sequence = batch->producer_epoch = -1;
    keep_header(sieve, batch);
}

/* What a first look at a batch's records finds. */
struct tally {
    int32_t kept;
    bool has_waiting; /* a tombstone or marker that can go later */
};

static struct tally judge_records(struct sieve *sieve, const struct batch *batch)
{
    bool is_marker = batch->attributes & BATCH_CONTROL;
    bool needed =
        is_marker && (swap_unended(sieve, batch->producer_id, false) || is_last_word(sieve, batch));
    bool may_purge = (batch->attributes & BATCH_DELETE_HORIZON) &&
                     batch->base_timestamp_ms <= sieve->now_ms &&
                     batch_end_offset(batch) <= sieve->purgeable_offset;
    struct tally tally = {0};
    sieve->verdicts.size = 0;
    for (struct record record; record_next(&sieve->reader, &record);) {
        /* Records with no key are from before the topic was compacted. Nothing supersedes them. */
        bool keyed = !is_marker && record.key.data;
        bool keep = !keyed || keymap_get(&sieve->keys, record.key) <= record.offset;
        bool fleeting = keep && (is_marker ? !needed : keyed && record.value.data == NULL);
        if (fleeting && may_purge) {
            keep = false;
            sieve->purged_offset = batch_end_offset(batch);
        }
        tally.has_waiting |= fleeting && keep;
        tally.kept += keep;
        buffer_put_byte(&sieve->verdicts, keep);
    }
    return tally;
}

/* `records` is a copy of the reader as it was opened. `horizon_ms` is -1 for none. */
static bool rebuild(struct sieve *sieve, struct batch *batch, struct record_reader *records,
                    int64_t horizon_ms, struct error *error)
{
    struct builder *builder = &sieve->builder;
    begin_like(sieve, batch,
               (batch->attributes & ~(BATCH_CODEC_MASK | BATCH_DELETE_HORIZON)) |
                   (horizon_ms >= 0 ? BATCH_DELETE_HORIZON : 0));
    builder->batch.base_timestamp_ms = horizon_ms;
    const uint8_t *keep = sieve->verdicts.data;
    for (struct record record; record_next(records, &record);)
        if (*keep++)
            builder_add_at(builder, &record, (int32_t)(record.offset - batch->base_offset));
    builder->batch.last_offset_delta = batch->last_offset_delta;
    size_t unpacked_size = builder->bytes.size;
    builder_compress(builder, batch_codec(batch), &sieve->reader.codec, &sieve->scratch);
    if (builder->bytes.size > BATCH_MAX_BYTES || unpacked_size > BATCH_UNPACKED_MAX_BYTES)
        return error_set(error, ERROR_FAILED, "a batch would grow past the limit");
    builder_finish(builder);
    *batch = builder->batch;
    return true;
}

/* Sets `gone`, and leaves the batch as it is, if none of its records stays. */
static bool sift_records(struct sieve *sieve, struct batch *batch, bool *gone, struct error *error)
{
    if (!record_reader_open(&sieve->reader, batch, error))
        return false;
    struct record_reader again = sieve->reader;
    struct tally tally = judge_records(sieve, batch);
    if (!record_reader_finish(&sieve->reader, error))
        return false;
    *gone = tally.kept == 0;

    /* The delay runs from when what it deletes is gone: a reader that saw that has this long. */
    bool has_horizon = batch->attributes & BATCH_DELETE_HORIZON;
    int64_t horizon_ms = -1;
    if (tally.has_waiting && batch_end_offset(batch) <= sieve->end_offset) {
        horizon_ms =
            has_horizon ? MAX(batch->base_timestamp_ms, 0) : sieve->now_ms + sieve->delay_ms;
        sieve->waiting_offset = batch_end_offset(batch);
        sieve->waiting_until_ms = MAX(sieve->waiting_until_ms, horizon_ms);
    }
    return *gone || (tally.kept == batch->record_count && (has_horizon || horizon_ms < 0)) ||
           rebuild(sieve, batch, &again, horizon_ms, error);
}

bool sieve_sift(struct sieve *sieve, struct batch *batch, struct error *error)
{
    if (batch_end_offset(batch) <= sieve->start_offset) {
        batch->size = 0;
        return true;
    }
    if (batch->base_offset >= sieve->end_offset)
        return true;
    /* A new replica learns from its first batch where each leader epoch begins. */
    bool opens_epoch = batch->leader_epoch != sieve->leader_epoch;
    sieve->leader_epoch = batch->leader_epoch;
    bool is_marker = batch->attributes & BATCH_CONTROL;
    bool aborted = is_aborted(sieve, batch);
    bool gone = true;
    if ((is_marker || !aborted) && !sift_records(sieve, batch, &gone, error))
        return false;
    if (!gone) {
        if (!is_marker && (batch->attributes & BATCH_TRANSACTIONAL))
            swap_unended(sieve, batch->producer_id, true);
        return true;
    }
    if (is_marker && aborted)
        ARRAY_PUSH(sieve->purged_aborts)->marker_offset = batch->base_offset;
    if (!is_marker && is_last_word(sieve, batch))
        keep_header(sieve, batch);
    else if (opens_epoch)
        sieve_empty(sieve, batch);
    else
        batch->size = 0;
    return true;
}
