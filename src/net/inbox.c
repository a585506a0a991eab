#include "net/inbox.h"

/* Small frames are read many at a time and copied out; large ones are read in place. */
#define SCRATCH_BYTES CHANNEL_SMALL_BYTES
#define SCRATCH_AFTER_LARGE_BYTES (2 * KIB)

static void add_filled(struct inbox *inbox, size_t count)
{
    inbox->filled += count;
    if (inbox->filled < inbox->partial->size)
        return;
    inbox->after_large = inbox->partial->size > SCRATCH_BYTES;
    list_append(&inbox->frames, &inbox->partial->link);
    inbox->partial = NULL;
    inbox->filled = 0;
}

/* Always enough for what one read can bring. */
static void make_room(struct inbox *inbox, size_t size, const struct channel_events *events,
                      void *owner)
{
    bool whole = size <= SCRATCH_BYTES || !events->has_room || events->has_room(owner, size);
    inbox->room = whole ? size : MIN(size, inbox->filled + SCRATCH_BYTES);
    inbox->partial = memory_resize(inbox->partial, 1, sizeof(struct frame) + inbox->room);
}

static bool start_frame(struct inbox *inbox, const struct channel_events *events, void *owner,
                        struct error *error)
{
    size_t size = (uint32_t)bytes_load32(inbox->length);
    size_t max_bytes = events->frame_max_bytes;
    if (size > max_bytes && events->raise_limit)
        max_bytes = events->raise_limit(owner, size);
    if (size > max_bytes && memcmp(inbox->length, CHANNEL_TLS_REFUSAL.data, 2) == 0)
        return error_set(error, ERROR_FAILED,
                         "it wants TLS; give --tls, or --tls-ca with its authority's certificate");
    if (size == 0 || size > max_bytes)
        return error_set(error, ERROR_FAILED,
                         "a message claims %zu bytes, where 1 to %zu are allowed; the other side "
                         "may be speaking another protocol",
                         size, max_bytes);
    inbox->filled = 0;
    make_room(inbox, size, events, owner);
    *inbox->partial = (struct frame){.size = size};
    return true;
}

static bool distribute(struct inbox *inbox, struct slice bytes, const struct channel_events *events,
                       void *owner, struct error *error)
{
    if (events->unframed) {
        make_room(inbox, bytes.size, events, owner);
        *inbox->partial = (struct frame){.size = bytes.size};
    }
    while (bytes.size > 0) {
        struct frame *frame = inbox->partial;
        size_t wanted = (frame ? frame->size : sizeof inbox->length) - inbox->filled;
        size_t count = MIN(wanted, bytes.size);
        memcpy((frame ? frame->bytes : inbox->length) + inbox->filled, bytes.data, count);
        bytes = slice_after(bytes, count);
        if (frame)
            add_filled(inbox, count);
        else if (count < wanted)
            inbox->filled += count;
        else if (!start_frame(inbox, events, owner, error))
            return false;
    }
    return true;
}

bool inbox_read(struct inbox *inbox, struct transport *transport,
                const struct channel_events *events, void *owner, struct error *error)
{
    uint8_t scratch[SCRATCH_BYTES];
    if (inbox->partial && inbox->room < inbox->partial->size)
        make_room(inbox, inbox->partial->size, events, owner);
    struct frame *frame = inbox->partial;
    size_t missing = frame ? inbox->room - inbox->filled : 0;
    bool large = frame ? frame->size > SCRATCH_BYTES : inbox->after_large;
    struct iovec parts[] = {
        {frame ? frame->bytes + inbox->filled : NULL, missing},
        {scratch, large ? SCRATCH_AFTER_LARGE_BYTES : SCRATCH_BYTES},
    };
    if (frame && inbox->room < frame->size)
        parts[1].iov_len = 0;
    ssize_t count = transport_read(transport, parts, COUNT_OF(parts), error);
    if (count <= 0)
        return count == 0;

    size_t in_place = MIN((size_t)count, missing);
    if (frame)
        add_filled(inbox, in_place);
    return distribute(inbox, slice_make(scratch, (size_t)count - in_place), events, owner, error);
}

void inbox_free(struct inbox *inbox)
{
    for (struct frame *frame; (frame = LIST_SHIFT(&inbox->frames, struct frame, link));)
        memory_free(frame);
    memory_free(inbox->partial);
    *inbox = (struct inbox){0};
}
