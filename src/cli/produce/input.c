#include "cli/produce/input.h"

#include "cli/produce/expander.h"
#include "cli/progress.h"
#include "cli/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Small enough to be still in the cache when it is copied into a batch. */
#define READ_BYTES (256 * KIB)

static bool is_standard(const char *path)
{
    return strcmp(path, "-") == 0;
}

bool input_check(const char *path, struct error *error)
{
    struct stat status;
    if (is_standard(path))
        return true;
    /* Unlike access() and eaccess(), this counts the capabilities that a service was given. */
    if (stat(path, &status) != 0 || faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) != 0)
        return error_system(error, "cannot read %s", path);
    errno = EISDIR;
    return !S_ISDIR(status.st_mode) || error_system(error, "cannot read %s", path);
}

int64_t input_size(const char *path)
{
    struct stat status;
    if ((is_standard(path) ? fstat(STDIN_FILENO, &status) : stat(path, &status)) != 0 ||
        !S_ISREG(status.st_mode))
        return -1;
    return status.st_size - (is_standard(path) ? lseek(STDIN_FILENO, 0, SEEK_CUR) : 0);
}

static void wake(void *owner)
{
    loop_stop(owner);
}

bool input_open(struct input *input, const char *path, struct loop *loop, struct error *error)
{
    const struct packing *packed = packing_of(path);
    *input = (struct input){.name = "standard input", .fd = STDIN_FILENO, .left_bytes = -1};
    if (!is_standard(path)) {
        input->name = path;
        /* Else opening a FIFO would wait for its writer. */
        input->fd = open(path, O_RDONLY | O_CLOEXEC | (packed ? 0 : O_NONBLOCK));
        if (input->fd < 0)
            return error_system(error, "cannot read %s", path);
    }
    if (packed)
        input->expander = expander_open(loop, input->fd, packed);
    else
        input->watch = watch_open(loop, input->fd, EPOLLIN, wake, loop);
    if (input->watch && fcntl(input->fd, F_GETPIPE_SZ) < READ_BYTES)
        fcntl(input->fd, F_SETPIPE_SZ, (int)READ_BYTES);
    return true;
}

void input_close(struct input *input)
{
    expander_close(input->expander);
    watch_close(input->watch);
    if (input->fd != STDIN_FILENO)
        close(input->fd);
}

void input_stop(struct input *input)
{
    int count = 0;
    if (input->left_bytes >= 0)
        return;
    if (input->watch)
        ioctl(input->fd, FIONREAD, &count);
    input->left_bytes = count;
}

static enum input_status read_plain(struct input *input, struct buffer *out, struct error *error)
{
    bool stopped = input->left_bytes >= 0;
    if (input->watch && poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, 0) <= 0) {
        watch_arm(input->watch);
        return stopped ? INPUT_STOPPED : INPUT_WAIT;
    }
    size_t wanted = stopped ? (size_t)MIN(input->left_bytes, READ_BYTES) : READ_BYTES;
    ssize_t count = read(input->fd, buffer_reserve(out, wanted), wanted);
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
        error_format_system(error, "cannot read %s", input->name);
        return INPUT_FAILED;
    }
    out->size += (size_t)MAX(count, 0);
    progress_add(count);
    input->left_bytes -= stopped ? MAX(count, 0) : 0;
    return count == 0 ? INPUT_END : INPUT_BYTES;
}

enum input_status input_read(struct input *input, struct buffer *out, struct error *error)
{
    if (input->left_bytes == 0)
        return INPUT_STOPPED;
    if (input->expander == NULL)
        return read_plain(input, out, error);
    size_t before = out->size;
    int64_t position = lseek(input->fd, 0, SEEK_CUR);
    progress_add(position - input->packed_bytes);
    input->packed_bytes = position;
    if (expander_read(input->expander, out, error))
        return out->size > before ? INPUT_BYTES : INPUT_END;
    error_prefix(error, "cannot read %s", input->name);
    return INPUT_FAILED;
}
