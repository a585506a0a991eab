/* The kernels' side of the simulated network: listeners, and packets under way. */
#include "fault/world/network.h"

#include "fault/world/connection.h"

#include <errno.h>

#define FIRST_FREE_PORT 40000

struct connection {
    struct list_link link;
    struct channel ends[2];
    struct event burial;
};

static struct {
    struct list connections;
    struct list listeners;
    int32_t ports_given;
} network;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_END(end)                                                                              \
    LIST_EACH (connection, &network.connections, struct connection, link)                          \
        for (struct channel *end = connection->ends; end < connection->ends + 2; end++)
/* NOLINTEND(bugprone-macro-parentheses) */

static int32_t free_port(void)
{
    return FIRST_FREE_PORT + network.ports_given++ % (UINT16_MAX - FIRST_FREE_PORT);
}

bool network_is_loopback(const char *host)
{
    return strcmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0;
}

static bool reaches(const struct machine *from, const struct machine *to)
{
    ARRAY_EACH (blocked, from->blocked)
        if (*blocked == to)
            return false;
    return !to->off;
}

static void drop_packets(struct channel *channel, struct list *packets, size_t kept)
{
    while (packets->count > kept) {
        struct packet *packet = LIST_ITEM(packets->last, struct packet, link);
        channel->unread_bytes -= packet->size;
        list_remove(&packet->link);
        memory_free(packet);
    }
}

static void free_connection(void *owner)
{
    struct connection *connection = owner;
    for (struct channel *end = connection->ends; end < connection->ends + 2; end++) {
        event_cancel(&end->arrival);
        drop_packets(end, &end->travelling, 0);
        drop_packets(end, &end->arrived, 0);
    }
    event_cancel(&connection->burial);
    list_remove(&connection->link);
    memory_free(connection);
}

static void arrive(void *owner);

static void expect_arrival(struct channel *channel)
{
    const struct packet *first = LIST_ITEM(channel->travelling.first, struct packet, link);
    if (first && !event_scheduled(&channel->arrival))
        event_schedule(&channel->arrival, NULL, MAX(first->due_us - world.now_us, 0), arrive,
                       channel);
}

static void post(struct channel *to, struct packet header, const uint8_t *bytes)
{
    if (to->machine == NULL)
        return;
    AS_WORLD;
    struct packet *packet = memory_allocate(sizeof *packet + header.size);
    *packet = header;
    packet->due_us = world.now_us + dice_skewed(&world.dice, world.delays.network_us);
    if (bytes)
        memcpy(packet->bytes, bytes, header.size);
    to->unread_bytes += header.size;
    list_append(&to->travelling, &packet->link);
    expect_arrival(to);
}

static void post_end(struct channel *to, int number)
{
    post(to, (struct packet){.kind = PACKET_END, .number = number}, NULL);
}

void network_send(struct channel *from, struct slice frame)
{
    post(from->other, (struct packet){.kind = PACKET_FRAME, .size = frame.size}, frame.data);
}

void network_dial(struct channel *channel)
{
    post(channel->other, (struct packet){.kind = PACKET_OPEN}, NULL);
}

void network_fail(struct channel *channel, int number)
{
    if (channel->failed)
        return;
    channel->failed = true;
    errno = number;
    if (number == 0)
        error_set(&channel->failure, ERROR_RETRY, "the other side closed the connection");
    else
        error_system(&channel->failure, "%s",
                     number == ECONNREFUSED ? "cannot connect" : "the connection was lost");
    channel->failure.kind = ERROR_RETRY;
    channel_wake(channel);
}

static void shut(struct channel *channel)
{
    task_cancel(&channel->service);
    drop_packets(channel, &channel->arrived, 0);
    channel->closed = true;
    channel->process = NULL;
    channel->listener = NULL;
    channel->events = NULL;
    /* Later, since the caller may be deep inside one of its events. */
    if (channel->other->closed)
        event_schedule(&channel->connection->burial, NULL, 0, free_connection, channel->connection);
}

void network_close(struct channel *channel)
{
    if (!channel->machine->off)
        post_end(channel->other, channel->arrived.count > 0 ? ECONNRESET : 0);
    shut(channel);
}

static struct listener *find_listener(const struct machine *machine, int32_t port)
{
    LIST_EACH (listener, &network.listeners, struct listener, link)
        if (listener->process->machine == machine && listener->options.address.port == port)
            return listener;
    return NULL;
}

static void answer(struct channel *channel)
{
    struct listener *listener = find_listener(channel->machine, channel->address.port);
    if (listener && (channel->other->machine == channel->machine ||
                     !network_is_loopback(listener->options.address.host))) {
        channel->listener = listener;
        channel->process = listener->process;
        channel_wake(channel);
    } else {
        post_end(channel->other, ECONNREFUSED);
        shut(channel);
    }
}

