/* For LD_PRELOAD. Reads beyond a file's first 4 MiB wait while the file $MQ_TEST_HOLD exists. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    const char *hold = getenv("MQ_TEST_HOLD");
    while (hold && offset > 4 << 20 && nbytes > 16 << 10 && access(hold, F_OK) == 0)
        usleep(10000);
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}
