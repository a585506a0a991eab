#include "broker/quota.h"

#include "base/clock.h"
#include "broker/fetch_session.h"
#include "broker/peer.h"

#define STRANGERS_MAX 4096

/* One in so many connections is kept for the cluster's daemons. */
#define DAEMONS_FRACTION 16

/* Larger frames share half of the memory for frames, so that they cannot hold up the usual ones. */
#define USUAL_MAX_BYTES (4 * MIB)

/* While others wait, a connection may sit on frames for this long. */
#define STALE_MS (3 * SECOND_MS)

/* How many tasks in a row it can take to end a connection's requests and free it. */
#define TURNS_TO_LEAVE 3

struct quota_host {
    size_t count;
    struct list strangers;
    char name[];
};

static void tell_of_crowd(struct broker *broker, const struct peer *peer, const char *why)
{
    hush_notice(&broker->quota.hush,
                "closing new connections from %s, since %s; raise the limit on open files",
                peer->address.host, why);
}

static size_t count_connections(const struct broker *broker)
{
    return broker->peers.count + broker->copiers.count + broker->couriers.count;
}

static bool displace(struct peer *stranger)
{
    if (stranger)
        peer_evict(stranger, "it had not logged in, and its place was needed");
    return stranger != NULL;
}

/* Descriptors that clients took would be missing when the store next opens a file. */
bool quota_admit(struct peer *peer)
{
    struct broker *broker = peer->broker;
    struct quota *quota = &broker->quota;
    size_t most = (size_t)broker->options.connections_max;
    struct slice name = slice_text(peer->address.host);
    const struct quota_host *known = peer->near ? NULL : table_get(&quota->hosts, name);
    if (known && known->count >= most / 2) {
        if (!displace(LIST_ITEM(known->strangers.first, struct peer, share.host_link))) {
            tell_of_crowd(broker, peer, "it has half of all");
            return false;
        }
    } else if ((count_connections(broker) >= most || quota->strangers.count >= STRANGERS_MAX) &&
               !displace(LIST_ITEM(quota->strangers.first, struct peer, share.stranger_link))) {
        tell_of_crowd(broker, peer, "all are taken");
        return false;
    }
    if (peer->near)
        return true;
    struct quota_host *host = table_get(&quota->hosts, name);
    if (host == NULL) {
        host = memory_zeroed(1, sizeof *host + name.size + 1);
        table_put(&quota->hosts, slice_make(memcpy(host->name, name.data, name.size), name.size),
                  host);
    }
    host->count++;
    peer->share.host = host;
    list_append(&host->strangers, &peer->share.host_link);
    list_append(&quota->strangers, &peer->share.stranger_link);
    return true;
}

bool quota_welcome(struct peer *peer)
{
    list_remove(&peer->share.stranger_link);
    list_remove(&peer->share.host_link);
    struct broker *broker = peer->broker;
    size_t most = (size_t)broker->options.connections_max;
    return peer->principal.daemon || count_connections(broker) - broker->quota.strangers.count <=
                                         most - most / DAEMONS_FRACTION;
}

void quota_leave(struct peer *peer)
{
    struct quota_share *share = &peer->share;
    struct table *hosts = &peer->broker->quota.hosts;
    list_remove(&share->waiting_link);
    list_remove(&share->stranger_link);
    list_remove(&share->host_link);
    if (share->host && --share->host->count == 0)
        memory_free(table_remove(hosts, slice_text(share->host->name)));
    share->host = NULL;
    if (hosts->count == 0)
        table_free(hosts);
}

/* The largest request must always fit. */
static size_t limit_of(const struct broker *broker)
{
    return (size_t)MAX(broker->config.connections_max_bytes,
                       4 * broker->config.socket_request_max_bytes);
}

bool quota_is_tight(const struct broker *broker)
{
    return broker->quota.total_bytes > limit_of(broker) / 2;
}

static bool fits(const struct broker *broker, size_t size)
{
    const struct quota *quota = &broker->quota;
    size_t limit = limit_of(broker);
    /* A large one may come on top of the usual ones, or their steady flow would keep it out. */
    return size <= USUAL_MAX_BYTES
               ? quota->frame_bytes + size <= limit / 2
               : quota->large_bytes + size <= limit / 4 && quota->frame_bytes <= limit / 2;
}

