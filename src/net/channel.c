#include "net/account.h"
#include "net/dial.h"
#include "net/inbox.h"
#include "net/outbox.h"
#include "net/socket.h"
#include "net/tunnel.h"

#include <netinet/tcp.h>
#include <unistd.h>
#include <uv.h>

/* librdkafka tries one read right after its TLS greeting. If it finds the answer there already, it
 * reports a certificate that it refuses as a lost connection, and without its advice. On loopback
 * that is common, since the greeting wakes the daemon in the client's place. So the daemon waits.
 */
#define NEAR_GREETING_WAIT_MS 10

struct channel {
    struct loop *loop;
    const struct channel_events *events; /* NULL before the start and after the end */
    void *owner;
    struct address peer;
    struct dial *dial;          /* until connected */
    struct transport transport; /* its descriptor is -1 until connected */
    const struct tls *tls;
    bool unheard; /* it was accepted, and its first byte will tell whether TLS is spoken */
    struct timer greeting_wait;
    enum { PEER_UNASKED, PEER_FAR, PEER_UNKNOWN, PEER_KNOWN } nearness;
    uid_t account;
    uv_poll_t poll;
    int watched; /* the events that `poll` waits for */
    struct inbox inbox;
    struct outbox outbox;
    struct task service;
    struct error *failure; /* told to the owner after the frames that came before it */
    bool paused;
    bool socket_full;
    bool owes_drained;
};

static void on_ready(uv_poll_t *poll, int status, int events);
static void service(void *owner);

static void watch(struct channel *channel)
{
    int wanted = 0;
    if (channel->events && !channel->failure && !timer_running(&channel->greeting_wait))
        wanted = (channel->paused ? 0 : UV_READABLE) | (channel->socket_full ? UV_WRITABLE : 0);
    if (channel->transport.fd < 0 || wanted == channel->watched)
        return;
    channel->watched = wanted;
    uv_poll_start(&channel->poll, wanted, on_ready); /* which stops it if nothing is wanted */
}

static void service_soon(struct channel *channel)
{
    task_defer(&channel->service, channel->loop, service, channel);
}

static void fail(struct channel *channel, const struct error *why)
{
    if (channel->failure == NULL)
        channel->failure = memory_copy(why, sizeof *why);
    watch(channel);
    service_soon(channel);
}

static void send_queued(struct channel *channel)
{
    struct tunnel *tunnel = channel->transport.tunnel;
    if (channel->transport.fd < 0 || channel->failure ||
        (outbox_backlog_bytes(&channel->outbox) == 0 && !tunnel_has_output(tunnel)))
        return;
    struct error why;
    if (!outbox_write(&channel->outbox, &channel->transport, &why) ||
        (tunnel && !tunnel_flush(tunnel, &why))) {
        fail(channel, &why);
        return;
    }
    /* Until the handshake is over, what is queued waits for the other side and not for room. */
    bool drained = outbox_backlog_bytes(&channel->outbox) == 0 && !tunnel_has_output(tunnel);
    channel->socket_full =
        tunnel_has_output(tunnel) || (!drained && (!tunnel || tunnel_is_open(tunnel)));
    channel->owes_drained = drained;
    watch(channel);
}

static void end_greeting_wait(void *owner)
{
    watch(owner);
}

static bool hear_first_byte(struct channel *channel, struct error *error)
{
    struct transport *transport = &channel->transport;
    uint8_t start[TUNNEL_START_BYTES] = {0};
    ssize_t count =
        transport_read_result(recv(transport->fd, start, sizeof start, MSG_PEEK), error);
    channel->unheard = count == 0;
    if (start[0] != TUNNEL_FIRST_BYTE)
        return count >= 0;
    if (channel->tls == NULL) {
        send(transport->fd, CHANNEL_TLS_REFUSAL.data, CHANNEL_TLS_REFUSAL.size, MSG_NOSIGNAL);
        return error_set(error, ERROR_FAILED,
                         "it speaks TLS, and this daemon has no certificate or cluster key");
    }
    transport->tunnel = tunnel_open(channel->tls, transport->fd, "");
    if (slice_equal(SLICE_OF(start), TUNNEL_OLDER_START) && account_is_near(transport->fd)) {
        timer_start(&channel->greeting_wait, channel->loop, NEAR_GREETING_WAIT_MS,
                    end_greeting_wait, channel);
        watch(channel);
    }
    return true;
}

static bool receive(struct channel *channel, struct error *error)
{
    if (channel->unheard && !hear_first_byte(channel, error))
        return false;
    if (channel->unheard || timer_running(&channel->greeting_wait))
        return true;
    struct tunnel *tunnel = channel->transport.tunnel;
    do {
        if (!inbox_read(&channel->inbox, &channel->transport, channel->events, channel->owner,
                        error))
            return false;
    } while (tunnel_has_input(tunnel));
    /* Reading moves the handshake along, which can give it more to say or let it send. */
    if (tunnel && (tunnel_has_output(tunnel) || outbox_backlog_bytes(&channel->outbox) > 0))
        service_soon(channel);
    return true;
}

/* Any event may close the channel; its memory lasts until the loop's turn ends. */
static void deliver(struct channel *channel)
{
    while (channel->events && !channel->paused && channel->inbox.frames.count > 0)
        channel->events->frame(channel->owner,
                               LIST_SHIFT(&channel->inbox.frames, struct frame, link));
}

