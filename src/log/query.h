/* A look at one segment that may have to wait for the disk. A worker loads the
 * index if need be and places a scan; the caller's `run` takes it from there. */
#pragma once

#include "log/internal.h"

/* The first member of the caller's own struct, which `done` frees. */
struct query {
    struct index_key key;
    void (*run)(struct query *query, struct scan *scan); /* on the worker */
    void (*done)(struct query *query);                   /* on the loop */

    enum log_outcome outcome;
    struct segment *segment; /* lasts through `done` */

    struct segment_facts facts;
    struct epochs epochs;
    const struct patches *patches; /* that the file lacks; or NULL */
    struct index_entry start;
    int64_t index_from; /* above 0 if the start lies in the part that must be loaded */
    struct index head;
    bool saw_damage;
    struct error error;
};

void query_start(struct query *query, struct segment *segment);

/* For `run`: the next batch that ends after `offset`. Damage that lies wholly
 * before it is passed over; any other is SCAN_DAMAGE. Either is reported. */
enum scan_result query_next(struct query *query, struct scan *scan, int64_t offset,
                            struct batch *batch);
