#include "cli/print.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

bool print_rest(struct slice *rest, struct error *error)
{
    while (rest->size > 0) {
        ssize_t count = write(STDOUT_FILENO, rest->data, rest->size);
        if (count >= 0)
            *rest = slice_after(*rest, (size_t)count);
        else if (errno == EAGAIN) /* another program that shares it made it non-blocking */
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return error_system(error, "cannot write to standard output");
    }
    return true;
}

bool print_bytes(struct slice bytes, struct error *error)
{
    return print_rest(&bytes, error);
}
