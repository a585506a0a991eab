#include "log/plausible.h"

/* Far beyond any real one, and with room left for arithmetic. */
#define NUMBER_MAX (INT64_MAX / 2)
#define SEGMENT_MAX_BYTES (1024 * GIB)

static bool is_count(int64_t number)
{
    return number >= 0 && number <= NUMBER_MAX;
}

static bool is_time(int64_t time_ms)
{
    return time_ms >= -NUMBER_MAX / 2 && time_ms <= NUMBER_MAX;
}

static bool is_extent(int64_t base_offset, int64_t end_offset, int64_t size)
{
    return is_count(base_offset) && is_count(end_offset) && base_offset <= end_offset &&
           size >= 0 && size <= SEGMENT_MAX_BYTES;
}

static bool is_note(const struct log_note *note)
{
    return is_count(note->start_offset) && is_count(note->committed_offset) &&
           note->health >= LOG_HEALTHY && note->health <= LOG_LOST;
}

bool plausible_name(const struct segment_facts *facts)
{
    return is_count(facts->base_offset) && is_count(facts->generation);
}

bool plausible_block(const struct journal_block *block)
{
    return is_count(block->generation) && is_count(block->file_size);
}

bool plausible_record(const struct journal_record *record)
{
    const struct journal_extent *extent = &record->extent;
    if (!is_count(record->entry.sequence) || record->entry.partition < 0)
        return false;
    if (record->entry.kind == JOURNAL_NOTE)
        return is_note(&record->note);
    if (record->entry.kind == JOURNAL_EXTENT)
        return is_extent(extent->base_offset, extent->end_offset, extent->size) &&
               (int64_t)extent->batches.size <= extent->size && is_time(extent->arrival_ms);
    return record->entry.kind == JOURNAL_DELETE;
}

bool plausible_log(const struct stored_log *log)
{
    bool sound =
        is_count(log->sequence) && is_note(&log->note) && is_count(log->cleaning.generation);
    const struct segment_facts *before = NULL;
    ARRAY_EACH (facts, log->segments) {
        sound &= is_extent(facts->base_offset, facts->end_offset, facts->size) &&
                 is_time(facts->created_ms) && is_count(facts->generation) &&
                 (before == NULL || before->base_offset < facts->base_offset);
        before = facts;
    }
    ARRAY_EACH (start, log->epochs)
        sound &= is_count(start->offset);
    ARRAY_EACH (span, log->arrivals)
        sound &= is_count(span->end_offset) && is_time(span->first_ms) && is_time(span->last_ms);
    ARRAY_EACH (producer, log->producers.producers)
        sound &= is_time(producer->seen_ms);
    return sound;
}
