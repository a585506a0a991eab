#include "cli/produce/intake.h"

#include "base/text.h"
#include "cli/scanner.h"
#include "record/builder.h"

size_t intake_line_max_bytes(const struct intake *intake, size_t record_bytes)
{
    bool hex = intake->key_type == DATUM_HEX || intake->value_type == DATUM_HEX;
    bool encoded =
        intake->json || intake->key_type != DATUM_BYTES || intake->value_type != DATUM_BYTES;
    /* mq-consume --json turns to base64 before a large field grows by more than half. */
    size_t text_bytes = hex ? 2 * record_bytes : encoded ? record_bytes / 2 * 3 : record_bytes;
    return text_bytes + (intake->json ? 4 * MIB : KIB) + intake->key_separator.size;
}

/* A carriage return counts, so that a key at the end of a line is the same with CRLF. */
static bool is_blank(uint8_t byte)
{
    return byte <= ' ' && (byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n');
}

static struct slice nth_field(struct slice line, int32_t number)
{
    const uint8_t *end = line.data + line.size;
    for (const uint8_t *at = line.data; at < end;) {
        while (at < end && is_blank(*at))
            at++;
        const uint8_t *start = at;
        while (at < end && !is_blank(*at))
            at++;
        if (at > start && --number == 0)
            return slice_make(start, (size_t)(at - start));
    }
    return SLICE_NULL;
}

static void split_line(const struct intake *intake, struct slice line, struct record *record)
{
    struct slice separator = intake->key_separator;
    const uint8_t *found = separator.size > 0 ? slice_find(line, separator) : NULL;
    record->value = line;
    if (found) {
        record->key = slice_make(line.data, (size_t)(found - line.data));
        record->value = slice_after(line, record->key.size + separator.size);
    } else if (intake->key_field > 0) {
        record->key = nth_field(line, intake->key_field);
    }
}

/* Takes {"base64": "..."} if just that comes next. */
static bool take_wrapper(struct cursor *json, struct slice *text)
{
    struct cursor ahead = *json;
    if (!scanner_accept(&ahead, '{') || !slice_is(scanner_value(&ahead), "\"base64\"") ||
        !scanner_accept(&ahead, ':') || scanner_peek(&ahead) != '"')
        return false;
    struct cursor string = cursor_over(scanner_value(&ahead));
    if (!scanner_accept(&ahead, '}'))
        return false;
    *text = scanner_string(&string);
    *json = ahead;
    return true;
}

/* A string stands for its contents, and any other JSON for its own text. */
static bool take_bytes(struct cursor *json, struct slice *bytes, struct error *error)
{
    uint8_t start = scanner_peek(json);
    if (start == '{' && take_wrapper(json, bytes))
        return datum_parse(DATUM_BASE64, bytes, NULL, error);
    *bytes = start == '"' ? scanner_string(json) : scanner_value(json);
    if (start == 'n')
        *bytes = SLICE_NULL;
    return true;
}

static bool take_number(struct cursor *json, int64_t max, int64_t *number, struct error *error)
{
    bool valid = true;
    if (!scanner_digits(json, number)) {
        struct slice text = scanner_value(json);
        *number = -1;
        valid = json->failed || slice_is(text, "null") || slice_to_int64(text, number);
    }
    return (valid && *number >= -1 && *number <= max) ||
           error_set(error, ERROR_FAILED, "it is not a whole number in its range");
}

static bool take_header(struct cursor *json, struct record_header *header, struct error *error)
{
    for (bool first = true; scanner_member(json, "{}", &first);) {
        struct slice name = scanner_name(json);
        bool is_name = slice_is(name, "name") || slice_is(name, "key");
        if (!is_name && !slice_is(name, "value") && !json->failed)
            return error_set(error, ERROR_FAILED, "a header has just a \"name\" and a \"value\"");
        if (!take_bytes(json, is_name ? &header->name : &header->value, error))
            return false;
    }
    return header->name.data || json->failed ||
           error_set(error, ERROR_FAILED, "a header has no \"name\"");
}

/* Either [{"name": N, "value": V}, ...], which can repeat a name, or {N: V, ...}. */
static bool take_headers(struct intake *intake, struct cursor *json, struct record *record,
                         struct error *error)
{
    uint8_t start = scanner_peek(json);
    if (start != '[' && start != '{')
        return slice_is(scanner_value(json), "null") || json->failed ||
               error_set(error, ERROR_FAILED, "it is neither an array nor an object");
    for (bool first = true; scanner_member(json, start == '[' ? "[]" : "{}", &first);) {
        struct record_header header = {0};
        if (start == '{')
            header.name = scanner_name(json);
        if (!(start == '{' ? take_bytes(json, &header.value, error)
                           : take_header(json, &header, error)))
            return false;
        builder_encode_header(&intake->header_scratch, header);
        record->header_count++;
    }
    return true;
}

static bool take_field(struct intake *intake, struct cursor *json, struct slice name,
                       struct record *record, struct intake_extras *extras, struct error *error)
{
    if (slice_is(name, "value") || slice_is(name, "key"))
        return take_bytes(json, slice_is(name, "key") ? &record->key : &record->value, error);
    if (slice_is(name, "headers"))
        return take_headers(intake, json, record, error);
    if (slice_is(name, "timestamp"))
        return take_number(json, INT64_MAX, &extras->timestamp_ms, error);
    if (slice_is(name, "partition")) {
        int64_t partition = -1;
        bool valid = take_number(json, INT32_MAX, &partition, error);
        extras->partition = (int32_t)partition;
        return valid;
    }
    if (scanner_peek(json) == '"')
        scanner_string(json);
    else if (!scanner_digits(json, &(int64_t){0}))
        scanner_value(json);
    return slice_is(name, "topic") || slice_is(name, "offset") || json->failed ||
           error_set(
               error, ERROR_FAILED,
               "a record has no such field; to store lines of JSON as they are, leave out --json");
}

static bool parse_json(struct intake *intake, struct slice line, struct record *record,
                       struct intake_extras *extras, struct error *error)
{
    struct cursor json = cursor_over(text_unmarked(line));
    bool has_value = false;
    intake->header_scratch.size = 0;
    for (bool first = true; scanner_member(&json, "{}", &first);) {
        struct slice name = scanner_name(&json);
        has_value |= slice_is(name, "value");
        if (!take_field(intake, &json, name, record, extras, error))
            return error_wrap(error, "\"%.*s\"", (int)MIN(name.size, 64), name.data);
    }
    scanner_peek(&json);
    if (!cursor_finished(&json))
        return error_set(error, ERROR_FAILED, "it is not one well-formed JSON object");
    buffer_append(&intake->header_scratch, intake->headers);
    record->headers = buffer_slice(&intake->header_scratch);
    return has_value ||
           error_set(error, ERROR_FAILED, "it has no \"value\"; a tombstone's is null");
}

bool intake_parse(struct intake *intake, struct slice line, struct record *record,
                  struct intake_extras *extras, struct error *error)
{
    *extras = (struct intake_extras){-1, -1};
    record->key = SLICE_NULL;
    record->headers = intake->headers;
    record->header_count = intake->header_count;
    if (!intake->json)
        split_line(intake, line, record);
    else if (!parse_json(intake, line, record, extras, error))
        return false;

    if (!datum_parse(intake->key_type, &record->key, &intake->key_scratch, error))
        return error_wrap(error, "the key");
    if (record->key.data == NULL)
        record->key = intake->key;
    bool in_place = datum_is_encoding(intake->value_type) && intake->key_field == 0;
    return datum_parse(intake->value_type, &record->value, in_place ? NULL : &intake->value_scratch,
                       error) ||
           error_wrap(error, "the value");
}

void intake_free(struct intake *intake)
{
    buffer_free(&intake->key_scratch);
    buffer_free(&intake->value_scratch);
    buffer_free(&intake->header_scratch);
}
