/* A simulated client's connection, which carries any Kafka request to any broker of the fleet. */
#pragma once

#include "sim/fleet.h"
#include "wire/kafka.h"

/* `response` lasts for this call, and is NULL if the connection ended first: the request may have
 * been carried out, or may yet be. */
typedef void caller_answer(void *owner, const void *response);

/* Zeroed is ready. It must not move or go while it is connected. */
struct caller {
    int16_t version;    /* of the next requests; 0 is each one's newest */
    int64_t timeout_ms; /* it hangs up after waiting so long for an answer; 0 is 30 s */

    int32_t broker;
    struct channel *channel;
    struct list calls; /* not answered yet */
    int32_t correlation_id;
    struct timer timer;
};

/* Sends after those under way; a request for another broker hangs up on them first. With `done`
 * NULL, no answer is expected. */
void caller_send(struct caller *caller, int32_t broker, const struct wire_api *api,
                 const void *request, caller_answer *done, void *owner);

/* Ends every call. What has been sent still arrives, however late. */
void caller_hang_up(struct caller *caller);

/* A request whose answer the test takes later. */
struct pending {
    const struct wire_api *api;
    bool ended;
    void *response; /* NULL unless it was answered */
};

/* Sends, on a connection of its own if `caller` is NULL. The result lasts as long as the world. */
struct pending *caller_start(struct caller *caller, int32_t broker, const struct wire_api *api,
                             const void *request);

/* Runs the world until the request has ended, and returns its response. Not for callbacks. */
void *caller_await(struct pending *pending);

/* Both in one, on a connection of its own. The test fails without an answer. */
void *caller_ask(int32_t broker, const struct wire_api *api, const void *request);
