/* Requests from one broker to another, but for replication's. All of them leave and arrive
 * through here. One that a broker has for itself is served with no connection.
 *
 * They do not wait for each other, and their answers come in any order. */
#pragma once

#include "broker/request.h"

#define ERRAND_VERSION 1

struct errand {
    const struct wire_api *api;
    const void *request;
    void *response;      /* starts with its defaults */
    struct arena *arena; /* for the response */

    /* Always comes, from a task of its own, and cannot be called off. If not `answered`,
     * the outcome is unknown. */
    void (*done)(struct errand *errand, bool answered);

    /* For whoever serves it. `hurry` may be set, to end it when nobody waits any more. */
    struct broker *broker;
    void (*hurry)(struct errand *errand);
    void *work;

    /* The courier's. */
    struct list_link link;
    struct task task;
    int32_t correlation_id;
    int ticks;
    bool answered;
};

void courier_send(struct broker *broker, int32_t to, struct errand *errand);

/* The servers, each of which ends with errand_answer(). */
void enlisting_serve(struct errand *errand);
void exile_serve(struct errand *errand);
void markers_serve(struct errand *errand);
void errand_answer(struct errand *errand);

/* NULL unless that is an errand's key. */
const struct handler *courier_handler(int16_t key);

/* Gives up on brokers that are dead or silent; on all, once this one is closing. */
void couriers_tick(struct broker *broker);
