/* Requests that any broker can serve, each tried until it succeeds or the timeout passes. */
#pragma once

#include "client/client.h"

struct client_request {
    const struct wire_api *api;
    const void *message;

    /* Takes what it wants from the response, or fails. An ERROR_RETRY brings another try. */
    bool (*read)(void *owner, const void *response, struct error *error);
    void *owner;

    /* At a coordinator, if set: called every tick while the answer is awaited. It may wait
     * itself, and its failure ends the try. */
    bool (*meanwhile)(void *owner, int64_t waited_ms, struct error *error);

    struct client_node *node; /* if only this one can serve it */
    int16_t max_version;      /* if not 0, and lower than the newest */
    bool slow;                /* a change, which the broker may take the whole timeout for */
    bool uncertain;           /* set once a try has ended with its outcome unknown */
};

bool request_make(struct client *client, struct client_request *request, struct error *error);

/* One try, in two halves. The second takes the finished call, and frees it. */
NEVER_NULL struct call *request_start(struct client *client, const struct client_request *request,
                                      struct connection *connection);
bool request_finish(struct client_request *request, struct call *call, struct error *error);

/* The timeout, as a request's field. */
int32_t request_timeout_ms(const struct client *client);

/* How long a report on a cluster in trouble waits for any one broker. */
int64_t request_at_hand_ms(const struct client *client);

/* Waits until all the calls have finished, for `limit_ms` at most. Some may be NULL. */
void request_await_all(struct client *client, struct call *const *calls, int32_t count,
                       int64_t limit_ms);

/* Brokers hear of a change a moment after it is made, and the next command may ask any of them.
 * This asks each until its answer shows what is wanted, for a short while at most. */
void request_await_spread(struct client *client, const struct wire_api *api, const void *question,
                          bool (*shows)(const void *wanted, const void *response),
                          const void *wanted);
