/* Connections that carry frames, each a 32-bit length and that many bytes.
 *
 * Events come from the loop, never from inside a call made here. Programs must
 * ignore SIGPIPE if they send files. */
#pragma once

#include "base/loop.h"
#include "net/address.h"
#include "wire/wire.h"

#include <sys/types.h>

/* One received message, for memory_free(). */
struct frame {
    struct list_link link; /* the receiver's to use */
    size_t size;
    uint8_t bytes[];
};

static inline struct slice frame_slice(const struct frame *frame)
{
    return slice_make(frame->bytes, frame->size);
}

struct channel;

/* Frames up to this size are read many at a time, and never wait for room. */
#define CHANNEL_SMALL_BYTES (64 * KIB)

/* A TLS alert, for one who speaks TLS where none is served, or does not where it is required.
 * Either kind of client takes it as final, where it would try again after a silent close. */
#define CHANNEL_TLS_REFUSAL slice_make("\x15\x03\x03\x00\x02\x02\x28", 7)

struct channel_events {
    /* The owner takes the frame. */
    void (*frame)(void *owner, struct frame *frame);

    /* The last event; the owner still calls channel_close(). The kind is
     * ERROR_RETRY if the peer went away, and ERROR_FAILED if it broke the rules. */
    void (*closed)(void *owner, const struct error *why);

    /* Optional: all that was queued has been handed to the kernel. */
    void (*drained)(void *owner);

    /* A longer frame closes the channel. */
    size_t frame_max_bytes;

    /* Optional: asked for the limit instead, when a frame of that size is over the one above. */
    size_t (*raise_limit)(void *owner, size_t size);

    /* Optional: whether a frame that is not small may have its memory. If not, the owner should
     * pause the channel, which meanwhile takes only what has come, and asks again at each read. */
    bool (*has_room)(void *owner, size_t size);

    /* For another protocol: whatever a read brings is given as a frame. */
    bool unframed;
};

/* Looks the host up and tries its addresses in turn. Frames can be queued at once. */
struct channel *channel_connect(struct loop *loop, const struct address *address,
                                const struct channel_events *events, void *owner);

/* Two channels joined to each other, for channel_start(). */
bool channel_pair(struct loop *loop, struct channel *ends[2], struct error *error);

/* Starts the events of a channel from a listener or a pair. */
void channel_start(struct channel *channel, const struct channel_events *events, void *owner);

/* Frees it, with whatever is unsent. No event follows. NULL is allowed. */
void channel_close(struct channel *channel);

/* Where to write the next frames, with message.h. They leave together at the
 * end of this turn of the loop. */
struct wire_output *channel_output(struct channel *channel);

/* Sends now, as far as the kernel takes it. */
void channel_flush(struct channel *channel);

/* Queued, and not yet taken by the kernel. */
size_t channel_backlog_bytes(const struct channel *channel);

/* At most this much of that lies in memory, and not in files. */
size_t channel_backlog_memory_bytes(const struct channel *channel);

/* Whether part of a frame has come and the rest has not. */
bool channel_in_frame(const struct channel *channel);

/* How much of that frame has come. */
size_t channel_partial_bytes(const struct channel *channel);

/* While paused, no frame is delivered and the peer is held back. */
void channel_pause(struct channel *channel, bool paused);

const struct address *channel_peer(const struct channel *channel);

struct tls;

/* Call it before the loop runs again. A channel that connects then speaks TLS, and
 * one from a listener does if its peer begins so. NULL is allowed. */
void channel_secure(struct channel *channel, const struct tls *tls);

/* What the connection itself proves of the other side. */
struct channel_proof {
    bool loopback;
    bool encrypted;
    bool member;      /* it has the cluster's key */
    bool trusted;     /* on loopback, it runs as this process's own user, or root */
    bool has_account; /* on loopback, the kernel has told whom it runs as */
    uid_t account;
    char certified[256]; /* the name in its certificate */
};

/* What TLS proves is there once a frame has begun. The account is looked up at the
 * first call, which should come early: a peer that has left cannot be asked after. */
struct channel_proof channel_prove(struct channel *channel);

struct listener;

struct listener_options {
    struct address address; /* port 0 takes any free one */
    const char
        *loopback_only; /* unless NULL, any other address is an ERROR_USAGE with this advice */
    void (*accepted)(void *owner, struct channel *channel);
    void *owner;
};

struct listener *listener_open(struct loop *loop, const struct listener_options *options,
                               struct error *error);
int32_t listener_port(const struct listener *listener);
void listener_close(struct listener *listener);
