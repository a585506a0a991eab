#include "cli/escapes.h"

void escapes_expand(struct buffer *out, struct slice text)
{
    static const char names[] = "nrt0\\";
    static const char meanings[] = "\n\r\t\0\\";
    while (text.size > 0) {
        const uint8_t *at = text.data;
        bool escape = at[0] == '\\' && text.size > 1;
        const char *name = escape ? memchr(names, at[1], sizeof names - 1) : NULL;
        bool hex = escape && at[1] == 'x' && text.size > 3 && escapes_hex_digit(at[2]) >= 0 &&
                   escapes_hex_digit(at[3]) >= 0;
        int byte = name  ? meanings[name - names]
                   : hex ? 16 * escapes_hex_digit(at[2]) + escapes_hex_digit(at[3])
                         : at[0];
        buffer_put_byte(out, (uint8_t)byte);
        text = slice_after(text, name ? 2 : hex ? 4 : 1);
    }
}
