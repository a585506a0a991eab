/* For LD_PRELOAD. Shifts the process's time of day by the seconds in the file $MQ_TEST_CLOCK: one
 * 64-bit number in the machine's order, which may be rewritten at any moment. The steady clock is
 * left alone, as it is when a machine's time is set. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static int (*true_clock)(clockid_t, struct timespec *);
static const volatile int64_t *shift_seconds;

__attribute__((constructor)) static void map_shift(void)
{
    const char *path = getenv("MQ_TEST_CLOCK");
    int fd = path ? open(path, O_RDONLY) : -1;
    shift_seconds = mmap(NULL, sizeof *shift_seconds, PROT_READ, MAP_SHARED, fd, 0);
    if (shift_seconds == MAP_FAILED)
        abort();
    close(fd);
    true_clock = dlsym(RTLD_NEXT, "clock_gettime");
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    /* Another library's constructor may ask first. */
    if (true_clock == NULL)
        map_shift();
    int result = true_clock(clock_id, tp);
    if (result == 0 && (clock_id == CLOCK_REALTIME || clock_id == CLOCK_REALTIME_COARSE))
        tp->tv_sec += *shift_seconds;
    return result;
}
