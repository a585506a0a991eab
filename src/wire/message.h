/* Requests and responses as they travel: a length, a header, and a body.
 * The readers take a frame, which is what follows the length. */
#pragma once

#include "wire/wire.h"

struct request_header {
    int16_t key;
    int16_t version;
    int32_t correlation_id;
    struct slice client_id;
};

static inline struct wire_format message_format(const struct wire_api *api, int16_t version)
{
    return (struct wire_format){version, version >= api->flexible_since};
}

/* Both append to `output`. The header's key is taken from `api`. */
void message_write_request(struct wire_output *output, const struct wire_api *api,
                           struct request_header header, const void *request);
void message_write_response(struct wire_output *output, const struct wire_api *api, int16_t version,
                            int32_t correlation_id, const void *response);

/* Reads as much of the header as all versions share. Failure shows in the cursor. */
struct request_header message_read_header(struct cursor *frame);

/* Goes on after message_read_header(). Left-over bytes are an error only between daemons. */
bool message_read_request(struct cursor *frame, const struct wire_api *api, int16_t version,
                          void *request, struct arena *arena, struct error *error);

/* Checks that the frame answers the request with `correlation_id`, and reads it. */
bool message_read_response(struct slice frame, const struct wire_api *api, int16_t version,
                           int32_t correlation_id, void *response, struct arena *arena,
                           struct error *error);
