/* Walks a segment file's batches and checks each: its checksum, and the offset
 * and epoch that the checksum leaves out. It waits for the disk, so it is for
 * workers, recovery and the offline tools. */
#pragma once

#include "log/epochs.h"
#include "log/window.h"
#include "record/batch.h"

struct scan {
    struct path path;
    struct window window;
    struct segment_facts facts;  /* what the file should hold */
    const struct epochs *epochs; /* may be NULL */
    struct index_entry at;       /* the place before the next batch; it can be set */
};

enum scan_result {
    SCAN_BATCH,
    SCAN_END,
    SCAN_DAMAGE, /* what stands at `at` is not the next batch */
};

/* Starts at the beginning. A missing file reads as an empty one. */
bool scan_open(struct scan *scan, const char *directory, const struct segment_facts *facts,
               struct error *error);
void scan_close(struct scan *scan);

/* The batch's bytes last until the next call. */
enum scan_result scan_next(struct scan *scan, struct batch *batch);

/* After damage: moves to the next sound batch, or to the end. */
void scan_skip_damage(struct scan *scan);

/* Describes the damage at `at` as an ERROR_DATA, and returns false. */
bool scan_damage_error(const struct scan *scan, struct error *error);

/* The place before a segment's first batch, and the one after its last. */
struct index_entry scan_start_of(const struct segment_facts *facts);
struct index_entry scan_end_of(const struct segment_facts *facts);

/* Moves `place` past the batch that follows it. */
static inline void scan_step(struct index_entry *place, const struct batch *batch)
{
    place->offset = batch_end_offset(batch);
    place->position += (int64_t)batch->size;
    place->max_timestamp_ms = MAX(place->max_timestamp_ms, batch->max_timestamp_ms);
}
