#include "sim/ledger.h"

#include <inttypes.h>

static struct ledger_entry *add(struct ledger *ledger, struct ledger_entry entry)
{
    CHECK(ledger->count < LEDGER_ENTRIES_MAX);
    ledger->entries[ledger->count] = entry;
    return &ledger->entries[ledger->count++];
}

static void restart_at(struct ledger *ledger, int64_t offset)
{
    ledger->tip = ledger->flushed = add(ledger, (struct ledger_entry){.end_offset = offset});
}

void ledger_clear(struct ledger *ledger)
{
    ledger->count = 0;
    ledger->lowest_start = ledger->highest_start = 0;
    ledger->cutting = false;
    restart_at(ledger, 0);
}

struct ledger_entry *ledger_offer(struct ledger *ledger, struct ledger_entry *parent,
                                  const struct batch *batch, struct recipe recipe)
{
    struct ledger_entry entry = {
        .batch = *batch, .end_offset = batch_end_offset(batch), .parent = parent};
    if (recipe.keys && recipe.kind < RECIPE_COMMIT) {
        entry.key = recipe.keys[strlen(recipe.keys) - 1];
        entry.deletes = strchr(recipe.keys, '-') != NULL;
    }
    if (recipe.kind >= RECIPE_COMMIT)
        entry.kind = recipe.kind == RECIPE_COMMIT ? ENTRY_COMMIT : ENTRY_ABORT;
    return add(ledger, entry);
}

/* The last entry on the path to `entry` that ends by `offset`, or else the path's root. */
static struct ledger_entry *back_to(struct ledger_entry *entry, int64_t offset)
{
    while (entry->parent && entry->end_offset > offset)
        entry = entry->parent;
    return entry;
}

void ledger_begin_reset(struct ledger *ledger, int64_t offset)
{
    ledger->cutting = true;
    ledger->flushed = NULL;
    ledger->lowest_start = MIN(ledger->lowest_start, offset);
    ledger->highest_start = MAX(ledger->highest_start, offset);
}

void ledger_begin_truncate(struct ledger *ledger, const struct log *log, int64_t offset)
{
    ledger->tip = back_to(ledger->tip, offset);
    if (ledger->tip->end_offset <= log->start_offset)
        ledger_begin_reset(ledger, MIN(ledger->tip->end_offset, offset));
    else
        ledger->flushed = back_to(ledger->flushed, offset);
    ledger->cutting = true;
}

static void end_cut(struct ledger *ledger, const struct log *log)
{
    CHECK(ledger->tip != NULL);
    if (ledger->flushed == NULL) {
        restart_at(ledger, log->start_offset);
        ledger->lowest_start = ledger->highest_start = log->start_offset;
    }
    for (int i = 0; i < ledger->count; i++)
        ledger->entries[i].banned = true;
    for (struct ledger_entry *kept = ledger->tip; kept; kept = kept->parent)
        kept->banned = false;
    ledger->cutting = false;
}

static bool is_marker(const struct ledger_entry *entry)
{
    return entry->kind != ENTRY_RECORDS;
}

/* Whether the log holds any of the entry's records. */
static bool is_held(const struct ledger_entry *entry, const struct log *log)
{
    return entry->parent && entry->end_offset > log->start_offset;
}

/* The producer's last entry on the path to `entry`, if the log still holds one. */
static const struct ledger_entry *latest_of(int64_t id, const struct ledger_entry *entry,
                                            const struct log *log)
{
    while (is_held(entry, log) && entry->batch.producer_id != id)
        entry = entry->parent;
    return is_held(entry, log) ? entry : NULL;
}

/* Where the transaction that `entry` belongs to began, as far as the log shows. */
static int64_t transaction_start(const struct ledger_entry *entry, const struct log *log)
{
    int64_t offset = -1;
    for (; entry && !is_marker(entry);
         entry = latest_of(entry->batch.producer_id, entry->parent, log))
        offset = MAX(entry->batch.base_offset, log->start_offset);
    return offset;
}

