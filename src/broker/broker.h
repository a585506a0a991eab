/* A running broker: its data directory, its clients, and its link to the coordinator. */
#pragma once

#include "base/loop.h"
#include "base/metrics.h"
#include "cluster/config.h"
#include "net/security.h"

struct broker;

/* All that it points to must last as long as the broker. */
struct broker_options {
    const char *directory;
    int32_t id;       /* -1 keeps the directory's, or takes the next free one */
    const char *rack; /* or NULL */
    struct address listen;
    struct address advertise; /* an empty host, or port 0, is that of `listen` */
    struct security security;
    struct address_list coordinators; /* with none, it runs its own */
    bool recover;                     /* for its own coordinator */
    const struct settings *settings;
    bool times_requests; /* for its metrics; that takes a look at the clock for each */
    int open_files_max;  /* of segments */
    int connections_max; /* from clients, and to and from other brokers */

    /* It has joined the cluster, and serves at that address. */
    void (*ready)(void *owner, const struct address *address);

    /* It cannot go on. The owner should call broker_stop(), from a task of its own. */
    void (*failed)(void *owner, const struct error *error);

    void *owner;
};

/* A start that goes wrong calls `failed` before it returns. */
struct broker *broker_start(struct loop *loop, const struct broker_options *options);

/* Adds its metrics to the page, and calls `done`: at once, or within some seconds, when other
 * brokers have answered. Not after broker_stop(), which waits for that. */
void broker_report(struct broker *broker, struct metrics *page, loop_callback *done, void *owner);

/* Hands its partitions over, answers what it has taken on, saves all, frees the
 * broker and calls `done`. */
void broker_stop(struct broker *broker, loop_callback *done, void *owner);
