/* For LD_PRELOAD. When the file $MQ_TEST_BAD_FLUSH appears, one flush fails and removes it.
 * Later ones succeed, as they do on Linux although the data is gone. While the file
 * $MQ_TEST_SLOW_FLUSH is there, each takes a tenth of a second. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int fildes)
{
    const char *trigger = getenv("MQ_TEST_BAD_FLUSH");
    if (trigger && unlink(trigger) == 0) {
        errno = EIO;
        return -1;
    }
    const char *brake = getenv("MQ_TEST_SLOW_FLUSH");
    if (brake && access(brake, F_OK) == 0)
        usleep(100000);
    return (int)syscall(SYS_fdatasync, fildes);
}
