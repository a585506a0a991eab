/* Finer time than base/clock.h gives. */
#pragma once

#include <err.h>
#include <stdint.h>
#include <time.h>

static inline int64_t stopwatch_us(clockid_t clock)
{
    struct timespec now;
    if (clock_gettime(clock, &now) != 0)
        err(1, "cannot read a clock");
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}
