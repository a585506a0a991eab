/* Asking the coordinator on a client's behalf. */
#pragma once

#include "broker/request.h"

/* `response` is NULL if no answer came in time, and the outcome is then unknown.
 * Otherwise the change has been applied here, and its new partitions are ready. */
typedef void forward_callback(struct request *request, void *response);

/* `body` must last until the callback. */
void forward_call(struct request *request, const struct wire_api *api, int16_t version,
                  const void *body, int64_t timeout_ms, forward_callback *done);
