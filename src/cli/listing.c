#include "cli/listing.h"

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

static inline bool is_wanted(struct listing *listing, const struct record *record)
{
    return (listing->key.data == NULL ||
            (record->key.data && slice_equal(record->key, listing->key))) &&
           (listing->grep == NULL || value_matches(listing, record->value));
}

bool listing_print_batch(struct listing *listing, struct reader *reader, struct error *error)
{
    struct output *output = listing->render.output;
    int delimiter = render_bare_delimiter(&listing->render);
    for (struct record record; listing->left > 0 && reader_next(reader, &record);) {
        if (!is_wanted(listing, &record))
            continue;
        listing->left--;
        if (delimiter >= 0 && record.value.data && record.value.size < OUTPUT_WRITE_BYTES) {
            uint8_t *at = buffer_extend(&output->bytes, record.value.size + 1);
            at[record.value.size] = (uint8_t)delimiter;
            memcpy(at, record.value.data, record.value.size);
            output_spill(output);
            continue;
        }
        struct record copy = record; /* so that `record` can stay in registers */
        if (!render_record(&listing->render, &reader->span, &copy, error))
            return parcel_blame(&reader->span, record.offset, error);
    }
    return output_check(output, error);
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
        if (status == SOURCE_READY && !listing_print_batch(listing, &reader, error))
            status = SOURCE_FAILED;
    }
    reader_free(&reader);
    return status != SOURCE_FAILED;
}
