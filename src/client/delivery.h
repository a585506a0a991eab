/* The producer's lower half: takes closed batches and gets each one stored once, in order. */
#pragma once

#include "client/packer.h"
#include "client/route.h"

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
};

/* Set the first three members and zero the rest. */
struct delivery {
    struct client *client;
    enum kafka_acks acks;
    enum codec_kind codec;

    int64_t producer_id;
    int16_t producer_epoch;
    struct table routes;
    struct list busy;
    struct list requests;
    struct packer packer;
    struct stopwatch stopwatch;
    size_t held_bytes;
    int64_t acknowledged;
};

/* Gets a producer id. */
bool delivery_start(struct delivery *delivery, struct error *error);
void delivery_free(struct delivery *delivery);

/* Takes the builder's memory, and leaves it zeroed. */
void delivery_add(struct delivery *delivery, struct delivery_queue *queue, struct builder *builder);

/* Takes in the answers that have come and sends what can go. */
bool delivery_advance(struct delivery *delivery, struct error *error);