/* What was trimmed away may be remembered, so it can make a transaction begin earlier. */
static void check_span(const struct transaction_span *span, int64_t expected, const struct log *log)
{
    CHECK(span != NULL || expected < 0);
    if (span && span->first_offset >= log->start_offset)
        CHECK_EQUAL(span->first_offset, expected);
}

static const struct transaction_span *find_abort(const struct log *log, int64_t marker_offset)
{
    const struct transaction_span *span = NULL;
    do
        span = producers_next_aborted(&log->producers, marker_offset, marker_offset + 1, span);
    while (span && span->marker_offset != marker_offset);
    return span;
}

static void check_producer(const struct ledger_entry *latest, const struct log *log)
{
    int64_t id = latest->batch.producer_id;
    const struct known_producer *producer = producers_find(&log->producers, id);
    CHECK(producer != NULL);
    CHECK_EQUAL(producer->epoch, latest->batch.producer_epoch);
    if (!is_marker(latest)) {
        const struct producer_batch *original;
        CHECK_EQUAL(producers_check(&log->producers, &latest->batch, &original), KAFKA_NONE);
        CHECK(original != NULL && original == &producer->batches[producer->batch_count - 1]);
        CHECK_EQUAL(original->base_offset, latest->batch.base_offset);
    }
    if (latest->batch.attributes & BATCH_TRANSACTIONAL)
        check_span(producers_open_transaction(&log->producers, id), transaction_start(latest, log),
                   log);
}

/* All that a log derives from its batches: sizes, epochs, producers and transactions.
 * `whole` says that it has just been read. */
static void check_derived(const struct ledger_entry *tip, const struct log *log, bool whole)
{
    int64_t size_bytes = 0;
    for (const struct ledger_entry *entry = tip; is_held(entry, log); entry = entry->parent) {
        const struct batch *batch = &entry->batch;
        size_bytes += entry->committed ? 0 : (int64_t)batch->size;
        CHECK_EQUAL(epochs_at(&log->epochs, entry->end_offset - 1), batch->leader_epoch);
        if (batch->producer_id >= 0 && latest_of(batch->producer_id, tip, log) == entry)
            check_producer(entry, log);
        const struct transaction_span *abort = find_abort(log, batch->base_offset);
        CHECK(abort == NULL || entry->kind == ENTRY_ABORT);
        /* A reader would hide the producer's later records, having seen no end to this. */
        if (whole && abort && !entry->is_read)
            FAIL("the marker at offset %" PRId64 " is gone, and still listed", batch->base_offset);
        if (entry->kind == ENTRY_ABORT && (!entry->may_go || (whole && entry->is_read)))
            check_span(abort,
                       transaction_start(latest_of(batch->producer_id, entry->parent, log), log),
                       log);
    }
    CHECK(log->size_bytes >= size_bytes);
    ARRAY_EACH (producer, log->producers.known)
        for (int i = 0; i < producer->batch_count; i++)
            CHECK(producer->batches[i].base_offset < log->end_offset);
}

static void supersede(const struct ledger_entry *entry)
{
    for (struct ledger_entry *older = entry->parent; entry->key && older; older = older->parent)
        older->may_go |= older->key == entry->key;
}

/* The entry before this one in its transaction, or NULL. */
static struct ledger_entry *earlier_part(const struct ledger_entry *entry)
{
    struct ledger_entry *part = entry->parent;
    while (part->parent && part->batch.producer_id != entry->batch.producer_id)
        part = part->parent;
    return part->parent && !is_marker(part) ? part : NULL;
}

static void commit(struct ledger_entry *entry)
{
    entry->committed = true;
    if (!(entry->batch.attributes & BATCH_TRANSACTIONAL)) {
        entry->may_go |= entry->deletes;
        supersede(entry);
    }
    if (!is_marker(entry))
        return;
    entry->may_go = true;
    for (struct ledger_entry *part = entry; (part = earlier_part(part));) {
        part->aborted = entry->kind == ENTRY_ABORT;
        part->may_go |= part->aborted || part->deletes;
        if (!part->aborted)
            supersede(part);
    }
}

