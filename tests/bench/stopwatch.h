/* Finer time than base/clock.h gives. */
#pragma once

#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

static inline int64_t stopwatch_us(clockid_t clock)
{
    struct timespec now;
    if (clock_gettime(clock, &now) != 0)
        err(1, "cannot read a clock");
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

static inline int stopwatch_compare(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

/* Sorts the times, and returns their 99th percentile. */
static inline int64_t stopwatch_p99(int64_t *times_us, int64_t count)
{
    qsort(times_us, count, sizeof *times_us, stopwatch_compare);
    return times_us[(count * 99 - 1) / 100];
}
