/* usage: READER | line-delay FILE COUNT
 *
 * Appends COUNT lines to FILE, each when the one before has come back on standard input, and after
 * a pause of varying length. Prints the 99th percentile of the delays, in microseconds. */
#include "base/memory.h"
#include "base/slice.h"
#include "bench/stopwatch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* The first lines wait for the programs to start, and are not counted. */
enum { UNCOUNTED = 10, PAUSE_MAX_US = 20000, TIMEOUT_SECONDS = 60 };

static int64_t time_line_us(int fd, int64_t number)
{
    char sent[128];
    char got[sizeof sent];
    snprintf(sent, sizeof sent, "%099" PRId64 "\n", number);
    usleep((useconds_t)(number * 7919 % PAUSE_MAX_US));
    alarm(TIMEOUT_SECONDS);
    int64_t began_us = stopwatch_us(CLOCK_MONOTONIC);
    if (dprintf(fd, "%s", sent) < 0 || fgets(got, sizeof got, stdin) == NULL ||
        strcmp(got, sent) != 0)
        errx(1, "line %" PRId64 " did not come back as it was written", number);
    return stopwatch_us(CLOCK_MONOTONIC) - began_us;
}

int main(int argc, char **argv)
{
    int64_t count;
    if (argc != 3 || !slice_to_int64(slice_text(argv[2]), &count) || count < 1)
        errx(2, "usage: READER | line-delay FILE COUNT");
    int fd = open(argv[1], O_WRONLY | O_APPEND);
    if (fd < 0)
        err(1, "%s", argv[1]);
    int64_t *times_us = memory_zeroed(UNCOUNTED + count, sizeof *times_us);
    for (int64_t i = 0; i < UNCOUNTED + count; i++)
        times_us[i] = time_line_us(fd, i);
    printf("%" PRId64 "\n", stopwatch_p99(times_us + UNCOUNTED, count));
    memory_free(times_us);
    return 0;
}
