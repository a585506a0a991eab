/* One request and its outcome. The caller fills in `request`, hands the call to
 * a connection, and looks at `finished` whenever client_wait() returns. */
#pragma once

#include "net/channel.h"
#include "wire/kafka.h"

struct call {
    const struct wire_api *api;
    void *request;      /* with its defaults; what it points to must last as long as the call */
    struct arena arena; /* for the parts of both messages */
    int16_t max_version;
    int64_t wait_ms; /* how long the broker may rightly hold its answer back */
    bool one_way;    /* it has no answer, and finishes once the broker has got past it */

    /* Optional: asked when an answer that is not small begins. If not, the call fails. */
    bool (*has_room)(void *owner, size_t size);
    void *owner;

    bool finished;
    bool failed;    /* whether the broker carried it out is then unknown */
    void *response; /* NULL after a failure, and if one way */
    struct frame *frame;
    struct error error;

    /* The connection's. */
    struct list_link link;
    bool sent;
    bool abandoned;
    int16_t version;
    int32_t correlation_id;
    uint64_t end_position; /* in the bytes sent */
    size_t held_bytes;
};

/* Counts memory for answers, from however many brokers, and says whether all that the process holds
 * is within the limit. `*held_bytes` is the caller's part of that. */
bool call_hold(size_t *held_bytes, size_t size, struct error *error);
void call_let_go(size_t *held_bytes, size_t size);

NEVER_NULL struct call *call_create(const struct wire_api *api);

/* An unfinished call is abandoned: its answer will be dropped. NULL is allowed. */
void call_free(struct call *call);

/* True for KAFKA_NONE. Else sets `error`, in the broker's own words if it gave any. */
bool call_check_code(int code, struct slice message, struct error *error);

/* The denial behind an error, or KAFKA_NONE. A denial is always put in our own words, and those
 * are what outlasts every caller's rewording. */
enum kafka_error call_denial(const struct error *error);
