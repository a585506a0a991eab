#include "wire/message.h"

#include "wire/kafka.h"

#include <assert.h>

/* Both have room for every partition that a cluster can have. */
#define REQUEST_BOUNDS ((struct wire_bounds){32 * MIB, 500000})
#define RESPONSE_BOUNDS ((struct wire_bounds){48 * MIB, 2000000})

/* From here on are the messages between daemons, which can hold all of a cluster's state. */
#define OWN_KEYS_FROM 10000

/* A client must be able to read this answer before it knows what the broker speaks. */
static bool response_header_has_tags(const struct wire_api *api, int16_t version)
{
    return message_format(api, version).flexible && api != &api_versions_api;
}

static void skip_tags(struct cursor *cursor)
{
    for (uint64_t tags = cursor_uvarint(cursor); tags > 0 && !cursor->failed; tags--) {
        cursor_uvarint(cursor);
        cursor_take(cursor, cursor_uvarint(cursor));
    }
}

/* Writes the body, and then the length at `start`. */
static void finish_frame(struct wire_output *output, size_t start, const struct wire_type *type,
                         struct wire_format format, const void *body)
{
    size_t spliced_before = output->spliced_bytes;
    wire_encode(type, body, format, output);
    size_t size = output->bytes.size - start - 4 + output->spliced_bytes - spliced_before;
    assert(size <= INT32_MAX);
    bytes_store32(output->bytes.data + start, (int32_t)size);
}

void message_write_request(struct wire_output *output, const struct wire_api *api,
                           struct request_header header, const void *request)
{
    struct wire_format format = message_format(api, header.version);
    struct buffer *bytes = &output->bytes;
    size_t start = bytes->size;
    buffer_extend(bytes, 4);
    buffer_put_int16(bytes, api->key);
    buffer_put_int16(bytes, header.version);
    buffer_put_int32(bytes, header.correlation_id);
    buffer_put_int16(bytes, (int16_t)header.client_id.size);
    buffer_append(bytes, header.client_id);
    if (format.flexible)
        buffer_put_byte(bytes, 0);
    finish_frame(output, start, api->request(), format, request);
}

void message_write_response(struct wire_output *output, const struct wire_api *api, int16_t version,
                            int32_t correlation_id, const void *response)
{
    size_t start = output->bytes.size;
    buffer_extend(&output->bytes, 4);
    buffer_put_int32(&output->bytes, correlation_id);
    if (response_header_has_tags(api, version))
        buffer_put_byte(&output->bytes, 0);
    finish_frame(output, start, api->response(), message_format(api, version), response);
}

struct request_header message_read_header(struct cursor *frame)
{
    struct request_header header;
    header.key = cursor_int16(frame);
    header.version = cursor_int16(frame);
    header.correlation_id = cursor_int32(frame);
    header.client_id = cursor_take_nullable(frame, cursor_int16(frame));
    return header;
}

static bool read_body(struct cursor *frame, const struct wire_api *api, int16_t version,
                      bool is_request, void *body, struct arena *arena, struct error *error)
{
    struct wire_bounds bounds = api->key >= OWN_KEYS_FROM ? WIRE_BOUNDS_WIDEST
                                : is_request              ? REQUEST_BOUNDS
                                                          : RESPONSE_BOUNDS;
    /* Kafka ignores what follows a request, and librdkafka relies on it: its request for all
     * topics ends in three stray bytes. */
    bool may_go_on = is_request && api->key < OWN_KEYS_FROM;
    return wire_decode_within(bounds, is_request ? api->request() : api->response(), body,
                              message_format(api, version), frame, arena, error) &&
           (may_go_on || cursor_finished(frame) ||
            error_set(error, ERROR_FAILED, "%zu bytes left over", cursor_left(frame)));
}

bool message_read_request(struct cursor *frame, const struct wire_api *api, int16_t version,
                          void *request, struct arena *arena, struct error *error)
{
    if (message_format(api, version).flexible)
        skip_tags(frame);
    return read_body(frame, api, version, true, request, arena, error) ||
           error_wrap(error, "bad %s request, version %d", api->name, version);
}

bool message_read_response(struct slice frame, const struct wire_api *api, int16_t version,
                           int32_t correlation_id, void *response, struct arena *arena,
                           struct error *error)
{
    struct cursor cursor = cursor_over(frame);
    if (cursor_int32(&cursor) != correlation_id)
        return error_set(error, ERROR_FAILED, "the answer to a %s request belongs to another",
                         api->name);
    if (response_header_has_tags(api, version))
        skip_tags(&cursor);
    return read_body(&cursor, api, version, false, response, arena, error) ||
           error_wrap(error, "bad %s response, version %d", api->name, version);
}
