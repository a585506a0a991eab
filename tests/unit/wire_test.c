/* Every described message, at every version, from random values. */
#include "unit/dice.h"
#include "unit/test.h"
#include "wire/field.h"
#include "wire/kafka.h"
#include "wire/message.h"

/* clang-format off */
static const struct wire_api *const apis[] = {
#define STRUCT(...)
#define FIELD(...)
#define VALUES(...)
#define NESTED(...)
#define STRUCTS(...)
#define END
#define API(name, ...) &name##_api,
#include "wire/kafka.def"
};
/* clang-format on */

static struct dice dice;
static struct arena arena;
static struct wire_output output;
static struct error error;

static void fill_struct(const struct wire_type *type, uint8_t *value, int16_t version);

static void fill_item(const struct wire_field *field, void *item, int16_t version)
{
    if (field->kind == WIRE_struct) {
        fill_struct(field->type(), item, version);
    } else if (field->kind == WIRE_bool) {
        *(bool *)item = dice_one_in(&dice, 2);
    } else if (field->kind <= WIRE_uuid) {
        dice_fill(&dice, item, field->size);
    } else {
        bool can_be_null =
            field->kind != WIRE_records && !field->is_array && field_nullable(field, version);
        size_t size = (size_t)dice_skewed(&dice, 140);
        void *bytes = arena_allocate(&arena, size, 1);
        dice_fill(&dice, bytes, size);
        *(struct slice *)item =
            can_be_null && dice_one_in(&dice, 3) ? SLICE_NULL : slice_make(bytes, size);
    }
}

static void fill_struct(const struct wire_type *type, uint8_t *value, int16_t version)
{
    wire_init(type, value);
    for (const struct wire_field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        if (!field_in_version(field, version) || (field->tag_plus_one && dice_one_in(&dice, 2)))
            continue;
        if (!field->is_array) {
            fill_item(field, value + field->offset, version);
            continue;
        }
        wire_array *array = (void *)(value + field->offset);
        bool can_be_null = field_nullable(field, version) && !field->tag_plus_one;
        array->count = (int32_t)dice_between(&dice, can_be_null ? -1 : 0, 2);
        array->items = arena_allocate(&arena, 2, field->size);
        for (int32_t i = 0; i < array->count; i++)
            fill_item(field, array->items + (size_t)i * field->size, version);
    }
}

static void compare_structs(const struct wire_type *type, const uint8_t *a, const uint8_t *b);

static void compare_items(const struct wire_field *field, const void *a, const void *b)
{
    const struct slice *texts[] = {a, b};
    if (field->kind == WIRE_struct)
        compare_structs(field->type(), a, b);
    else if (field->kind <= WIRE_uuid
                 ? memcmp(a, b, field->size) != 0
                 : !slice_equal(*texts[0], *texts[1]) || !texts[0]->data != !texts[1]->data)
        FAIL("%s came back changed", field->name);
}

static void compare_structs(const struct wire_type *type, const uint8_t *a, const uint8_t *b)
{
    for (size_t f = 0; f < type->field_count; f++) {
        const struct wire_field *field = &type->fields[f];
        if (!field->is_array) {
            compare_items(field, a + field->offset, b + field->offset);
            continue;
        }
        const wire_array *one = (const void *)(a + field->offset);
        const wire_array *other = (const void *)(b + field->offset);
        CHECK_EQUAL(one->count, other->count);
        for (int64_t i = 0; i < one->count; i++)
            compare_items(field, one->items + i * field->size, other->items + i * field->size);
    }
}

struct sample {
    const struct wire_api *api;
    int16_t version;
    bool is_request;
    const struct wire_type *type;
    void *value;
};

/* Leaves the message in `output`, without its length. */
static void write_sample(struct sample *sample)
{
    sample->type = sample->is_request ? sample->api->request() : sample->api->response();
    sample->value = wire_allocate(sample->type, 1, &arena);
    fill_struct(sample->type, sample->value, sample->version);
    struct request_header header = {0, sample->version, 42, slice_text("me")};
    if (sample->is_request)
        message_write_request(&output, sample->api, header, sample->value);
    else
        message_write_response(&output, sample->api, sample->version, 42, sample->value);
    CHECK_EQUAL(bytes_load32(output.bytes.data), output.bytes.size - 4);
    buffer_discard(&output.bytes, 4);
}

/* Reads the first `size` bytes of `output` from a copy that is gone on return. */
static void *read_sample(const struct sample *sample, size_t size)
{
    void *exact = memory_copy(output.bytes.data, size);
    struct slice frame = slice_make(exact, size);
    struct cursor cursor = cursor_over(frame);
    void *value = wire_allocate(sample->type, 1, &arena);
    bool read;
    if (sample->is_request) {
        message_read_header(&cursor);
        read = message_read_request(&cursor, sample->api, sample->version, value, &arena, &error);
    } else {
        read =
            message_read_response(frame, sample->api, sample->version, 42, value, &arena, &error);
    }
    if (read)
        wire_detach(sample->type, value, &arena);
    memory_free(exact);
    return read ? value : NULL;
}

static void for_every_message(uint64_t seed, void (*check)(const struct sample *sample))
{
    dice.state = seed;
    for (size_t i = 0; i < COUNT_OF(apis) * 2; i++) {
        const struct wire_api *api = apis[i / 2];
        for (int16_t version = api->min_version; version <= api->max_version; version++) {
            struct sample sample = {.api = api, .version = version, .is_request = i % 2};
            write_sample(&sample);
            check(&sample);
            wire_output_free(&output);
            arena_free(&arena);
        }
    }
}

