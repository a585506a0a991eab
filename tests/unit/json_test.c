/* Records as JSON, checked against Jansson and against each other. */
#include "base/arena.h"
#include "cli/consume/render.h"
#include "cli/json.h"
#include "cli/produce/intake.h"
#include "cli/scanner.h"
#include "record/builder.h"
#include "unit/dice.h"
#include "unit/test.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

static struct slice make_field(struct dice *dice, struct arena *arena, bool nullable)
{
    static const char *const parts[] = {"plain text of some length",
                                        "a",
                                        "\"",
                                        "\\",
                                        "\n",
                                        "\x01",
                                        "\x7f",
                                        "\xc2\x9b",
                                        "é",
                                        "€",
                                        "😀"};
    if (nullable && dice_one_in(dice, 5))
        return SLICE_NULL;
    struct buffer bytes = {0};
    for (int64_t count = dice_skewed(dice, 30); count > 0; count--)
        buffer_printf(&bytes, "%s", parts[dice_below(dice, COUNT_OF(parts))]);
    if (dice_one_in(dice, 3))
        dice_mutate(dice, &bytes);
    struct slice field = arena_copy(arena, buffer_slice(&bytes));
    buffer_free(&bytes);
    return field;
}

static void check_same(struct slice actual, struct slice expected)
{
    CHECK_EQUAL(actual.data == NULL, expected.data == NULL);
    CHECK_BYTES(actual, expected);
}

SEEDED_TEST(any_record_is_valid_json_and_comes_back_equal, 1000)
{
    struct dice dice = {seed};
    struct arena arena = {0};
    struct buffer headers = {0};
    struct record record = {.timestamp_ms = dice_skewed(&dice, INT64_MAX - 1),
                            .header_count = (int32_t)dice_below(&dice, 3)};
    record.key = make_field(&dice, &arena, true);
    record.value = make_field(&dice, &arena, true);
    for (int32_t i = 0; i < record.header_count; i++)
        builder_encode_header(&headers, (struct record_header){make_field(&dice, &arena, false),
                                                               make_field(&dice, &arena, true)});
    record.headers = buffer_slice(&headers);

    struct error error;
    struct output output = {0};
    struct render render = {.output = &output, .json = true};
    CHECK_OK(render_record(&render, &(struct span){.topic = "t", .partition = 7}, &record, &error));
    json_t *parsed = json_loadb((char *)output.bytes.data, output.bytes.size, JSON_ALLOW_NUL, NULL);
    json_t *value = json_object_get(parsed, "value");
    CHECK(value != NULL);
    if (json_is_string(value))
        CHECK_BYTES(slice_make(json_string_value(value), json_string_length(value)), record.value);

    /* Also as another writer would escape it. */
    char *rewritten = json_dumps(parsed, JSON_ENSURE_ASCII | JSON_ESCAPE_SLASH | JSON_SORT_KEYS);
    struct slice line = seed % 2 ? slice_text(rewritten) : buffer_slice(&output.bytes);
    struct intake intake = {.json = true};
    struct record copy;
    struct intake_extras extras;
    CHECK_OK(intake_parse(&intake, line, &copy, &extras, &error));
    check_same(copy.key, record.key);
    check_same(copy.value, record.value);
    CHECK_BYTES(copy.headers, record.headers);
    CHECK_EQUAL(copy.header_count, record.header_count);
    CHECK(extras.partition == 7 && extras.timestamp_ms == record.timestamp_ms);

    memory_free(rewritten);
    json_decref(parsed);
    intake_free(&intake);
    render_free(&render);
    buffer_free(&output.bytes);
    buffer_free(&headers);
    arena_free(&arena);
}

