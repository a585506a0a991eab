/* Every request and response, Kafka's and our own. An input is a byte each for the kind, the
 * version and the direction, and then a frame. What can be read must come back the same. */
#include "fuzz/fuzz.h"

#include "cluster/messages.h"
#include "txn/txns.h"
#include "wire/message.h"
#include "wire/refusal.h"

/* clang-format off */
static const struct wire_api *const apis[] = {
#define STRUCT(...)
#define FIELD(...)
#define VALUES(...)
#define NESTED(...)
#define STRUCTS(...)
#define END
#define API(name, ...) &name##_api,
#include "cluster/link.def"
#include "txn/messages.def"
#include "wire/kafka.def"
};
/* clang-format on */

struct kind {
    const struct wire_api *api;
    int16_t version;
    bool is_request;
};

static struct kind kind_of(const uint8_t bytes[3])
{
    const struct wire_api *api = apis[bytes[0] % COUNT_OF(apis)];
    int version = api->min_version + bytes[1] % (api->max_version - api->min_version + 1);
    return (struct kind){api, (int16_t)version, bytes[2] % 2};
}

static struct slice write_frame(struct kind kind, const void *value, struct arena *arena)
{
    struct wire_output output = {0};
    if (kind.is_request)
        message_write_request(&output, kind.api, (struct request_header){.version = kind.version},
                              value);
    else
        message_write_response(&output, kind.api, kind.version, 0, value);
    struct slice frame = arena_copy(arena, slice_after(buffer_slice(&output.bytes), 4));
    wire_output_free(&output);
    return frame;
}

static void *read_frame(struct kind kind, struct slice frame, struct arena *arena)
{
    struct error error;
    void *value =
        wire_allocate((kind.is_request ? kind.api->request : kind.api->response)(), 1, arena);
    if (!kind.is_request)
        return message_read_response(frame, kind.api, kind.version, 0, value, arena, &error) ? value
                                                                                             : NULL;
    struct cursor cursor = cursor_over(frame);
    message_read_header(&cursor);
    return message_read_request(&cursor, kind.api, kind.version, value, arena, &error) ? value
                                                                                       : NULL;
}

static void refuse(struct kind kind, const void *request, struct arena *arena)
{
    void *response = wire_allocate(kind.api->response(), 1, arena);
    refusal_fill(kind.api, request, response, KAFKA_INVALID_REQUEST, "no", arena);
    kind.is_request = false;
    CHECK(read_frame(kind, write_frame(kind, response, arena), arena) != NULL);
}

void fuzz_one(struct slice input)
{
    if (input.size < 3)
        return;
    struct kind kind = kind_of(input.data);
    struct arena arena = {0};
    const void *value = read_frame(kind, slice_after(input, 3), &arena);
    if (value) {
        struct slice written = write_frame(kind, value, &arena);
        const void *again = read_frame(kind, written, &arena);
        CHECK(again != NULL);
        CHECK_BYTES(write_frame(kind, again, &arena), written);
        if (kind.is_request)
            refuse(kind, value, &arena);
    }
    arena_free(&arena);
}

void fuzz_seed(struct sample *sample, struct buffer *out)
{
    dice_fill(&sample->dice, buffer_extend(out, 3), 3);
    struct kind kind = kind_of(out->data);
    void *value =
        sample_value(sample, (kind.is_request ? kind.api->request : kind.api->response)());
    buffer_append(out, write_frame(kind, value, &sample->arena));
}