static void add_up(struct peer *peer)
{
    struct quota *quota = &peer->broker->quota;
    struct quota_share *share = &peer->share;
    size_t frame_bytes = share->coming_bytes + peer->held_bytes;
    size_t large_bytes = share->coming_bytes > USUAL_MAX_BYTES ? share->coming_bytes : 0;
    size_t total_bytes = frame_bytes + peer->arena_bytes +
                         (peer->fetch_session ? fetch_session_bytes(peer->fetch_session) : 0) +
                         (peer->channel ? channel_backlog_memory_bytes(peer->channel) : 0);
    if (share->frame_bytes == 0 ? frame_bytes > 0 : frame_bytes < share->frame_bytes)
        share->stale_since_ms = 0;
    quota->frame_bytes += frame_bytes - share->frame_bytes;
    quota->large_bytes += large_bytes - share->large_bytes;
    quota->total_bytes += total_bytes - share->total_bytes;
    share->frame_bytes = frame_bytes;
    share->large_bytes = large_bytes;
    share->total_bytes = total_bytes;
}

static void grant(struct peer *peer, size_t size)
{
    peer->share.coming_bytes += size;
    add_up(peer);
}

bool quota_has_room(void *owner, size_t size)
{
    struct peer *peer = owner;
    struct quota *quota = &peer->broker->quota;
    struct quota_share *share = &peer->share;
    struct list *queue = size <= USUAL_MAX_BYTES ? &quota->waiting : &quota->waiting_long;
    if (share->granted) {
        share->granted = false;
        return true;
    }
    if (queue->count == 0 && !share->waiting_link.list && fits(peer->broker, size)) {
        grant(peer, size);
        return true;
    }
    share->wanted_bytes = size;
    if (!share->waiting_link.list)
        list_append(queue, &share->waiting_link);
    peer_pump_soon(peer);
    return false;
}

static void serve_queue(struct broker *broker, struct list *queue)
{
    LIST_EACH (peer, queue, struct peer, share.waiting_link) {
        if (!fits(broker, peer->share.wanted_bytes))
            return;
        list_remove(&peer->share.waiting_link);
        peer->share.granted = true;
        grant(peer, peer->share.wanted_bytes);
        peer_pump_soon(peer);
    }
}

static bool is_follower(const struct peer *peer)
{
    return peer->principal.daemon && peer->fetch_session && peer->fetch_session->of_follower;
}

/* What closed connections hold is about to be freed. */
static void evict_greediest(struct broker *broker)
{
    struct peer *greediest = NULL;
    size_t total_bytes = 0;
    LIST_EACH (peer, &broker->peers, struct peer, link) {
        if (peer->evicted || is_follower(peer))
            continue;
        total_bytes += peer->share.total_bytes;
        if (greediest == NULL || peer->share.total_bytes > greediest->share.total_bytes)
            greediest = peer;
    }
    if (greediest == NULL || total_bytes <= limit_of(broker))
        return;
    peer_evict(greediest, "connections hold more than connections.max.bytes, and it the most");
    LIST_EACH (peer, &broker->peers, struct peer, link)
        peer->share.turns_to_yield = peer->evicted ? 0 : TURNS_TO_LEAVE;
}

void quota_count(struct peer *peer)
{
    struct broker *broker = peer->broker;
    struct quota_share *share = &peer->share;
    if (peer->channel == NULL || !channel_in_frame(peer->channel)) {
        share->coming_bytes = 0;
        share->granted = false;
        list_remove(&share->waiting_link);
    }
    size_t before = share->total_bytes;
    add_up(peer);
    if (broker->quota.total_bytes > limit_of(broker) && share->total_bytes > before)
        evict_greediest(broker);
    serve_queue(broker, &broker->quota.waiting);
    serve_queue(broker, &broker->quota.waiting_long);
}

void quota_tick(struct broker *broker, int64_t now_ms)
{
    const struct quota *quota = &broker->quota;
    LIST_EACH (peer, &broker->peers, struct peer, link) {
        struct quota_share *share = &peer->share;
        bool in_the_way = share->frame_bytes > CHANNEL_SMALL_BYTES &&
                          quota->waiting.count + quota->waiting_long.count > 0;
        if (!in_the_way || share->stale_since_ms == 0)
            share->stale_since_ms = in_the_way ? now_ms : 0;
        /* A large frame takes its time, as long as it keeps up a usual one's pace. */
        else if (peer->channel && !is_follower(peer) &&
                 now_ms - share->stale_since_ms >
                     STALE_MS *
                         (1 + (int64_t)channel_partial_bytes(peer->channel) / USUAL_MAX_BYTES))
            peer_evict(peer, "its request is stuck, and others wait for the memory");
    }
}
