/* A running coordinator: the state machine of coord.h, its store, and the brokers'
 * connections. Nothing is answered or pushed before it is stored. */
#pragma once

#include "base/metrics.h"
#include "cluster/config.h"
#include "cluster/state_store.h"
#include "net/security.h"

struct service;

struct service_options {
    struct state_store *store; /* taken over, also on failure */
    const struct settings *settings;
    bool recover;
    struct security security;

    /* The store has failed for good, and the owner should stop the service. */
    void (*failed)(void *owner, const struct error *error);
    void *owner;
};

/* A store of its own is read at once. With a shared one it stands by until it holds the lease. */
struct service *service_start(struct loop *loop, const struct service_options *options,
                              struct error *error);

/* Takes over a broker's connection; it has the form of a listener's callback. */
void service_accept(void *service, struct channel *channel);

/* Adds its own metrics to the page. */
void service_report(const struct service *service, struct metrics *page);

/* The cluster's state while it is the one that decides, or else NULL. */
const struct cluster *service_cluster(const struct service *service);

/* Finishes the write under way, frees the service and calls `done`. */
void service_stop(struct service *service, loop_callback *done, void *owner);

/* The store in a coordinator's directory, which it creates and locks. */
struct state_store *service_open_directory(const char *directory, struct error *error);

/* Copies a directory's store into a shared one that is empty, and marks the directory so
 * that it is not opened again. It blocks. */
bool service_import_directory(const char *directory, struct state_store *target,
                              struct error *error);
