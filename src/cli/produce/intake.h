/* From a line of input to a record: its key, its headers, its types, or all of that as JSON. */
#pragma once

#include "cli/datum.h"
#include "record/record.h"

/* Fill in the first block and zero the rest. */
struct intake {
    struct slice key;           /* for records with none of their own */
    struct slice key_separator; /* empty for none */
    int32_t key_field;          /* from 1; 0 for none */
    struct slice headers;       /* encoded; every record gets them */
    int32_t header_count;
    bool json;
    enum datum_type key_type;
    enum datum_type value_type;

    struct buffer key_scratch;
    struct buffer value_scratch;
    struct buffer header_scratch;
};

/* What a JSON line says besides its record; -1 where it is silent. */
struct intake_extras {
    int32_t partition;
    int64_t timestamp_ms;
};

/* Whether a record is just the line, with the fixed key and headers. */
static inline bool intake_is_plain(const struct intake *intake)
{
    return !intake->json && intake->key_separator.size == 0 && intake->key_field == 0 &&
           intake->value_type == DATUM_BYTES;
}

/* The longest line that can make a record of that size. */
size_t intake_line_max_bytes(const struct intake *intake, size_t record_bytes);

/* Sets the record's key, value and headers, which last until the next call. It may overwrite the
 * line. */
bool intake_parse(struct intake *intake, struct slice line, struct record *record,
                  struct intake_extras *extras, struct error *error);

void intake_free(struct intake *intake);