static void arrive(void *owner)
{
    struct channel *channel = owner;
    struct packet *packet = LIST_ITEM(channel->travelling.first, struct packet, link);
    if (packet == NULL || !reaches(channel->other->machine, channel->machine) ||
        (packet->kind == PACKET_OPEN && !reaches(channel->machine, channel->other->machine)))
        return;
    list_remove(&packet->link);
    expect_arrival(channel);
    if (packet->kind == PACKET_FRAME && !channel->closed && !channel->failed) {
        list_append(&channel->arrived, &packet->link);
        channel_wake(channel);
        return;
    }
    if (packet->kind == PACKET_OPEN)
        answer(channel);
    else if (packet->kind == PACKET_END)
        network_fail(channel, packet->number);
    else
        post_end(channel->other, ECONNRESET);
    channel->unread_bytes -= packet->size;
    memory_free(packet);
}

struct channel *network_join(struct machine *near, struct machine *far)
{
    AS_WORLD;
    struct connection *connection = MEMORY_NEW(struct connection);
    struct channel *ends = connection->ends;
    ends[0] = (struct channel){.connection = connection, .other = &ends[1], .machine = near};
    ends[1] = (struct channel){.connection = connection, .other = &ends[0], .machine = far};
    ends[0].address = address_make(slice_text(near == far ? "127.0.0.1" : near->name), free_port());
    ends[1].closed = far == NULL;
    list_append(&network.connections, &connection->link);
    return &ends[0];
}

struct listener *listener_open(struct loop *loop, const struct listener_options *options,
                               struct error *error)
{
    struct address_text name = address_format(&options->address);
    if (options->loopback_only && !network_is_loopback(options->address.host)) {
        error_set(error, ERROR_USAGE, "refusing to listen on %s", name.text);
        return NULL;
    }
    if (find_listener(loop->process->machine, options->address.port)) {
        errno = EADDRINUSE;
        error_system(error, "cannot listen on %s", name.text);
        return NULL;
    }
    AS_WORLD;
    struct listener *listener = MEMORY_NEW(struct listener);
    *listener = (struct listener){.process = loop->process, .options = *options};
    if (options->address.port == 0)
        listener->options.address.port = free_port();
    list_append(&network.listeners, &listener->link);
    return listener;
}

int32_t listener_port(const struct listener *listener)
{
    return listener->options.address.port;
}

void listener_close(struct listener *listener)
{
    if (listener == NULL)
        return;
    EACH_END (end)
        if (end->listener == listener)
            network_close(end);
    list_remove(&listener->link);
    memory_free(listener);
}

size_t network_forget(struct process *process)
{
    size_t count = 0;
    LIST_EACH (listener, &network.listeners, struct listener, link) {
        if (listener->process == process) {
            listener_close(listener);
            count++;
        }
    }
    EACH_END (end) {
        if (end->process == process) {
            network_close(end);
            count++;
        }
    }
    return count;
}

void network_clear(void)
{
    LIST_EACH (connection, &network.connections, struct connection, link)
        free_connection(connection);
    network.ports_given = 0;
}

void network_retry(void)
{
    EACH_END (end) {
        struct packet *first = LIST_ITEM(end->travelling.first, struct packet, link);
        if (first && !event_scheduled(&end->arrival)) {
            first->due_us = world.now_us + dice_skewed(&world.dice, world.delays.network_us);
            expect_arrival(end);
        }
    }
}

void network_block(struct machine *from, struct machine *to, bool blocked)
{
    AS_WORLD;
    for (int32_t i = from->blocked.count - 1; i >= 0; i--)
        if (from->blocked.items[i] == to)
            ARRAY_REMOVE(from->blocked, i, 1);
    if (blocked)
        *ARRAY_PUSH(from->blocked) = to;
    network_retry();
}

void network_isolate(struct machine *machine, bool isolated)
{
    ARRAY_EACH (other, world.machines) {
        if (*other != machine) {
            network_block(machine, *other, isolated);
            network_block(*other, machine, isolated);
        }
    }
}

void network_reset(struct machine *one, struct machine *other)
{
    EACH_END (end) {
        if (!(end->machine == one && end->other->machine == other) &&
            !(end->machine == other && end->other->machine == one))
            continue;
        /* An end that is not open yet keeps the packet that opens it. */
        int64_t least = !end->process && !end->closed;
        int64_t kept = dice_between(&world.dice, least, (int64_t)end->travelling.count);
        drop_packets(end, &end->travelling, (size_t)kept);
        post_end(end, ECONNRESET);
    }
}
