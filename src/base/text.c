#include "base/text.h"

size_t text_character_size(struct slice bytes)
{
    if (bytes.size == 0)
        return 0;
    uint8_t lead = bytes.data[0];
    if (lead < 0x80)
        return 1;
    size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || size > bytes.size)
        return 0;
    uint32_t code = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes.data[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes.data[i] & 0x3fU);
    }
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[size] || code > 0x10ffff || surrogate ? 0 : size;
}

static bool is_control(const uint8_t *character)
{
    if (character[0] == 0xc2)
        return character[1] < 0xa0; /* terminals obey U+0080 to U+009F too */
    return (character[0] < 0x20 && character[0] != '\t') || character[0] == 0x7f;
}

void text_escape(struct buffer *out, struct slice bytes)
{
    while (bytes.size > 0) {
        size_t size = text_character_size(bytes);
        if (size > 0 && !is_control(bytes.data)) {
            buffer_append(out, slice_make(bytes.data, size));
        } else {
            size = 1;
            if (bytes.data[0] == '\n' || bytes.data[0] == '\r')
                buffer_printf(out, "\\%c", bytes.data[0] == '\n' ? 'n' : 'r');
            else
                buffer_printf(out, "\\x%02x", bytes.data[0]);
        }
        bytes = slice_after(bytes, size);
    }
}

struct slice text_percent_byte(const uint8_t *byte)
{
    const char *code = *byte == '%' ? "%25" : *byte == '/' ? "%2F" : *byte == ':' ? "%3A" : NULL;
    return code ? slice_text(code) : slice_make(byte, 1);
}

char *text_percent(struct slice name)
{
    struct buffer out = {0};
    for (size_t i = 0; i < name.size; i++)
        buffer_append(&out, text_percent_byte(name.data + i));
    buffer_put_byte(&out, '\0');
    return (char *)out.data;
}
