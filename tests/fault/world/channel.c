/* channel.h in the simulated world. */
#include "base/disk.h"
#include "fault/world/connection.h"

#include <errno.h>

/* What two kernels buffer. A sender waits while this much is unread, then sends all it has. */
#define WINDOW_BYTES (256 * KIB)

static bool append_source(struct buffer *stream, struct wire_source *source)
{
    if (source->bytes) {
        buffer_append(stream, slice_make(source->bytes, source->size));
        return true;
    }
    int fd = source->file(source);
    return fd >= 0 && disk_read(fd, buffer_extend(stream, source->size), source->size,
                                source->position) == (ssize_t)source->size;
}

/* False, with the stream cut short, if a file is. */
static bool flatten(const struct wire_output *output, struct buffer *stream)
{
    size_t at = 0;
    ARRAY_EACH (splice, output->splices) {
        buffer_append(stream, slice_make(output->bytes.data + at, splice->at - at));
        at = splice->at;
        size_t whole = stream->size;
        if (!append_source(stream, splice->source)) {
            stream->size = whole;
            return false;
        }
    }
    buffer_append(stream, slice_after(buffer_slice(&output->bytes), at));
    return true;
}

static void send_queued(struct channel *channel)
{
    if (channel->failed || channel_backlog_bytes(channel) == 0 ||
        channel->other->unread_bytes >= WINDOW_BYTES)
        return;
    struct buffer stream = {0};
    bool whole = flatten(&channel->output, &stream);
    struct cursor cursor = cursor_over(buffer_slice(&stream));
    while (cursor_left(&cursor) > 0) {
        struct slice frame = cursor_take(&cursor, (uint32_t)cursor_int32(&cursor));
        if (!cursor.failed)
            network_send(channel, frame);
    }
    CHECK(!whole || !cursor.failed);
    buffer_free(&stream);
    wire_output_free(&channel->output);
    channel->owes_drained = whole;
    if (!whole)
        network_fail(channel, ENODATA);
}

static struct packet *take_packet(struct channel *channel)
{
    struct packet *packet = LIST_SHIFT(&channel->arrived, struct packet, link);
    if (channel->unread_bytes >= WINDOW_BYTES)
        channel_wake(channel->other);
    channel->unread_bytes -= packet->size;
    return packet;
}

static void deliver_one(struct channel *channel)
{
    struct packet *packet = take_packet(channel);
    size_t size = packet->size;
    size_t max_bytes = channel->events->frame_max_bytes;
    if (size > max_bytes && channel->events->raise_limit)
        max_bytes = channel->events->raise_limit(channel->owner, size);
    if (size == 0 || size > max_bytes) {
        memory_free(packet);
        while (channel->arrived.count > 0)
            memory_free(take_packet(channel));
        channel->failed = true;
        error_set(&channel->failure, ERROR_FAILED, "a message claims %zu bytes", size);
        return;
    }
    struct frame *frame = memory_allocate(sizeof *frame + size);
    *frame = (struct frame){.size = size};
    memcpy(frame->bytes, packet->bytes, size);
    memory_free(packet);
    channel->events->frame(channel->owner, frame);
}

/* Any event may close the channel, which clears `events`. */
static void service(void *owner)
{
    struct channel *channel = owner;
    if (channel->listener) {
        const struct listener_options *options = &channel->listener->options;
        channel->listener = NULL;
        options->accepted(options->owner, channel);
    }
    while (channel->events && !channel->paused && channel->arrived.count > 0)
        deliver_one(channel);
    if (channel->events)
        send_queued(channel);
    if (channel->events && channel->owes_drained && channel_backlog_bytes(channel) == 0) {
        channel->owes_drained = false;
        if (channel->events->drained)
            channel->events->drained(channel->owner);
    }
    /* A paused channel is not reading, so it sees an end only when it has something to send. */
    const struct channel_events *events = channel->events;
    bool noticed = channel->paused ? channel_backlog_bytes(channel) > 0 : !channel->arrived.count;
    if (events && channel->failed && noticed) {
        struct error why = channel->failure;
        channel->events = NULL;
        events->closed(channel->owner, &why);
    }
}

void channel_wake(struct channel *channel)
{
    if (channel->process)
        task_defer(&channel->service, &channel->process->loop, service, channel);
}

struct channel *channel_connect(struct loop *loop, const struct address *address,
                                const struct channel_events *events, void *owner)
{
    struct machine *near = loop->process->machine;
    struct machine *far =
        network_is_loopback(address->host) ? near : machine_find(slice_text(address->host));
    struct channel *channel = network_join(near, far);
    channel->process = loop->process;
    channel->other->address = *address;
    channel->failed = far == NULL;
    error_set(&channel->failure, ERROR_RETRY, "cannot look up the host");
    network_dial(channel);
    channel_start(channel, events, owner);
    return channel;
}

bool channel_pair(struct loop *loop, struct channel *ends[2], struct error *error)
{
    (void)error;
    ends[0] = network_join(loop->process->machine, loop->process->machine);
    ends[1] = ends[0]->other;
    for (int i = 0; i < 2; i++) {
        ends[i]->process = loop->process;
        ends[i]->address = (struct address){.host = "localhost"};
    }
    return true;
}

void channel_start(struct channel *channel, const struct channel_events *events, void *owner)
{
    channel->events = events;
    channel->owner = owner;
    channel_wake(channel);
}

void channel_close(struct channel *channel)
{
    if (channel == NULL)
        return;
    CHECK(!channel->closed);
    wire_output_free(&channel->output);
    network_close(channel);
}

struct wire_output *channel_output(struct channel *channel)
{
    CHECK(!channel->closed);
    channel_wake(channel);
    return &channel->output;
}

void channel_flush(struct channel *channel)
{
    send_queued(channel);
    channel_wake(channel);
}

size_t channel_backlog_bytes(const struct channel *channel)
{
    return channel->output.bytes.size + channel->output.spliced_bytes;
}

/* Frames arrive whole here. */
size_t channel_backlog_memory_bytes(const struct channel *channel)
{
    return channel_backlog_bytes(channel);
}

bool channel_in_frame(const struct channel *channel)
{
    (void)channel;
    return false;
}

size_t channel_partial_bytes(const struct channel *channel)
{
    (void)channel;
    return 0;
}

void channel_pause(struct channel *channel, bool paused)
{
    if (channel->paused && !paused)
        channel_wake(channel);
    channel->paused = paused;
}

const struct address *channel_peer(const struct channel *channel)
{
    return &channel->other->address;
}

void channel_secure(struct channel *channel, const struct tls *tls)
{
    (void)channel;
    CHECK(tls == NULL);
}

/* There is one account in this world. */
struct channel_proof channel_prove(struct channel *channel)
{
    (void)channel;
    return (struct channel_proof){.loopback = true, .trusted = true};
}
