#include "log/index.h"

const struct index_entry *index_find(const struct index *index, struct index_key key)
{
    int32_t by_offset = ARRAY_RANK(index->entries, offset, key.offset);
    int32_t by_position = ARRAY_RANK(index->entries, position, key.position);
    int32_t by_time = ARRAY_RANK(index->entries, max_timestamp_ms, key.timestamp_ms - 1);
    int32_t floor = ARRAY_RANK(index->entries, offset, key.floor_offset);
    int32_t rank = MAX(MIN(MIN(by_offset, by_position), by_time), floor);
    return rank > 0 ? &index->entries.items[rank - 1] : NULL;
}

void index_offer(struct index *index, struct index_entry place)
{
    if (index->entries.count == 0 ||
        place.position - ARRAY_LAST(index->entries).position >= INDEX_INTERVAL_BYTES)
        *ARRAY_PUSH(index->entries) = place;
}

void index_prepend(struct index *index, struct index *head)
{
    ARRAY_EACH (entry, index->entries)
        *ARRAY_PUSH(head->entries) = *entry;
    ARRAY_FREE(index->entries);
    *index = *head;
    *head = (struct index){0};
}

void index_load(struct index *index, struct scan *scan, const char *directory, int64_t position)
{
    struct path path = format_segment_file(directory, &scan->facts, FORMAT_INDEX);
    struct arena arena = {0};
    struct stored_index stored;
    struct error ignored;
    scan->at = scan_start_of(&scan->facts);
    if (stored_load(&format_index, path.text, &stored, &arena, &ignored) &&
        stored.base_offset == scan->facts.base_offset) {
        stored.entries.count = ARRAY_RANK(stored.entries, position, position - 1);
        ARRAY_ASSIGN(index->entries, stored.entries);
        scan->at = stored.end;
    }
    arena_free(&arena);

    while (scan->at.position < position) {
        struct index_entry place = scan->at;
        struct batch batch;
        index_offer(index, place);
        if (scan_next(scan, &batch) != SCAN_BATCH)
            scan_skip_damage(scan);
    }
}

bool index_save(const struct index *index, const char *directory, const struct segment_facts *facts)
{
    struct stored_index stored = {.base_offset = facts->base_offset, .end = scan_end_of(facts)};
    WIRE_BORROW(stored.entries, index->entries);
    struct buffer bytes = {0};
    stored_encode(&format_index, &stored, &bytes);
    struct error ignored;
    bool saved = file_write(format_segment_file(directory, facts, FORMAT_INDEX).text,
                            buffer_slice(&bytes), &ignored);
    buffer_free(&bytes);
    return saved;
}
