/* Backslash escapes in the separators and formats that options take. */
#pragma once

#include "base/buffer.h"

/* Appends `text` with \n, \r, \t, \0, \xHH and \\ replaced. Any other backslash stands for itself.
 */
void escapes_expand(struct buffer *out, struct slice text);

/* The value of a hexadecimal digit, or -1. */
static inline int escapes_hex_digit(int character)
{
    int letter = character | 0x20;
    return character >= '0' && character <= '9' ? character - '0'
           : letter >= 'a' && letter <= 'f'     ? letter - 'a' + 10
                                                : -1;
}
