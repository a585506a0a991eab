#include "cli/consume/listing.h"

/* A typed value is matched as it would be printed. */
static bool value_matches(struct listing *listing, struct slice value)
{
    struct render *render = &listing->render;
    struct error ignored;
    if (render->value_type == DATUM_BYTES || value.data == NULL)
        return pattern_matches(listing->grep, value);
    if (!datum_check(render->value_type, value, &ignored))
        return true; /* and printing it says what is wrong */
    render->scratch.size = 0;
    datum_format(render->value_type, value, &render->scratch);
    return pattern_matches(listing->grep, buffer_slice(&render->scratch));
}

static inline bool key_matches(const struct listing *listing, struct slice key)
{
    return listing->key.data == NULL || (key.data && slice_equal(key, listing->key));
}

/* Opens the record and those after it in its batch, as far as there is room. */
static void open_ahead(struct listing *listing, const struct reader *reader, struct record record)
{
    struct reader ahead = *reader;
    crew_clear(&listing->openers);
    listing->next_opened = 0;
    while ((!key_matches(listing, record.key) || crew_add(&listing->openers, &record, 0)) &&
           reader_next(&ahead, &record))
        continue;
    crew_run(&listing->openers, CREW_OPEN, listing->seal, reader->source->loop);
}

/* It goes by content, since the reader may have left that batch for any other. */
static bool is_opened(const struct listing *listing, const struct record *record)
{
    if (listing->next_opened == listing->openers.items.count)
        return false;
    const struct record *next = &listing->openers.items.items[listing->next_opened].record;
    return slice_equal(next->value, record->value) && slice_equal(next->key, record->key);
}

static bool open_value(struct listing *listing, const struct reader *reader, struct record *record,
                       struct error *error)
{
    if (!is_opened(listing, record))
        open_ahead(listing, reader, *record);
    struct slice opened = listing->next_opened < listing->openers.items.count
                              ? listing->openers.items.items[listing->next_opened++].result
                              : SLICE_NULL;
    if (opened.data == NULL) /* it is large, or null, or this will say what is wrong */
        return seal_open_record(listing->seal, record, error) ||
               parcel_blame(&reader->span, record->offset, error);
    record->value = opened;
    return true;
}

enum verdict { VERDICT_WANTED, VERDICT_UNWANTED, VERDICT_FAILED };

/* Opens a sealed value, unless the key has ruled the record out: it may have another seal. */
__attribute__((always_inline)) static inline enum verdict examine(struct listing *listing,
                                                                  const struct reader *reader,
                                                                  struct record *record,
                                                                  struct error *error)
{
    if (!key_matches(listing, record->key))
        return VERDICT_UNWANTED;
    if (listing->seal) {
        struct record opened = *record; /* so that `record` can stay in registers */
        if (!open_value(listing, reader, &opened, error))
            return VERDICT_FAILED;
        record->value = opened.value;
    }
    return listing->grep == NULL || value_matches(listing, record->value) ? VERDICT_WANTED
                                                                          : VERDICT_UNWANTED;
}

__attribute__((always_inline)) static inline bool
print_record(struct listing *listing, struct output *output, int delimiter, const struct span *span,
             const struct record *record, struct error *error)
{
    if (delimiter >= 0 && record->value.data && record->value.size < OUTPUT_WRITE_BYTES) {
        uint8_t *at = buffer_extend(&output->bytes, record->value.size + 1);
        at[record->value.size] = (uint8_t)delimiter;
        memcpy(at, record->value.data, record->value.size);
        output_spill(output);
        return true;
    }
    struct record copy = *record; /* so that `record` can stay in registers */
    return render_record(&listing->render, span, &copy, error) ||
           parcel_blame(span, record->offset, error);
}

static bool print_batch(struct listing *listing, struct reader *reader, struct error *error)
{
    struct output *output = listing->render.output;
    int delimiter = render_bare_delimiter(&listing->render);
    for (struct record record; listing->left > 0 && reader_next(reader, &record);) {
        enum verdict verdict = examine(listing, reader, &record, error);
        if (verdict == VERDICT_UNWANTED)
            continue;
        listing->left--;
        if (verdict == VERDICT_FAILED ||
            !print_record(listing, output, delimiter, &reader->span, &record, error))
            return false;
    }
    return output_check(output, error);
}

bool listing_print_part(struct listing *listing, struct reader *reader, struct listing_part *part,
                        struct error *error)
{
    struct output *output = listing->render.output;
    int delimiter = render_bare_delimiter(&listing->render);
    struct listing_part now = *part;
    int64_t stop_left = listing->left - MIN(listing->left, now.max_records);
    bool sound = true;
    part->finished = false;
    for (struct record record; listing->left > stop_left && output->bytes.size < now.max_bytes;) {
        if (!reader_next(reader, &record)) {
            part->finished = true;
            break;
        }
        struct slice stored = record.value;
        enum verdict verdict = examine(listing, reader, &record, error);
        if (verdict == VERDICT_UNWANTED)
            continue;
        if (verdict == VERDICT_FAILED ||
            !print_record(listing, output, delimiter, &reader->span, &record, error)) {
            sound = false;
            break;
        }
        listing->left--;
        now.next_offset = record.offset + 1;
        if (now.marks)
            *(struct listing_mark *)(void *)buffer_extend(now.marks, sizeof(struct listing_mark)) =
                (struct listing_mark){now.owner, now.next_offset,
                                      output->flushed_bytes + (int64_t)output->bytes.size};
        if (now.keep) {
            struct record copy = record;
            copy.value = stored;
            now.keep(now.owner, &copy);
        }
    }
    part->next_offset = now.next_offset;
    return sound;
}

bool listing_print_all(struct listing *listing, struct source *source, struct error *error)
{
    struct output *output = listing->render.output;
    struct reader reader = {.source = source};
    enum source_status status = SOURCE_READY;
    while (listing->left > 0 && status == SOURCE_READY) {
        status = reader_next_batch(&reader, false, error);
        if (status == SOURCE_IDLE) {
            output_flush(output);
            status = output_check(output, error) ? reader_next_batch(&reader, true, error)
                                                 : SOURCE_FAILED;
        }
        if (status == SOURCE_READY && !print_batch(listing, &reader, error))
            status = SOURCE_FAILED;
    }
    reader_free(&reader);
    return status != SOURCE_FAILED;
}

void listing_free(struct listing *listing)
{
    render_free(&listing->render);
    crew_free(&listing->openers);
    seal_free(listing->seal);
}
