#include "log/rewrite.h"

#include "base/disk.h"

#include <inttypes.h>

/* These fill a map of 24 MiB. A log with more new keys takes several cleanings. */
#define KEYS_MAX (768 * KIB)

#define WRITE_BYTES MIB

/* A segment smaller than a disk block saves nothing, whatever segment.bytes says. */
#define MERGED_MIN_BYTES (4 * KIB)

void rewrite_init(struct rewrite *rewrite, const struct log *log, int32_t count)
{
    *rewrite =
        (struct rewrite){.directory = log->directory, .segment_bytes = log->settings.segment_bytes};
    for (int32_t i = 0; i < count; i++)
        *ARRAY_PUSH(rewrite->sources) = log->segments.items[i]->facts;
    ARRAY_ASSIGN(rewrite->epochs.starts, log->epochs.starts);
    size_t keys_max = log->store->options.cleaner_keys_max;
    sieve_init(&rewrite->sieve, log, ARRAY_LAST(rewrite->sources).end_offset,
               keys_max > 0 ? keys_max : KEYS_MAX);
}

void rewrite_free(struct rewrite *rewrite)
{
    sieve_free(&rewrite->sieve);
    ARRAY_FREE(rewrite->epochs.starts);
    ARRAY_FREE(rewrite->sources);
    buffer_free(&rewrite->unwritten);
}

bool rewrite_finished(const struct rewrite *rewrite)
{
    return rewrite->next_source == rewrite->sources.count ||
           rewrite->sources.items[rewrite->next_source].base_offset >= rewrite->sieve.end_offset;
}

typedef bool batch_visitor(struct rewrite *rewrite, struct batch *batch);

/* Visits each batch, and leaves the header of the last in `last`. */
static bool go_through(struct rewrite *rewrite, const struct segment_facts *source,
                       batch_visitor *visit, struct batch *last)
{
    struct scan scan;
    if (!scan_open(&scan, rewrite->directory, source, &rewrite->error))
        return false;
    scan.epochs = &rewrite->epochs;
    enum scan_result result = SCAN_BATCH;
    for (struct batch batch;
         !rewrite->cancelled && (result = scan_next(&scan, &batch)) == SCAN_BATCH;) {
        *last = batch;
        if (!visit(rewrite, &batch)) {
            error_prefix(&rewrite->error, "at offset %" PRId64, last->base_offset);
            break;
        }
    }
    /* No checksum covers the offsets, and in a segment with gaps only its end can give them away.
     */
    if (result == SCAN_DAMAGE || (result == SCAN_END && scan.at.offset != source->end_offset)) {
        result = SCAN_DAMAGE;
        rewrite->result = REWRITE_DAMAGE;
        scan_damage_error(&scan, &rewrite->error);
    }
    scan_close(&scan);
    return result == SCAN_END;
}

static bool learn(struct rewrite *rewrite, struct batch *batch)
{
    return batch->base_offset >= rewrite->sieve.end_offset ||
           sieve_learn(&rewrite->sieve, batch, &rewrite->error);
}

static bool learn_keys(struct rewrite *rewrite)
{
    const struct sieve *sieve = &rewrite->sieve;
    ARRAY_EACH (source, rewrite->sources)
        if (source->end_offset > sieve->dirty_offset && source->base_offset < sieve->end_offset &&
            !go_through(rewrite, source, learn, &(struct batch){0}))
            return false;
    return rewrite->has_learned = true;
}

static bool write_out(struct rewrite *rewrite)
{
    struct slice bytes = buffer_slice(&rewrite->unwritten);
    rewrite->unwritten.size = 0;
    if (!disk_write(rewrite->fd, bytes, rewrite->draft->facts.size - (int64_t)bytes.size))
        return error_system(&rewrite->error, "cannot write %s", rewrite->draft_path.text);
    /* Or it would all reach the disk at once, ahead of a flush that clients wait for. */
    disk_start_flush(rewrite->fd);
    return true;
}

static void add(struct rewrite *rewrite, const struct batch *batch)
{
    segment_add(rewrite->draft, batch);
    buffer_append(&rewrite->unwritten, batch_bytes(batch));
}

static bool copy(struct rewrite *rewrite, struct batch *batch)
{
    if (!sieve_sift(&rewrite->sieve, batch, &rewrite->error))
        return false;
    if (batch->size > 0)
        add(rewrite, batch);
    return rewrite->unwritten.size < WRITE_BYTES || write_out(rewrite);
}

static bool fill_draft(struct rewrite *rewrite)
{
    const struct segment_facts *draft = &rewrite->draft->facts;
    struct batch last = {0};
    do {
        if (!go_through(rewrite, &rewrite->sources.items[rewrite->next_source++], copy, &last))
            return false;
    } while (!rewrite_finished(rewrite) &&
             draft->size < MAX(rewrite->segment_bytes / 2, MERGED_MIN_BYTES));

    /* A reader anywhere in the segment must find a batch that takes it to the end. */
    if (draft->end_offset < batch_end_offset(&last)) {
        sieve_empty(&rewrite->sieve, &last);
        add(rewrite, &last);
    }
    return write_out(rewrite) &&
           (disk_flush(rewrite->fd) ||
            error_system(&rewrite->error, "cannot flush %s", rewrite->draft_path.text));
}

void rewrite_next(struct rewrite *rewrite)
{
    rewrite->result = REWRITE_FAILED;
    if (!rewrite->has_learned && !learn_keys(rewrite))
        return;
    rewrite->fd = disk_open(rewrite->draft_path.text, DISK_REPLACE);
    if (rewrite->fd < 0) {
        error_system(&rewrite->error, "cannot create %s", rewrite->draft_path.text);
        return;
    }
    if (fill_draft(rewrite))
        rewrite->result = REWRITE_DONE;
    disk_close(rewrite->fd);
}
