#include "cli/print.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

bool print_bytes(struct slice bytes, struct error *error)
{
    while (bytes.size > 0) {
        ssize_t count = write(STDOUT_FILENO, bytes.data, bytes.size);
        if (count >= 0)
            bytes = slice_after(bytes, (size_t)count);
        else if (errno == EAGAIN) /* another program that shares it made it non-blocking */
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return error_system(error, "cannot write to standard output");
    }
    return true;
}
