/* The coordinator's decisions: who is alive, who holds and leads what, and which
 * topics exist. It does no I/O. Each event changes the state in place, and
 * coord_take_change() then tells what must be stored and pushed before the
 * event's answer may leave. service.h is the part that does so. */
#pragma once

#include "cluster/census.h"
#include "wire/kafka.h"

enum coord_mode {
    COORD_WAITING, /* for the brokers to show that none of them knows a newer state */
    COORD_ACTIVE,
    COORD_BEHIND,     /* one does, so nothing may change */
    COORD_RECOVERING, /* gathers the brokers' states */
};

struct coord {
    struct cluster cluster;
    enum coord_mode mode;

    /* What an operator should know, as C strings end to end, for the caller to log and empty. */
    struct buffer news;

    /* Partitions that have been given another leader, for the caller to count and zero. */
    struct elections {
        int64_t all;
        int64_t unclean;
    } elections;

    /* The rest is private to src/coord. */
    const struct settings *settings;
    struct uuid run_id;
    int64_t now_ms;
    int64_t waiting_until_ms;
    int64_t next_balance_ms;
    bool has_witness;
    ARRAY(struct presence {
        int32_t id;
        bool connected;
        int64_t deadline_ms;
        struct cluster *state; /* while recovering */
    }) presences;
    struct health {
        int64_t look_at_ms;
        int64_t version; /* at the last look */
        struct census seen;
        struct census told;
        bool uneasy;         /* trouble has been logged, and its end has not */
        ARRAY(int32_t) lost; /* brokers that were logged as that */
    } health;
    struct table reaches; /* how far the replicas of leaderless partitions go */
    struct arena arena;
    struct cluster_change change;
    bool changed;
};

/* The caller then loads `coord->cluster`. `settings` become the cluster's, and must last. */
void coord_init(struct coord *coord, const struct settings *settings, bool recover);
void coord_start(struct coord *coord, int64_t now_ms);
void coord_free(struct coord *coord);

/* What the last event changed, or NULL. It lasts until the next event. */
const struct cluster_change *coord_take_change(struct coord *coord);

/* Sets the time for the events that follow. Call it before each. */
void coord_advance(struct coord *coord, int64_t now_ms);

/* Acts on timeouts. It must come several times a second. */
#define COORD_TICK_MS 100
void coord_tick(struct coord *coord);

/* On success the caller adds the state to the response, after taking the change. */
void coord_register(struct coord *coord, const struct register_request *request,
                    struct register_response *response, struct arena *arena);

/* The broker's connection has ended. */
void coord_disconnected(struct coord *coord, int32_t broker);

/* A request from a registered broker. */
struct coord_call {
    int32_t broker;
    int16_t version;
    const void *request;
    void *response; /* with its defaults */
    struct arena *arena;
};

struct coord_route {
    const struct wire_api *api;
    void (*handle)(struct coord *coord, const struct coord_call *call);
};

/* NULL if the coordinator does not take that request. */
const struct coord_route *coord_route(int16_t key);