static void service(void *owner)
{
    struct channel *channel = owner;
    deliver(channel);
    if (channel->events && !channel->socket_full)
        send_queued(channel);
    if (channel->events && channel->owes_drained) {
        channel->owes_drained = false;
        if (channel->events->drained && outbox_backlog_bytes(&channel->outbox) == 0)
            channel->events->drained(channel->owner);
    }
    const struct channel_events *events = channel->events;
    if (events && channel->failure) {
        struct error why = *channel->failure;
        channel->events = NULL;
        events->closed(channel->owner, &why);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct channel *channel = poll->data;
    if (status < 0) { /* libuv has stopped the handle; reading and writing find the cause */
        channel->watched = 0;
        events = UV_READABLE | UV_WRITABLE;
    }
    if (events & UV_WRITABLE) {
        channel->socket_full = false;
        service_soon(channel);
    }
    struct error why;
    if ((events & UV_READABLE) && !receive(channel, &why))
        fail(channel, &why);
    if (status < 0)
        watch(channel);
    deliver(channel);
}

static void attach(struct channel *channel, int fd)
{
    channel->transport.fd = fd;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    uv_poll_init(loop_uv(channel->loop), &channel->poll, fd);
    channel->poll.data = channel;
}

static struct channel *create(struct loop *loop, const struct address *peer)
{
    struct channel *channel = MEMORY_NEW(struct channel);
    channel->loop = loop;
    channel->peer = *peer;
    channel->transport.fd = -1;
    return channel;
}

struct channel *channel_adopt(struct loop *loop, int fd, const struct address *peer)
{
    struct channel *channel = create(loop, peer);
    attach(channel, fd);
    channel->unheard = true;
    return channel;
}

static void on_dialled(void *owner, int fd, const struct error *why)
{
    struct channel *channel = owner;
    channel->dial = NULL;
    if (fd < 0) {
        fail(channel, why);
        return;
    }
    attach(channel, fd);
    if (channel->tls)
        channel->transport.tunnel = tunnel_open(channel->tls, fd, channel->peer.host);
    watch(channel);
    service_soon(channel);
}

struct channel *channel_connect(struct loop *loop, const struct address *address,
                                const struct channel_events *events, void *owner)
{
    struct channel *channel = create(loop, address);
    channel->dial = dial_start(loop, address, on_dialled, channel);
    channel_start(channel, events, owner);
    return channel;
}

bool channel_pair(struct loop *loop, struct channel *ends[2], struct error *error)
{
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds) != 0)
        return error_system(error, "cannot make a socket pair");
    for (int i = 0; i < 2; i++)
        ends[i] = channel_adopt(loop, fds[i], &(struct address){.host = "localhost"});
    return true;
}

void channel_start(struct channel *channel, const struct channel_events *events, void *owner)
{
    channel->events = events;
    channel->owner = owner;
    watch(channel);
    if (outbox_backlog_bytes(&channel->outbox) > 0)
        service_soon(channel);
}

static void free_channel(uv_handle_t *handle)
{
    memory_free(handle->data);
}

void channel_close(struct channel *channel)
{
    if (channel == NULL)
        return;
    channel->events = NULL;
    task_cancel(&channel->service);
    timer_stop(&channel->greeting_wait);
    inbox_free(&channel->inbox);
    outbox_free(&channel->outbox);
    memory_free(channel->failure);
    if (channel->dial)
        dial_cancel(channel->dial);
    if (channel->transport.fd < 0) {
        memory_free(channel);
        return;
    }
    tunnel_close(channel->transport.tunnel);
    uv_close((uv_handle_t *)&channel->poll, free_channel);
    close(channel->transport.fd);
}

struct wire_output *channel_output(struct channel *channel)
{
    service_soon(channel);
    return &channel->outbox.queue;
}

void channel_flush(struct channel *channel)
{
    send_queued(channel);
    service_soon(channel);
}

size_t channel_backlog_bytes(const struct channel *channel)
{
    return outbox_backlog_bytes(&channel->outbox);
}

size_t channel_backlog_memory_bytes(const struct channel *channel)
{
    const struct wire_output *queue = &channel->outbox.queue;
    return queue->bytes.capacity +
           MIN(queue->spliced_bytes, (size_t)queue->splices.count * WIRE_COPIED_MAX_BYTES);
}

bool channel_in_frame(const struct channel *channel)
{
    return channel->inbox.partial != NULL || channel->inbox.filled > 0;
}

size_t channel_partial_bytes(const struct channel *channel)
{
    return channel->inbox.filled;
}

void channel_pause(struct channel *channel, bool paused)
{
    if (channel->paused == paused)
        return;
    channel->paused = paused;
    watch(channel);
    if (!paused)
        service_soon(channel);
}

const struct address *channel_peer(const struct channel *channel)
{
    return &channel->peer;
}

void channel_secure(struct channel *channel, const struct tls *tls)
{
    channel->tls = tls;
}

struct channel_proof channel_prove(struct channel *channel)
{
    const struct transport *transport = &channel->transport;
    if (channel->nearness == PEER_UNASKED)
        channel->nearness = !account_is_near(transport->fd)                     ? PEER_FAR
                            : account_of_peer(transport->fd, &channel->account) ? PEER_KNOWN
                                                                                : PEER_UNKNOWN;
    struct channel_proof proof = {
        .loopback = channel->nearness != PEER_FAR,
        .encrypted = transport->tunnel != NULL,
        .member = transport->tunnel && tunnel_is_member(transport->tunnel),
        .trusted = channel->nearness == PEER_KNOWN &&
                   (channel->account == 0 || channel->account == geteuid()),
        .has_account = channel->nearness == PEER_KNOWN,
        .account = channel->account,
    };
    if (transport->tunnel)
        tunnel_certified_name(transport->tunnel, proof.certified, sizeof proof.certified);
    return proof;
}