SEEDED_TEST(the_scanner_accepts_just_what_jansson_accepts, 5000)
{
    static const char marks[] = "{}[]\",:\\-+.eE01u dn";
    struct dice dice = {seed};
    struct buffer text = {0};
    buffer_printf(&text,
                  "{\"key\":{\"base64\":\"AA==\"},\"headers\":[{\"name\":\"\\ud83d\\ude00\\n\"}],"
                  "\"value\": [true,false,null,-0.5,10e-1,{},[]]}");
    for (int64_t changes = dice_below(&dice, 3); changes > 0; changes--)
        text.data[dice_below(&dice, (int64_t)text.size)] =
            (uint8_t)marks[dice_below(&dice, sizeof marks - 1)];
    if (dice_one_in(&dice, 5))
        text.size = (size_t)dice_below(&dice, (int64_t)text.size);

    json_error_t why;
    json_t *parsed =
        json_loadb((char *)text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &why);
    struct cursor json = cursor_over(buffer_slice(&text));
    scanner_value(&json);
    scanner_peek(&json);
    bool valid = parsed || json_error_code(&why) == json_error_numeric_overflow;
    if (cursor_finished(&json) != valid)
        FAIL("%s", buffer_text(&text));

    struct intake intake = {.json = true};
    struct error error;
    CHECK(!intake_parse(&intake, buffer_slice(&text), &(struct record){0},
                        &(struct intake_extras){0}, &error) ||
          valid);
    intake_free(&intake);
    json_decref(parsed);
    buffer_free(&text);
}

TEST(endless_nesting_is_refused_before_the_stack_runs_out)
{
    struct buffer text = {0};
    memset(buffer_extend(&text, MIB), '[', MIB);
    struct cursor json = cursor_over(buffer_slice(&text));
    scanner_value(&json);
    CHECK(json.failed);
    buffer_free(&text);
}

SEEDED_TEST(integers_print_as_the_c_library_prints_them, 500)
{
    struct dice dice = {seed};
    int64_t number =
        seed == 1 ? INT64_MIN : dice_skewed(&dice, INT64_MAX - 1) * (seed % 2 ? -1 : 1);
    char expected[24];
    snprintf(expected, sizeof expected, "%" PRId64, number);
    struct buffer out = {0};
    json_put_integer(&out, number);
    CHECK_TEXT(buffer_slice(&out), expected);
    buffer_free(&out);
}

SEEDED_TEST(typed_bytes_come_back_equal_from_their_text, 2000)
{
    static const struct {
        enum datum_type type;
        size_t size;
    } kinds[] = {{DATUM_INT16, 2},  {DATUM_INT32, 4}, {DATUM_INT64, 8},  {DATUM_FLOAT, 4},
                 {DATUM_DOUBLE, 8}, {DATUM_HEX, 7},   {DATUM_BASE64, 7}, {DATUM_BASE64, 0}};
    struct dice dice = {seed};
    uint8_t raw[8];
    dice_fill(&dice, raw, sizeof raw);
    enum datum_type type = kinds[seed % COUNT_OF(kinds)].type;
    struct slice bytes = slice_make(raw, kinds[seed % COUNT_OF(kinds)].size);
    struct buffer text = {0};
    struct buffer scratch = {0};
    struct error error;
    datum_format(type, bytes, &text);
    struct slice datum = buffer_slice(&text);
    CHECK_OK(datum_parse(type, &datum, &scratch, &error));
    if (!slice_is(buffer_slice(&text), "NaN"))
        check_same(datum, bytes);
    buffer_free(&text);
    buffer_free(&scratch);
}

TEST(text_that_is_not_of_its_type_is_refused)
{
    static const struct {
        enum datum_type type;
        const char *text;
    } cases[] = {{DATUM_INT16, "32768"}, {DATUM_INT32, ""},     {DATUM_INT32, "1.0"},
                 {DATUM_INT64, "+-1"},   {DATUM_FLOAT, "1e39"}, {DATUM_DOUBLE, "1,5"},
                 {DATUM_DOUBLE, ""},     {DATUM_UUID, "1-2"},   {DATUM_HEX, "abc"},
                 {DATUM_HEX, "zz"},      {DATUM_BASE64, "A"},   {DATUM_BASE64, "AA=A"}};
    struct buffer scratch = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct slice datum = slice_text(cases[i].text);
        if (datum_parse(cases[i].type, &datum, &scratch, &(struct error){0}))
            FAIL("'%s' was accepted", cases[i].text);
    }
    buffer_free(&scratch);
}
