/* A page of metrics in Prometheus's text format, version 0.0.4. Zeroed is empty.
 *
 * A family is followed by its series, each of which is some labels and then a value. */
#pragma once

#include "base/buffer.h"
#include "base/histogram.h"
#include "base/memory.h"

/* Users can make any number of topics and groups. Past this, their series are left out. */
#define METRICS_NAMED_MAX_BYTES (8 * MIB)

enum metrics_type { METRICS_COUNTER, METRICS_GAUGE, METRICS_HISTOGRAM };

struct metrics {
    struct buffer text;
    bool shows_names; /* its reader may know what topics and groups there are */
    int64_t omitted;  /* named series that did not fit */

    const char *family;
    struct buffer labels;
};

void metrics_free(struct metrics *page);

void metrics_family(struct metrics *page, enum metrics_type type, const char *name,
                    const char *help);

/* Ask before each series whose labels hold users' names. */
bool metrics_may_name(struct metrics *page);

/* `value` may be any bytes, and different ones never come out the same. */
void metrics_label(struct metrics *page, const char *name, struct slice value);

void metrics_value(struct metrics *page, int64_t value);
void metrics_seconds(struct metrics *page, int64_t time_us);
void metrics_histogram(struct metrics *page, const struct histogram *histogram);

/* A family of one series with no labels. */
void metrics_counter(struct metrics *page, const char *name, const char *help, int64_t value);
void metrics_gauge(struct metrics *page, const char *name, const char *help, int64_t value);
