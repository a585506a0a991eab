#include "cli/json.h"

#include "base/text.h"

static void put_escape(struct buffer *out, uint8_t code)
{
    static const char letters[256] = {
        ['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    static const char hex[] = "0123456789abcdef";
    if (letters[code])
        buffer_append(out, slice_make((char[]){'\\', letters[code]}, 2));
    else
        buffer_append(out,
                      slice_make((char[]){'\\', 'u', '0', '0', hex[code >> 4], hex[code & 15]}, 6));
}

bool json_put_characters(struct buffer *out, struct slice text)
{
    while (text.size > 0) {
        size_t size = json_plain_size(text);
        buffer_append(out, slice_make(text.data, size));
        text = slice_after(text, size);
        if (text.size == 0)
            break;
        size = text_character_size(text);
        if (size == 0)
            return false;
        /* Terminals obey U+0080 to U+009F, so those are escaped as well. */
        if (size == 1 || (text.data[0] == 0xc2 && text.data[1] < 0xa0))
            put_escape(out, text.data[size - 1]);
        else
            buffer_append(out, slice_make(text.data, size));
        text = slice_after(text, size);
    }
    return true;
}

bool json_put_string(struct buffer *out, struct slice text)
{
    size_t start = out->size;
    buffer_put_byte(out, '"');
    bool valid = json_put_characters(out, text);
    buffer_put_byte(out, '"');
    if (!valid)
        out->size = start;
    return valid;
}

void json_put_integer(struct buffer *out, int64_t number)
{
    enum { DIGITS_MAX = 20 };
    /* Twice the room, so that the copy can be of a fixed size. */
    uint8_t digits[2 * DIGITS_MAX] = {0};
    uint8_t *at = digits + DIGITS_MAX;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    for (; rest >= 100; rest /= 100) {
        unsigned pair = (unsigned)(rest % 100);
        *--at = (uint8_t)('0' + pair % 10);
        *--at = (uint8_t)('0' + pair / 10);
    }
    *--at = (uint8_t)('0' + rest % 10);
    if (rest >= 10)
        *--at = (uint8_t)('0' + rest / 10);
    if (number < 0)
        *--at = '-';
    memcpy(buffer_reserve(out, DIGITS_MAX), at, DIGITS_MAX);
    out->size += (size_t)(digits + DIGITS_MAX - at);
}
