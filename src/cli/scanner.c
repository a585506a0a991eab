#include "cli/scanner.h"

#include "cli/escapes.h"
#include "cli/json.h"

#define DEPTH_MAX 512

static uint32_t take_code_unit(struct cursor *json)
{
    uint32_t unit = 0;
    for (int i = 0; i < 4; i++) {
        int digit = escapes_hex_digit(cursor_int8(json));
        if (digit < 0)
            cursor_fail(json);
        unit = unit << 4 | (digit & 15);
    }
    return unit;
}

/* What follows a backslash, as a code point. */
static uint32_t take_escape(struct cursor *json)
{
    static const char meanings[128] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    uint8_t letter = (uint8_t)cursor_int8(json);
    if (letter < sizeof meanings && meanings[letter])
        return (uint32_t)meanings[letter];
    uint32_t code = take_code_unit(json);
    if (letter != 'u' || (code & 0xfc00) == 0xdc00)
        cursor_fail(json);
    if ((code & 0xfc00) != 0xd800)
        return code;
    bool paired = slice_is(cursor_take(json, 2), "\\u");
    uint32_t low = take_code_unit(json);
    if (!paired || (low & 0xfc00) != 0xdc00)
        cursor_fail(json);
    return 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
}

static uint8_t *store_utf8(uint8_t *at, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *at++ = (uint8_t)(leads[more] | code >> (6 * more));
    while (more-- > 0)
        *at++ = (uint8_t)(0x80 | (code >> (6 * more) & 0x3f));
    return at;
}

/* Bytes that are not UTF-8 pass through, as they do everywhere else. */
static struct slice take_rest_of_string(struct cursor *json, bool decode)
{
    uint8_t *start = (uint8_t *)json->at;
    uint8_t *out = start;
    while (!json->failed) {
        struct slice plain = cursor_take(json, json_plain_size(cursor_rest(json)));
        if (decode && out != plain.data)
            memmove(out, plain.data, plain.size);
        out += plain.size;
        uint8_t byte = (uint8_t)cursor_int8(json);
        if (byte == '"')
            break;
        uint32_t code = byte == '\\' ? take_escape(json) : byte;
        if (byte < ' ')
            cursor_fail(json);
        else if (decode && byte != '\\')
            *out++ = byte;
        else if (decode && !json->failed)
            out = store_utf8(out, code);
    }
    return slice_make(start, (size_t)(out - start));
}

struct slice scanner_string(struct cursor *json)
{
    scanner_expect(json, '"');
    struct slice rest = cursor_rest(json);
    size_t size = json_plain_size(rest);
    if (size == rest.size || rest.data[size] != '"')
        return take_rest_of_string(json, true);
    json->at += size + 1;
    return slice_make(rest.data, size);
}

static bool take_either(struct cursor *json, uint8_t one, uint8_t other)
{
    bool found = json->at < json->end && (*json->at == one || *json->at == other);
    json->at += found;
    return found;
}

static void take_digits(struct cursor *json)
{
    const uint8_t *start = json->at;
    while (json->at < json->end && *json->at >= '0' && *json->at <= '9')
        json->at++;
    if (json->at == start)
        cursor_fail(json);
}

static void take_number(struct cursor *json)
{
    take_either(json, '-', '-');
    if (!take_either(json, '0', '0'))
        take_digits(json);
    if (take_either(json, '.', '.'))
        take_digits(json);
    if (take_either(json, 'e', 'E')) {
        take_either(json, '+', '-');
        take_digits(json);
    }
}

static void take_value(struct cursor *json, int depth)
{
    uint8_t start = scanner_peek(json);
    const char *word = start == 't'   ? "true"
                       : start == 'f' ? "false"
                       : start == 'n' ? "null"
                                      : NULL;
    if (depth > DEPTH_MAX || (word && !slice_is(cursor_take(json, strlen(word)), word))) {
        cursor_fail(json);
    } else if (scanner_accept(json, '"')) {
        take_rest_of_string(json, false);
    } else if (start == '{' || start == '[') {
        for (bool first = true; scanner_member(json, start == '{' ? "{}" : "[]", &first);) {
            if (start == '{') {
                scanner_expect(json, '"');
                take_rest_of_string(json, false);
                scanner_expect(json, ':');
            }
            take_value(json, depth + 1);
        }
    } else if (word == NULL) {
        take_number(json);
    }
}

struct slice scanner_value(struct cursor *json)
{
    scanner_peek(json);
    const uint8_t *start = json->at;
    take_value(json, 0);
    return slice_make(start, (size_t)(json->at - start));
}
