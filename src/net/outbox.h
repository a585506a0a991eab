/* Hands encoded messages to a socket: memory by sendmsg, files by sendfile.
 * Zeroed is empty, and when all is sent it holds no memory. */
#pragma once

#include "net/transport.h"
#include "wire/wire.h"

struct outbox {
    struct wire_output queue; /* append here; spliced_bytes counts what is unsent */
    size_t bytes_sent;        /* of queue.bytes */
    size_t source_sent;       /* of the first source */
};

/* Sends until all is out or the socket is full. False when the connection is over. */
bool outbox_write(struct outbox *outbox, struct transport *transport, struct error *error);

static inline size_t outbox_backlog_bytes(const struct outbox *outbox)
{
    return outbox->queue.bytes.size - outbox->bytes_sent + outbox->queue.spliced_bytes;
}

void outbox_free(struct outbox *outbox);
