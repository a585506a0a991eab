/* A non-blocking socket's bytes, through TLS if there is a tunnel. Each call returns
 * how many it moved: 0 if it would have to wait, and -1 when the connection is over. */
#pragma once

#include "net/tls.h"

#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

struct transport {
    int fd;
    struct tunnel *tunnel; /* or NULL */
};

ssize_t transport_read(struct transport *transport, const struct iovec *parts, size_t count,
                       struct error *error);

/* `more` says that a file follows at once. */
ssize_t transport_write(struct transport *transport, const struct iovec *parts, size_t count,
                        bool more, struct error *error);

ssize_t transport_send_file(struct transport *transport, int file, int64_t position, size_t size,
                            struct error *error);

/* What a failed or empty system call on the socket comes to. */
ssize_t transport_result(ssize_t count, struct error *error);
ssize_t transport_read_result(ssize_t count, struct error *error);
