/* From a reader's records to standard output: filtering, counting and printing. */
#pragma once

#include "cli/pattern.h"
#include "cli/render.h"
#include "client/reader.h"

struct listing {
    struct render render;
    const struct pattern *grep; /* that values must match, or NULL */
    struct slice key;           /* that records must have, or null */
    int64_t left;               /* how many more to print */
};

/* Prints what it wants of the batch that the reader is at. */
bool listing_print_batch(struct listing *listing, struct reader *reader, struct error *error);

/* Prints until the source ends or none is left. Nothing is held back while it waits. */
bool listing_print_all(struct listing *listing, struct source *source, struct error *error);
