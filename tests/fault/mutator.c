/* Sends made-up requests of every advertised kind to a broker on loopback.
 *
 *     mutator PORT            each at every version, with its defaults; all must be answered
 *     mutator PORT SEED COUNT that many, with odd values, and some with damaged bytes
 *
 * It prints how many were answered. The only topics that it can touch are t, u and a few numbers.
 */
#include "broker/request.h"
#include "fault/probe/probe.h"
#include "record/builder.h"
#include "unit/dice.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A request that waits for longer has its connection closed under it, which is a test too. */
#define PATIENCE_MS 10

#define REVIVAL_INTERVAL 10

#define PICK(choices) (choices)[dice_below(&dice, COUNT_OF(choices))]

static struct dice dice;
static struct uuid id_of_t;
static int32_t session_id;

static int64_t make_number(const struct wire_field *field)
{
    static const int64_t usual[] = {-1, 0, 0, 0, 1, 1, 2};
    static const int64_t odd[] = {-3, -2, 4, 1000, INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX};
    if (field->kind == WIRE_bool)
        return dice_below(&dice, 2);
    if (strcmp(field->name, "session_id") == 0)
        return session_id;
    if (dice_one_in(&dice, 8))
        return PICK(odd);
    return field->initial != 0 && !dice_one_in(&dice, 4) ? field->initial : PICK(usual);
}

static struct slice make_batch(struct arena *arena)
{
    struct builder builder = {0};
    builder_reset(&builder);
    for (int64_t left = dice_between(&dice, 1, 20); left > 0; left--)
        builder_add(&builder, &(struct record){.timestamp_ms = dice_skewed(&dice, INT64_MAX / 2),
                                               .value = slice_text("one value of many alike")});
    struct codec codec = {0};
    struct buffer scratch = {0};
    enum codec_kind kind = (enum codec_kind)dice_below(&dice, CODEC_COUNT);
    if (kind != CODEC_NONE)
        builder_compress(&builder, kind, &codec, &scratch);
    if (dice_one_in(&dice, 2)) {
        builder.batch.producer_id = dice_below(&dice, 50);
        builder.batch.producer_epoch = (int16_t)dice_below(&dice, 3);
        builder.batch.base_sequence = dice_one_in(&dice, 4) ? INT32_MAX : 0;
    }
    builder_finish(&builder);
    if (dice_one_in(&dice, 2)) { /* under a right checksum, so that the broker looks inside */
        dice_mutate(&dice, &builder.bytes);
        if (batch_parse(buffer_slice(&builder.bytes), &builder.batch) == BATCH_WHOLE)
            batch_seal(&builder.batch, builder.bytes.data);
    }
    struct slice batch = arena_copy(arena, buffer_slice(&builder.bytes));
    codec_free(&codec);
    buffer_free(&scratch);
    builder_free(&builder);
    return batch;
}

static void make_item(void *arena, const struct wire_field *field, void *item)
{
    static const char *const words[] = {"t", "t",    "t",    "t", "u",  "u",
                                        "",  "../x", "%n\n", "1", "-1", "retention.ms"};
    if (field_is_number(field))
        field_set_number(field, item, make_number(field));
    else if (field->kind == WIRE_uuid)
        *(struct uuid *)item = dice_one_in(&dice, 3) ? (struct uuid){0} : id_of_t;
    else if (field->nullable_plus_one && dice_one_in(&dice, field->kind == WIRE_string ? 2 : 20))
        *(struct slice *)item = SLICE_NULL;
    else
        *(struct slice *)item =
            field->kind == WIRE_records ? make_batch(arena) : slice_text(PICK(words));
}

static void make_arrays(const struct wire_type *type, uint8_t *value, struct arena *arena)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const struct wire_field *field = &type->fields[i];
        wire_array *array = (wire_array *)(value + field->offset);
        if (!field->is_array)
            continue;
        probe_fill_array(field, array, (int32_t)dice_below(&dice, 4), arena);
        for (int32_t j = 0; field->kind == WIRE_struct && j < array->count; j++)
            make_arrays(field->type(), array->items + (size_t)j * field->size, arena);
        if (field->nullable_plus_one && dice_one_in(&dice, 4))
            array->count = WIRE_NULL_ARRAY;
    }
}