/* A tombstone may go only after its key's values, and a marker only after its records. */
static void check_nothing_revived(const struct ledger_entry *tip, const struct log *log)
{
    for (const struct ledger_entry *entry = tip; is_held(entry, log); entry = entry->parent) {
        if (entry->is_read || entry->aborted)
            continue;
        for (const struct ledger_entry *part = entry;
             is_marker(entry) && (part = earlier_part(part)) && is_held(part, log);)
            CHECK(!part->is_read);
        for (const struct ledger_entry *older = entry; entry->deletes && is_held(older, log);
             older = older->parent)
            CHECK(older->key != entry->key || !older->is_read);
    }
}

void ledger_observe(struct ledger *ledger, const struct log *log)
{
    if (ledger->cutting) {
        end_cut(ledger, log);
        check_derived(ledger->tip, log, false);
    }
    CHECK_EQUAL(log->end_offset, ledger->tip->end_offset);
    CHECK_EQUAL(log->health, LOG_HEALTHY);
    CHECK(log->start_offset <= log->committed_offset && log->committed_offset <= log->end_offset);
    CHECK(log->flushed_offset <= log->end_offset);
    for (struct ledger_entry *entry = back_to(ledger->tip, log->committed_offset);
         ledger->compacted && entry->parent && !entry->committed; entry = entry->parent)
        commit(entry);
    ledger->highest_start = MAX(ledger->highest_start, log->start_offset);
    if (log->flushed_offset > ledger->flushed->end_offset)
        ledger->flushed = back_to(ledger->tip, log->flushed_offset);
}

struct ledger_entry *ledger_recognize(struct ledger *ledger, const struct batch *batch)
{
    for (struct ledger_entry *entry = ledger->entries; entry < ledger->entries + ledger->count;
         entry++) {
        if (entry->parent && (entry->batch.checksum == batch->checksum || entry->committed) &&
            entry->end_offset == batch_end_offset(batch) &&
            entry->batch.base_offset == batch->base_offset &&
            entry->batch.leader_epoch == batch->leader_epoch) {
            CHECK(!entry->banned);
            return entry;
        }
    }
    FAIL("the batch at offset %" PRId64 " was never appended there", batch->base_offset);
}

void ledger_read(void *owner, const struct batch *batch)
{
    struct reading *reading = owner;
    struct ledger_entry *entry = ledger_recognize(reading->ledger, batch);
    entry->is_read = batch->record_count > 0;
    CHECK(entry->is_read || entry->may_go);
    struct ledger_entry *before = entry->parent;
    for (; before != reading->last && before->parent && before->may_go; before = before->parent)
        before->is_read = false;
    if (reading->last ? before != reading->last
                      : before->parent && before->end_offset > reading->offset)
        FAIL("the batch at offset %" PRId64 " follows the wrong one", batch->base_offset);
    reading->last = entry;
}

void ledger_check(const struct reading *reading, const struct log *log)
{
    const struct ledger *ledger = reading->ledger;
    CHECK_EQUAL(log->health, LOG_HEALTHY);
    CHECK(log->start_offset >= ledger->lowest_start);
    CHECK(log->start_offset <= ledger->highest_start);
    CHECK_EQUAL(log->end_offset, reading->last ? reading->last->end_offset : log->start_offset);
    const struct ledger_entry *flushed = ledger->flushed;
    if (flushed && is_held(flushed, log) &&
        (reading->last == NULL || back_to(reading->last, flushed->end_offset) != flushed))
        FAIL("the log was flushed to offset %" PRId64 ", and now ends at %" PRId64,
             flushed->end_offset, log->end_offset);
    if (reading->last) {
        check_derived(reading->last, log, true);
        check_nothing_revived(reading->last, log);
    }
}

void ledger_adopt(const struct reading *reading, const struct log *log)
{
    struct ledger *ledger = reading->ledger;
    if (reading->last) {
        ledger->tip = reading->last;
        ledger->flushed = back_to(ledger->tip, log->flushed_offset);
    } else {
        restart_at(ledger, log->end_offset);
    }
    ledger->cutting = false;
}
