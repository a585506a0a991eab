/* What network.c, which plays the kernels, shares with channel.c, which runs in the processes. */
#pragma once

#include "fault/world/inside.h"
#include "net/channel.h"

/* One end of a connection. It belongs to the world, and outlives its process. */
struct channel {
    struct connection *connection;
    struct channel *other;
    struct machine *machine; /* NULL if there is no such host */
    struct process *process; /* NULL until it is accepted, and once it is closed */
    struct address address;
    bool closed;

    struct list travelling; /* packets on their way here */
    struct event arrival;   /* of the first */
    struct list arrived;    /* packets with frames that the process has not taken */
    size_t unread_bytes;    /* in both */
    bool failed;            /* nothing more arrives or leaves */
    struct error failure;

    struct listener *listener; /* until it is accepted */
    const struct channel_events *events;
    void *owner;
    struct wire_output output; /* in the process's memory */
    struct task service;
    bool paused;
    bool owes_drained;
};

struct packet {
    struct list_link link;
    enum { PACKET_OPEN, PACKET_FRAME, PACKET_END } kind;
    int64_t due_us;
    int number; /* the errno of an end, or 0 for an orderly one */
    size_t size;
    uint8_t bytes[];
};

struct listener {
    struct list_link link;
    struct process *process;
    struct listener_options options;
};

bool network_is_loopback(const char *host);

/* Both ends are open, with no process yet. Returns the one on `near`. */
struct channel *network_join(struct machine *near, struct machine *far);

/* Starts a connection to whoever listens at `channel->other->address`. */
void network_dial(struct channel *channel);

void network_send(struct channel *from, struct slice frame);
void network_close(struct channel *channel);

/* Ends a channel for the reason in errno, or 0 for the peer's orderly close. */
void network_fail(struct channel *channel, int number);

/* Has the channel's process look at it. */
void channel_wake(struct channel *channel);
