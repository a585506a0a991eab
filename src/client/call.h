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
};

NEVER_NULL struct call *call_create(const struct wire_api *api);

/* An unfinished call is abandoned: its answer will be dropped. NULL is allowed. */
void call_free(struct call *call);

/* True for KAFKA_NONE. Else sets `error`, in the broker's own words if it gave any. */
bool call_check_code(int code, struct slice message, struct error *error);

/* The denial behind an error, or KAFKA_NONE. A denial is always put in our own words, and those
 * are what outlasts every caller's rewording. */
enum kafka_error call_denial(const struct error *error);