static void check_round_trip(const struct sample *sample)
{
    const void *value = read_sample(sample, output.bytes.size);
    CHECK_OK(value != NULL);
    compare_structs(sample->type, value, sample->value);
}

SEEDED_TEST(every_message_reads_back_as_it_was_written, 50)
{
    for_every_message(seed, check_round_trip);
}

static void check_wrong_sizes(const struct sample *sample)
{
    for (size_t size = 0; size < output.bytes.size; size++)
        CHECK(read_sample(sample, size) == NULL);
    buffer_put_byte(&output.bytes, 0);
    if (sample->is_request && sample->api->key < 10000) {
        check_round_trip(sample);
    } else {
        CHECK(read_sample(sample, output.bytes.size) == NULL);
        CHECK_CONTAINS(error.message, "1 bytes left over");
    }
}

SEEDED_TEST(a_message_may_lack_no_bytes_and_only_a_clients_request_may_have_more, 5)
{
    for_every_message(seed, check_wrong_sizes);
}

static void check_mutations(const struct sample *sample)
{
    for (int round = 0; round < 4; round++) {
        dice_mutate(&dice, &output.bytes);
        const void *value = read_sample(sample, output.bytes.size);
        struct buffer again = {0};
        if (value)
            wire_encode_flat(sample->type, value, message_format(sample->api, sample->version),
                             &again);
        else
            CHECK(error.kind == ERROR_FAILED && error.message[0] != '\0');
        buffer_free(&again);
    }
}

SEEDED_TEST(a_mutated_message_is_refused_or_gives_a_usable_value, 100)
{
    for_every_message(seed, check_mutations);
}

static void check_description(const struct wire_type *type, const struct wire_api *api)
{
    int last_tag = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        const struct wire_field *field = &type->fields[i];
        if (field->initial != 0 && (field->is_array || !field_is_number(field)))
            FAIL("%s: %s is no number, so it can have no default", api->name, field->name);
        if (field->tag_plus_one && field->tag_plus_one <= last_tag)
            FAIL("%s: the tag of %s is out of order", api->name, field->name);
        last_tag = MAX(last_tag, field->tag_plus_one);
        if (field->kind == WIRE_struct)
            check_description(field->type(), api);
    }
}

TEST(descriptions_keep_the_rules_that_the_encoder_relies_on)
{
    for (size_t i = 0; i < COUNT_OF(apis); i++) {
        check_description(apis[i]->request(), apis[i]);
        check_description(apis[i]->response(), apis[i]);
        for (size_t j = 0; j < i; j++)
            CHECK(apis[i]->key != apis[j]->key);
    }
}

#define BYTES(literal) slice_make(literal, sizeof(literal) - 1)

TEST(a_flexible_request_keeps_the_old_length_on_its_client_id)
{
    struct fetch_request *request = WIRE_NEW(&arena, fetch_request);
    request->cluster_id = slice_text("c");
    message_write_request(&output, &fetch_api, (struct request_header){0, 15, 7, slice_text("me")},
                          request);
    CHECK_BYTES(buffer_slice(&output.bytes),
                BYTES("\0\0\0\x2a\0\1\0\x0f\0\0\0\7\0\2me\0"
                      "\0\0\0\0\0\0\0\0\x7f\xff\xff\xff\0\0\0\0\0\xff\xff\xff\xff\1\1\1\1\0\2\2c"));
    wire_output_free(&output);
}

TEST(the_answer_about_versions_has_no_tags_in_its_header)
{
    message_write_response(&output, &api_versions_api, 3, 7,
                           WIRE_NEW(&arena, api_versions_response));
    CHECK_BYTES(buffer_slice(&output.bytes), BYTES("\0\0\0\x0c\0\0\0\7\0\0\1\0\0\0\0\0"));
    wire_output_free(&output);
}

TEST(unknown_tags_are_skipped_and_another_requests_answer_is_refused)
{
    struct slice frame = BYTES("\0\0\0\7\1\x09\2xx\0\0\0\5\0\0\0\0\0\0\1\1\x09\3yyy");
    struct fetch_response response;
    CHECK_OK(message_read_response(frame, &fetch_api, 12, 7, &response, &arena, &error));
    CHECK_EQUAL(response.throttle_ms, 5);
    CHECK(!message_read_response(frame, &fetch_api, 12, 8, &response, &arena, &error));
}

TEST(a_count_cannot_claim_more_memory_than_the_limit)
{
    size_t count = 8 * MIB;
    buffer_append(&output.bytes, BYTES("\0\0\0\7\0\0\0\0\0\0\0\0\0\0\0"));
    buffer_put_uvarint(&output.bytes, count + 1);
    memset(buffer_extend(&output.bytes, count), 1, count);
    arena_free(&arena);
    CHECK(!message_read_response(buffer_slice(&output.bytes), &fetch_api, 12, 7,
                                 &(struct fetch_response){0}, &arena, &error));
    CHECK_CONTAINS(error.message, "too many entries");
    CHECK(arena.size_bytes < MIB);
    wire_output_free(&output);
}

TEST(a_topic_name_is_safe_in_a_path)
{
    static const char *const bad[] = {"", ".", "..", "../x", "a/b", "a b", "a\n", "é"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK(!kafka_topic_name_check(slice_text(bad[i]), &error));
    CHECK(!kafka_topic_name_check(BYTES("a\0b"), &error));
    char name[KAFKA_TOPIC_NAME_MAX + 1];
    memset(name, 'a', sizeof name);
    CHECK(!kafka_topic_name_check(SLICE_OF(name), &error));
    CHECK_OK(kafka_topic_name_check(slice_make(name, sizeof name - 1), &error));
    CHECK_OK(kafka_topic_name_check(slice_text("..Az09_-"), &error));
}
