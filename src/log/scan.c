#include "log/scan.h"

#include "base/disk.h"

#include <errno.h>
#include <inttypes.h>

struct index_entry scan_start_of(const struct segment_facts *facts)
{
    return (struct index_entry){facts->base_offset, 0, -1};
}

struct index_entry scan_end_of(const struct segment_facts *facts)
{
    return (struct index_entry){facts->end_offset, facts->size, facts->max_timestamp_ms};
}

bool scan_open(struct scan *scan, const char *directory, const struct segment_facts *facts,
               struct error *error)
{
    *scan = (struct scan){
        .path = format_segment_file(directory, facts, FORMAT_SEGMENT),
        .window.limit = facts->size,
        .facts = *facts,
        .at = scan_start_of(facts),
    };
    scan->window.fd = disk_open(scan->path.text, DISK_READ);
    return scan->window.fd >= 0 || errno == ENOENT ||
           error_system(error, "cannot open %s", scan->path.text);
}

void scan_close(struct scan *scan)
{
    window_close(&scan->window);
}

/* Whether a header stands at `position` whose batch could come next, or after a gap. */
static bool plausible_header(struct scan *scan, int64_t position, struct batch *batch)
{
    if (batch_parse(window_at(&scan->window, position, BATCH_HEADER_BYTES), batch) > BATCH_PARTIAL)
        return false;
    int32_t epoch = scan->epochs ? epochs_at(scan->epochs, batch->base_offset) : -1;
    return position + (int64_t)batch->size <= scan->facts.size &&
           batch->base_offset >= scan->at.offset &&
           batch_end_offset(batch) <= scan->facts.end_offset &&
           (epoch < 0 || epoch == batch->leader_epoch);
}

static bool sound_batch(struct scan *scan, int64_t position, struct batch *batch)
{
    return plausible_header(scan, position, batch) &&
           batch_parse(window_at(&scan->window, position, batch->size), batch) == BATCH_WHOLE &&
           batch_intact(batch);
}

enum scan_result scan_next(struct scan *scan, struct batch *batch)
{
    if (scan->at.position >= scan->facts.size)
        return SCAN_END;
    if (!sound_batch(scan, scan->at.position, batch) ||
        (!scan->facts.has_gaps && batch->base_offset != scan->at.offset))
        return SCAN_DAMAGE;
    scan_step(&scan->at, batch);
    return SCAN_BATCH;
}

/* A record can hold a batch, and an offset can be damaged, so a batch found by
 * searching counts only if what follows bears it out. */
static bool borne_out(struct scan *scan, int64_t position, const struct batch *batch)
{
    int64_t next_position = position + (int64_t)batch->size;
    struct batch next = {.base_offset = scan->facts.end_offset};
    if (next_position < scan->facts.size && !plausible_header(scan, next_position, &next))
        return false;
    return scan->facts.has_gaps ? next.base_offset >= batch_end_offset(batch)
                                : next.base_offset == batch_end_offset(batch);
}

static void resume_at(struct scan *scan, int64_t position, int64_t offset)
{
    scan->at.position = position;
    scan->at.offset = offset;
    scan->window.error_number = 0;
}

void scan_skip_damage(struct scan *scan)
{
    /* Most damage is inside a batch, whose header then tells where the next one is. */
    struct batch damaged;
    struct batch batch;
    int64_t position = scan->at.position;
    if (plausible_header(scan, position, &damaged) &&
        sound_batch(scan, position + (int64_t)damaged.size, &batch) &&
        batch.base_offset == batch_end_offset(&damaged) && damaged.base_offset == scan->at.offset) {
        resume_at(scan, position + (int64_t)damaged.size, batch.base_offset);
        return;
    }
    while (position < scan->facts.size) {
        if (sound_batch(scan, position, &batch) && borne_out(scan, position, &batch)) {
            resume_at(scan, position, batch.base_offset);
            return;
        }
        struct slice bytes = window_at(&scan->window, position, BATCH_HEADER_BYTES);
        if (bytes.size < BATCH_HEADER_BYTES)
            break;
        position += (int64_t)batch_next_candidate(bytes);
    }
    resume_at(scan, scan->facts.size, scan->facts.end_offset);
}

bool scan_damage_error(const struct scan *scan, struct error *error)
{
    errno = scan->window.error_number;
    if (errno != 0)
        error_system(error, "%s cannot be read at byte %" PRId64 ", offset %" PRId64,
                     scan->path.text, scan->at.position, scan->at.offset);
    else
        error_set(error, ERROR_DATA, "%s is %s at byte %" PRId64 ", offset %" PRId64,
                  scan->path.text, scan->window.fd < 0 ? "missing" : "damaged", scan->at.position,
                  scan->at.offset);
    error->kind = ERROR_DATA;
    return false;
}
