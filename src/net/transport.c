#include "net/transport.h"

#include "base/disk.h"
#include "base/memory.h"
#include "net/tunnel.h"

#include <errno.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

/* How much of a file is read at a time to be encrypted. */
#define FILE_STEP_BYTES (64 * KIB)

ssize_t transport_result(ssize_t count, struct error *error)
{
    if (count >= 0 || errno == EAGAIN || errno == EINTR)
        return MAX(count, 0);
    error_system(error, "the connection was lost");
    error->kind = ERROR_RETRY;
    return -1;
}

ssize_t transport_read_result(ssize_t count, struct error *error)
{
    if (count != 0)
        return transport_result(count, error);
    error_set(error, ERROR_RETRY, "the other side closed the connection");
    return -1;
}

ssize_t transport_read(struct transport *transport, const struct iovec *parts, size_t count,
                       struct error *error)
{
    if (transport->tunnel)
        return tunnel_read(transport->tunnel, parts, count, error);
    return transport_read_result(readv(transport->fd, parts, (int)count), error);
}

ssize_t transport_write(struct transport *transport, const struct iovec *parts, size_t count,
                        bool more, struct error *error)
{
    if (transport->tunnel)
        return tunnel_write(transport->tunnel, parts, count, error);
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = count};
    return transport_result(sendmsg(transport->fd, &message, MSG_NOSIGNAL | (more ? MSG_MORE : 0)),
                            error);
}

ssize_t transport_send_file(struct transport *transport, int file, int64_t position, size_t size,
                            struct error *error)
{
    uint8_t bytes[FILE_STEP_BYTES];
    ssize_t count = file < 0            ? 0
                    : transport->tunnel ? disk_read(file, bytes, MIN(size, sizeof bytes), position)
                                        : sendfile(transport->fd, file, &(off_t){position}, size);
    if (count == 0) {
        error_set(error, ERROR_RETRY, "a file was cut or deleted while it was being sent");
        return -1;
    }
    if (count > 0 && transport->tunnel)
        return tunnel_write(transport->tunnel, &(struct iovec){bytes, (size_t)count}, 1, error);
    return transport_result(count, error);
}
