/* What a client knows of the cluster's topics and their leaders.
 *
 * Any broker can tell. One that is slow to answer does not hold the client up:
 * the next is asked too, and leader epochs show whose news is older. */
#pragma once

#include "base/table.h"
#include "client/call.h"
#include "client/span.h"

struct client;

struct catalog_partition {
    int32_t leader_id; /* -1 without a leader */
    int32_t leader_epoch;
    ARRAY(int32_t) replicas;
    ARRAY(int32_t) in_sync;
};

/* Lasts until catalog_forget(). Its partitions grow in number, and move when they do. */
struct catalog_topic {
    char *name;
    struct uuid id;
    bool internal;
    int16_t error_code;       /* in the latest answer */
    int64_t missing_since_ms; /* 0 unless brokers deny that it exists */
    bool replaced;            /* another topic has taken its name */
    ARRAY(struct catalog_partition) partitions;
};

enum catalog_scope {
    CATALOG_NAMED,  /* the topics given to catalog_add() */
    CATALOG_CREATE, /* the same, and the broker may create them */
    CATALOG_ALL,
};

struct catalog {
    struct table topics;
    enum catalog_scope scope;
    ARRAY(struct catalog_question {
        struct call *call;
        struct client_node *node;
    }) questions;
    int32_t next_node;
    int64_t ask_at_ms; /* no sooner than this */
    int failures;      /* in a row */
    int refusals;      /* those of them that waiting will not cure */
    struct error trouble;

    struct client_node *informant; /* who gave the latest answer */
    int64_t answer_count;
    int64_t answered_ms;
    int32_t controller_id;
    char cluster_id[64];
    int64_t partition_total; /* in all the topics */
};

void catalog_free(struct catalog *catalog);

/* Starts afresh. Nothing may still point to a topic. */
void catalog_forget(struct client *client);

/* NULL if it was never added or listed. */
struct catalog_topic *catalog_get(const struct client *client, struct slice name);

/* The id that the topic had when it was first seen, or none. */
struct uuid catalog_id_of(const struct client *client, const char *name);

/* It must be there. It may move whenever the client waits. */
const struct catalog_partition *catalog_partition_of(const struct client *client,
                                                     const struct span *span);

/* Has later questions cover this topic too. */
struct catalog_topic *catalog_add(struct client *client, struct slice name);

/* Asks now, and waits for an answer. Each topic's own error is left in the topic. */
bool catalog_load(struct client *client, enum catalog_scope scope, struct error *error);

/* Adds a topic and loads it if need be. That it does not exist is an error. */
struct catalog_topic *catalog_find(struct client *client, const char *name, bool create,
                                   struct error *error);

/* Asks in the background, unless it has just done so. Call it for as long as news is wanted. */
void catalog_refresh(struct client *client);

/* The same, if the latest answer is older than that. */
void catalog_keep_fresh(struct client *client, int64_t max_age_ms);

/* Takes in the answers that have come; client_wait() calls it. */
void catalog_collect(struct client *client);
