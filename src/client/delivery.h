/* The producer's lower half: takes closed batches and gets each one stored once, in order. */
#pragma once

#include "client/packer.h"
#include "client/route.h"
#include "client/span.h"

/* A broker recognises a producer's last five batches when they come again. */
#define DELIVERY_IN_FLIGHT_MAX 5

/* One partition's batches, from when they are closed until they are acknowledged.
 * Set the route's key and zero the rest. */
struct delivery_queue {
    struct route route;
    struct list batches;
    struct list_link link; /* in `busy` while it has any */
    int32_t next_sequence;
    int16_t epoch_steps;  /* how often its numbering has started afresh */
    bool recovering;      /* from a failure, until the first batch is through */
    int64_t confirmed_ms; /* when the broker last showed that it knows our numbering */
    int64_t id_number;    /* the delivery's, when it was last used */
    int64_t transaction;  /* the number of the last one that it joined */
};

/* What ties a delivery to transaction.c. */
struct delivery_transaction {
    const char *id;
    int64_t number; /* of the open one, from 1 */
    void *owner;

    /* Adds the `joining` partitions to the transaction, before anything is sent to them. */
    bool (*join)(void *owner, struct error *error);
    ARRAY(struct route_key) joining;

    /* May put a broker's refusal in other words. */
    void (*explain)(void *owner, int code, struct error *error);

    bool retried;        /* a request under this epoch may still be on its way */
    struct span witness; /* where the batch acknowledged last begins, if its topic is set */
};

/* Set the first three members and zero the rest. */
struct delivery {
    struct client *client;
    enum kafka_acks acks;
    enum codec_kind codec;

    struct delivery_transaction *transaction; /* or NULL */
    int64_t producer_id;
    int16_t producer_epoch;
    int64_t id_number; /* how often those two have changed */
    struct table routes;
    struct list busy;
    struct list requests;
    struct packer packer;
    struct stopwatch stopwatch;
    size_t held_bytes;
    int64_t acknowledged;
};

/* Gets a producer id, unless that is a transaction's business. */
bool delivery_start(struct delivery *delivery, struct error *error);

/* Goes on under another id or epoch. No batch may be waiting. */
void delivery_adopt_id(struct delivery *delivery, int64_t producer_id, int16_t producer_epoch);

/* Drops every batch. It can be used again once it has adopted a new epoch. */
void delivery_free(struct delivery *delivery);

/* Takes the builder's memory, and leaves it zeroed. */
void delivery_add(struct delivery *delivery, struct delivery_queue *queue, struct builder *builder);

/* Takes in the answers that have come and sends what can go. */
bool delivery_advance(struct delivery *delivery, struct error *error);
