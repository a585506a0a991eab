/* A client's connection: it decodes requests, gives each its turn, and sends the responses. */
#pragma once

#include "broker/principal.h"

struct peer {
    struct list_link link;
    struct broker *broker;
    struct channel *channel; /* NULL once closed; the rest lasts until its requests have ended */
    struct address address;
    struct principal principal;
    struct login *login;
    char *account_name; /* of another Unix account, or NULL */
    struct list_link account_link;
    bool near;            /* of the broker's own account, so it may wait before it says anything */
    struct list requests; /* oldest first */
    struct request *next; /* the first whose turn has not come, or NULL */
    struct request *turn; /* the one that holds the others up, or NULL */
    size_t held_bytes;    /* in frames */
    size_t arena_bytes;   /* in the rest of its requests */
    struct quota_share share;
    int64_t active_ms; /* when a tick last found that it had been used */
    int64_t heard_us;  /* shared by the requests that come before the next pump; or 0 */
    bool used;
    bool drained; /* since the last tick */
    bool evicted; /* so its requests are dropped */
    bool held_back;
    struct task pump;

    /* The handlers'. */
    struct fetch_session *fetch_session;
    bool pipelines_heartbeats;
    ARRAY(struct refused_batch {
        int64_t producer_id;
        uint32_t topic_hash;
        int32_t partition;
        int32_t sequence;
        int16_t producer_epoch;
    }) refused_batches;
};

/* A listener's callback. */
void peer_accept(void *broker, struct channel *channel);

/* For accounts.c: begins to read. */
void peer_start(struct peer *peer);

/* For quota.c. */
void peer_pump_soon(struct peer *peer);
void peer_evict(struct peer *peer, const char *why);

/* Deadlines and idleness. */
void peers_tick(struct broker *broker, int64_t now_ms);

/* Users have changed. Ends the connections of those that are gone. */
void peers_review(struct broker *broker);

/* The broker has begun to serve. */
void peers_resume(struct broker *broker);

/* Each leaves `broker->connections` when its requests have ended. */
void peers_close_all(struct broker *broker);