/* False if the connection is of no more use. */
static bool try_one(int fd, const struct wire_api *api, struct arena *arena)
{
    struct request_header header = {
        .version = (int16_t)dice_between(&dice, api->min_version, api->max_version)};
    void *body = wire_allocate(api->request(), 1, arena);
    make_arrays(api->request(), body, arena);
    probe_visit(api->request(), body, make_item, arena);
    struct wire_output output = {0};
    message_write_request(&output, api, header, body);
    bool damaged = dice_one_in(&dice, 4);
    if (damaged) {
        buffer_discard(&output.bytes, 4);
        dice_mutate(&dice, &output.bytes);
        uint8_t length[4];
        bytes_store32(length, (int32_t)output.bytes.size);
        probe_send(fd, slice_make(length, sizeof length));
    }
    probe_send(fd, buffer_slice(&output.bytes));
    wire_output_free(&output);
    if (!probe_gets_answer(api, body) || poll(&(struct pollfd){fd, POLLIN, 0}, 1, PATIENCE_MS) < 1)
        return false;
    struct slice frame = probe_receive(fd, arena);
    if (frame.data == NULL || damaged)
        return false;
    const void *response = probe_decode(frame, api, header, arena);
    if (api == &fetch_api)
        session_id = ((const struct fetch_response *)response)->session_id;
    return true;
}

static void *ask_plainly(int fd, const struct wire_api *api, int16_t version, struct arena *arena)
{
    struct request_header header = {.version = version};
    void *body = wire_allocate(api->request(), 1, arena);
    if (api == &produce_api)
        ((struct produce_request *)body)->acks = KAFKA_ACKS_ALL;
    if (api == &metadata_api)
        WIRE_PUSH(arena, metadata_request_topic, ((struct metadata_request *)body)->topics)->name =
            slice_text("t");
    struct wire_output output = {0};
    message_write_request(&output, api, header, body);
    probe_send(fd, buffer_slice(&output.bytes));
    wire_output_free(&output);
    struct slice frame = probe_receive(fd, arena);
    if (frame.data == NULL)
        probe_fail("%s version %d is not answered", api->name, version);
    return probe_decode(frame, api, header, arena);
}

/* Requests get further when their topic exists, and some of them delete it. */
static void revive_topic(int fd, struct arena *arena)
{
    const struct metadata_response *response =
        ask_plainly(fd, &metadata_api, metadata_api.max_version, arena);
    id_of_t = response->topics.items[0].topic_id;
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 4)
        probe_fail("usage: mutator PORT [SEED COUNT]");
    static struct arena lasting;
    int fd = probe_connect(argv[1]);
    const struct api_versions_response *served = ask_plainly(fd, &api_versions_api, 0, &lasting);
    long answered = 0;
    ARRAY_EACH (each, served->api_keys) {
        const struct wire_api *api = handlers_find(each->api_key)->api;
        /* As in Kafka, Produce is listed from version 0 and served from 3. */
        for (int16_t version = api == &produce_api ? api->min_version : each->min_version;
             argc == 2 && version <= each->max_version; version++, answered++)
            ask_plainly(fd, api, version, &lasting);
    }
    dice.state = argc == 4 ? strtoull(argv[2], NULL, 10) : 0;
    for (long left = argc == 4 ? strtol(argv[3], NULL, 10) : 0; left > 0; left--) {
        /* Produce and Fetch come first, and have the most to get wrong. */
        int64_t index = dice_below(&dice, dice_one_in(&dice, 3) ? 2 : served->api_keys.count);
        struct arena arena = {0};
        if (left % REVIVAL_INTERVAL == 0)
            revive_topic(fd, &arena);
        if (try_one(fd, handlers_find(served->api_keys.items[index].api_key)->api, &arena)) {
            answered++;
        } else {
            close(fd);
            fd = probe_connect(argv[1]);
        }
        arena_free(&arena);
    }
    printf("%ld\n", answered);
    return EXIT_SUCCESS;
}
