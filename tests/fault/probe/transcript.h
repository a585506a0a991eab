/* An answer as a list of its fields, in a form in which two brokers' answers can be compared.
 *
 * An item of an array goes by its name or number, since brokers answer in any order:
 * `topics[t].partitions[0].error_code`. An id that a broker made up is shown as the step whose
 * answer first had it, and a time of today as `now`. Messages, directories and mq's own tagged
 * fields are left out. */
#pragma once

#include "wire/wire.h"

struct transcript_line {
    const char *path;
    const char *name;  /* the path's last part */
    const char *value; /* as words.h takes it */
    const char *shown;
};

/* It lies in the arena that it was made with. */
struct transcript {
    ARRAY(struct transcript_line) lines;
};

struct transcript transcript_make(const char *step, const struct wire_api *api, int16_t version,
                                  const void *response, struct arena *arena);
