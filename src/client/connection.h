/* Calls to one broker, answered in order.
 *
 * It connects and agrees on versions when it is given a call, and again after a
 * failure. A failure finishes every call it holds. It stops the loop whenever
 * it has news. */
#pragma once

#include "client/login.h"

/* Set the first four members and zero the rest. */
struct connection {
    struct loop *loop;
    struct address address;
    int64_t patience_ms;                   /* after so much silence it is taken for dead */
    const struct credentials *credentials; /* or NULL */

    struct channel *channel;
    struct call *versions;
    struct call *login_call; /* the one under way */
    struct login_exchange login;
    bool ready;  /* greeted, and logged in */
    bool served; /* it has been answered since */
    struct list calls;
    int32_t last_correlation_id;
    uint64_t queued_bytes;
    size_t coming_bytes;   /* of answers that are not small, until they have come */
    struct error *refusal; /* why one was given no memory */

    struct timer watchdog;
    int64_t overdue_ms;
    uint64_t traffic; /* changes when bytes move */
};

void connection_send(struct connection *connection, struct call *call);

/* Closes the socket and fails the calls, with `why` as the cause. */
void connection_reset(struct connection *connection, const char *why);

static inline bool connection_busy(const struct connection *connection)
{
    return connection->calls.count > 0;
}

/* Whether an answer is late and nothing moves. The broker may be frozen. */
static inline bool connection_slow(const struct connection *connection)
{
    return connection->overdue_ms > 0;
}
