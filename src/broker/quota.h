/* Connections and the memory for them, shared so that no client can take them all.
 *
 * Requests that are not small wait for memory, in turn. If they wait for a connection that holds
 * some and gets nowhere, that is closed. So is the greediest, if all together go over the limit. */
#pragma once

#include "base/hush.h"
#include "base/list.h"
#include "base/table.h"

struct broker;
struct peer;

/* The broker's. Zeroed is empty. */
struct quota {
    size_t frame_bytes; /* of requests, received or coming */
    size_t large_bytes; /* of those, the large ones that are coming */
    size_t total_bytes;
    struct list waiting;      /* for memory, in turn */
    struct list waiting_long; /* for so much that the others go first */
    struct list strangers;    /* oldest first */
    struct table hosts;
    struct hush hush;
};

/* A connection's. */
struct quota_share {
    size_t coming_bytes; /* set aside for the frame that is being received */
    size_t wanted_bytes; /* while it waits for that */
    bool granted;        /* after waiting, and the channel has yet to ask again */
    size_t frame_bytes;  /* its part of the sums */
    size_t large_bytes;
    size_t total_bytes;
    int64_t stale_since_ms; /* since when others have waited and it has freed no frame; or 0 */
    int turns_to_yield;     /* to an evicted connection, whose memory is not free yet */
    struct list_link waiting_link;
    struct list_link stranger_link;
    struct list_link host_link; /* among its address's strangers */
    struct quota_host *host;    /* NULL if it is of the broker's own account */
};

/* Takes in a new connection, perhaps in place of one that has not logged in. */
bool quota_admit(struct peer *peer);

/* The connection has become somebody's. False if it must leave its place to the daemons. */
bool quota_welcome(struct peer *peer);

/* Its channel has been closed. */
void quota_leave(struct peer *peer);

/* The channel's question. */
bool quota_has_room(void *peer, size_t size);

/* Brings the sums up to date with what the connection holds. It may close this one, or others. */
void quota_count(struct peer *peer);

/* Whether memory is short, so that clients should make do with less at a time. */
bool quota_is_tight(const struct broker *broker);

void quota_tick(struct broker *broker, int64_t now_ms);
