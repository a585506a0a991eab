/* From a reader's records to standard output: filtering, counting and printing. */
#pragma once

#include "cli/consume/render.h"
#include "cli/crew.h"
#include "cli/pattern.h"
#include "client/reader.h"

struct listing {
    struct render render;
    const struct pattern *grep; /* that values must match, or NULL */
    struct slice key;           /* that records must have, or null */
    int64_t left;               /* how many more to print */
    struct seal *seal;          /* that values are opened with, or NULL */

    struct crew openers; /* with records that are about to be read */
    int32_t next_opened;
};

void listing_free(struct listing *listing);

/* Where a record's text ends, among all that has been printed. */
struct listing_mark {
    void *owner;
    int64_t next_offset;
    int64_t end_bytes;
};

struct listing_part {
    int64_t max_records;
    size_t max_bytes;     /* no record is begun once the output holds this much */
    struct buffer *marks; /* if set, gets a listing_mark for each record printed */
    void (*keep)(void *owner,
                 const struct record *record); /* if set, is shown each, still sealed */
    void *owner;

    int64_t next_offset; /* moved past each record printed */
    bool finished;       /* set if the batch has no more */
};

/* Prints some of the batch that the reader is at, to an output that is holding. */
bool listing_print_part(struct listing *listing, struct reader *reader, struct listing_part *part,
                        struct error *error);

/* Prints until the source ends or none is left. Nothing is held back while it waits. */
bool listing_print_all(struct listing *listing, struct source *source, struct error *error);
