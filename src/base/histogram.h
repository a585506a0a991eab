/* How long something takes, in buckets from 0.1 ms to 10 s. Zeroed is empty. */
#pragma once

#include <stdint.h>

#define HISTOGRAM_BOUNDS 12

extern const int64_t histogram_bounds_us[HISTOGRAM_BOUNDS];

struct histogram {
    int64_t counts[HISTOGRAM_BOUNDS + 1]; /* the last has no bound */
    int64_t sum_us;
};

void histogram_add(struct histogram *histogram, int64_t time_us);
