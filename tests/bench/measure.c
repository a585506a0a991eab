/* usage: measure FILE [PID]... -- COMMAND...
 *
 * Runs COMMAND and writes one line to FILE: its wall time in microseconds, its peak resident
 * memory in KiB, and the microseconds of CPU that the PIDs used meanwhile. /proc would give the
 * last only in steps of 10 ms. */
#include "base/slice.h"
#include "bench/stopwatch.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int64_t cpu_us(char **pids, char **end)
{
    int64_t total = 0;
    for (; pids < end; pids++) {
        int64_t pid;
        clockid_t clock;
        if (!slice_to_int64(slice_text(*pids), &pid) || clock_getcpuclockid((pid_t)pid, &clock))
            errx(1, "there is no process %s", *pids);
        total += stopwatch_us(clock);
    }
    return total;
}

int main(int argc, char **argv)
{
    int divider = 2;
    while (divider < argc && strcmp(argv[divider], "--") != 0)
        divider++;
    if (divider + 1 >= argc)
        errx(2, "usage: measure FILE [PID]... -- COMMAND...");
    char **command = argv + divider + 1;

    int64_t cpu_before_us = cpu_us(argv + 2, argv + divider);
    int64_t began_us = stopwatch_us(CLOCK_MONOTONIC);
    pid_t child;
    int status;
    struct rusage usage;
    errno = posix_spawnp(&child, command[0], NULL, NULL, command, environ);
    if (errno || wait4(child, &status, 0, &usage) < 0)
        err(1, "cannot run %s", command[0]);
    int64_t wall_us = stopwatch_us(CLOCK_MONOTONIC) - began_us;
    int64_t used_us = cpu_us(argv + 2, argv + divider) - cpu_before_us;

    FILE *file = fopen(argv[1], "w");
    if (!file)
        err(1, "cannot open %s", argv[1]);
    fprintf(file, "%" PRId64 " %ld %" PRId64 "\n", wall_us, usage.ru_maxrss, used_us);
    if (fclose(file) != 0)
        err(1, "cannot write %s", argv[1]);
    return status != 0;
}
