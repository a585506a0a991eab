/* Sending a file or a pipe from its beginning to its end. */
#pragma once

#include "cli/produce/feed.h"

struct pump {
    struct client *client;
    struct producer *producer;
    struct feed_plan *plan;
    size_t whole_max_bytes; /* if larger than a record, lines up to this are inspected whole */

    /* If set, it is called between records: after each stretch of input, and before each wait. */
    bool (*tend)(void *owner, bool idle, struct error *error);
    void *owner;
};

/* "-" is standard input. After a signal, the whole records at hand are the last. */
bool pump_file(const struct pump *pump, const char *path, struct error *error);

/* With no cluster to send to, counts the records at hand, to say how much was not stored. */
int64_t pump_count(const struct pump *pump, const char *path, bool *all);
