/* Answering any request with one error, from the descriptions alone.
 *
 * Kafka's responses mirror their requests: an item for each topic, partition or
 * name that was asked about, each with an `error_code`. */
#pragma once

#include "wire/kafka.h"

/* `message` may be NULL. The response borrows it, and the request's names. */
void refusal_fill(const struct wire_api *api, const void *request, void *response,
                  enum kafka_error code, const char *message, struct arena *arena);

/* Adds the items of `refused`, a response filled in that way, to those of `response`. */
void refusal_merge(const struct wire_api *api, void *response, const void *refused,
                   struct arena *arena);
