/* From a stream of bytes to records in a producer: cutting, parsing, and the
 * treatment of records that are too large. */
#pragma once

#include "cli/crew.h"
#include "cli/produce/intake.h"
#include "cli/produce/splitter.h"
#include "client/producer.h"

#define FEED_OVERSIZE_NAMES "fail|split|truncate|skip"

enum feed_oversize { FEED_FAIL, FEED_SPLIT, FEED_TRUNCATE, FEED_SKIP };

/* What all of a run's streams have in common. */
struct feed_plan {
    struct producer_topic *topic;
    struct slice delimiter;           /* as in struct splitter */
    const struct pattern *first_line; /* the same */
    struct intake intake;
    int32_t partition; /* or PRODUCER_ANY_PARTITION */
    bool repartition;  /* whatever partition a JSON line names */
    enum feed_oversize oversize;
    struct seal *seal; /* for each value, or part of one; or NULL */
    int64_t lull_ms;   /* after which the lines at hand end their record; 0 for never */

    /* If set, it sees each whole record first, and may refuse it. */
    bool (*inspect)(void *owner, struct slice text, bool whole, struct error *error);
    void *owner;

    int64_t record_count; /* handed to the producer so far */
    struct crew sealers;  /* empty between calls */
};

void feed_plan_free(struct feed_plan *plan);

struct feed {
    struct feed_plan *plan;
    const char *name;
    struct splitter splitter;
    int64_t record_from; /* in the stream, of the record that is oversize or has been refused */

    /* The oversize record that is passing through. */
    int64_t long_bytes; /* of it so far; 0 if there is none */
    struct buffer long_key;
    bool long_keyed;
    int32_t long_partition;
    int64_t part_count;
};

/* `name` is the stream's, for messages. */
void feed_start(struct feed *feed, struct feed_plan *plan, const char *name);
void feed_free(struct feed *feed);

/* For a stream that begins inside an oversize record, of which so many parts have been sent. */
void feed_rejoin(struct feed *feed, int64_t part_count);

/* Hands over every record that the bytes in the splitter complete. */
bool feed_drain(struct feed *feed, struct error *error);

/* The same, for a stream that has paused inside a record of several lines. */
bool feed_drain_lines(struct feed *feed, struct error *error);
