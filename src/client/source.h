/* Where records are read from: a cluster (consumer.h), or a data directory. */
#pragma once

#include "base/loop.h"
#include "client/parcel.h"

enum source_status {
    SOURCE_READY,
    SOURCE_IDLE, /* nothing yet, and the caller did not want to wait */
    SOURCE_END,  /* every span has been read; more may be assigned */
    SOURCE_FAILED,
};

struct source_options {
    bool uncommitted;    /* show open and aborted transactions too */
    bool skip_gaps;      /* warn of records that are gone, and go on */
    bool wants_arrivals; /* has mq tell when it got the records */
    bool sampling;       /* little is wanted from each of many partitions */
    PRINTF_LIKE(1, 2) void (*warn)(const char *text, ...);
};

struct source {
    struct loop *loop;
    struct source_options options;

    bool (*count_partitions)(struct source *source, const char *topic, int32_t *count,
                             struct error *error);

    /* As lookup_offsets(). */
    bool (*look_up)(struct source *source, const struct spans *spans, int64_t time_ms,
                    int64_t *offsets, struct error *error);

    /* Adds a span of a partition that is not being read. Its topic's name must last. */
    void (*assign)(struct source *source, const struct span *span);

    /* The caller frees the parcel, before it closes the source. A failure comes
     * after all the parcels that were read before it. */
    enum source_status (*next)(struct source *source, bool wait, struct parcel **parcel,
                               struct error *error);

    void (*close)(struct source *source);
};

/* For a source that finds its log to begin at `start`: moves the span there,
 * unless that passes over records and gaps are not to be skipped. */
bool source_pass_gap(const struct source *source, struct span *span, int64_t start,
                     struct error *error);
