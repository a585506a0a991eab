#include "net/outbox.h"

#define PARTS_MAX 256

/* Sends what lies in memory, up to the next file. `next` is the first unsent splice. */
static ssize_t send_memory(const struct outbox *outbox, struct transport *transport, int32_t next,
                           struct error *error)
{
    const struct wire_output *queue = &outbox->queue;
    struct iovec parts[PARTS_MAX];
    size_t count = 0;
    size_t at = outbox->bytes_sent;
    size_t skip = outbox->source_sent;
    bool more = false;
    for (int32_t i = next; count + 2 <= PARTS_MAX; i++, skip = 0) {
        bool last = i >= queue->splices.count;
        size_t end = last ? queue->bytes.size : queue->splices.items[i].at;
        parts[count++] = (struct iovec){queue->bytes.data + at, end - at};
        at = end;
        if (last)
            break;
        const struct wire_source *source = queue->splices.items[i].source;
        if (source->bytes == NULL) {
            more = true;
            break;
        }
        parts[count++] = (struct iovec){(uint8_t *)source->bytes + skip, source->size - skip};
    }
    return transport_write(transport, parts, count, more, error);
}

static ssize_t send_file(const struct outbox *outbox, struct transport *transport,
                         struct wire_source *source, struct error *error)
{
    return transport_send_file(transport, source->file(source),
                               source->position + (int64_t)outbox->source_sent,
                               source->size - outbox->source_sent, error);
}

/* Accounts for `count` sent bytes, and returns the first splice still unsent. */
static int32_t advance(struct outbox *outbox, int32_t next, size_t count)
{
    struct wire_output *queue = &outbox->queue;
    for (; next < queue->splices.count; next++) {
        struct wire_splice *splice = &queue->splices.items[next];
        size_t before = MIN(count, splice->at - outbox->bytes_sent);
        size_t inside = MIN(count - before, splice->source->size - outbox->source_sent);
        outbox->bytes_sent += before;
        outbox->source_sent += inside;
        queue->spliced_bytes -= inside;
        count -= before + inside;
        if (outbox->bytes_sent < splice->at || outbox->source_sent < splice->source->size)
            return next;
        outbox->source_sent = 0;
        if (splice->source->release)
            splice->source->release(splice->source);
    }
    outbox->bytes_sent += count;
    return next;
}

/* Drops what has been sent, once that is most of the buffer. */
static void compact(struct outbox *outbox)
{
    if (outbox->bytes_sent <= outbox->queue.bytes.size / 2)
        return;
    buffer_discard(&outbox->queue.bytes, outbox->bytes_sent);
    ARRAY_EACH (splice, outbox->queue.splices)
        splice->at -= outbox->bytes_sent;
    outbox->bytes_sent = 0;
}

bool outbox_write(struct outbox *outbox, struct transport *transport, struct error *error)
{
    struct wire_output *queue = &outbox->queue;
    int32_t next = 0;
    bool usable = true;
    while (outbox_backlog_bytes(outbox) > 0) {
        const struct wire_splice *splices = queue->splices.items;
        bool at_file = next < queue->splices.count && splices[next].at == outbox->bytes_sent &&
                       !splices[next].source->bytes;
        ssize_t count = at_file ? send_file(outbox, transport, splices[next].source, error)
                                : send_memory(outbox, transport, next, error);
        usable = count >= 0;
        if (count <= 0)
            break;
        next = advance(outbox, next, (size_t)count);
    }
    ARRAY_REMOVE(queue->splices, 0, next);
    if (outbox_backlog_bytes(outbox) == 0)
        outbox_free(outbox);
    else
        compact(outbox);
    return usable;
}

void outbox_free(struct outbox *outbox)
{
    wire_output_free(&outbox->queue);
    *outbox = (struct outbox){0};
}
