/* Other people's bytes as text: reading them, and keeping them from acting on a terminal or a log.
 */
#pragma once

#include "base/buffer.h"

static inline bool text_starts_with(struct slice text, struct slice start)
{
    return text.size >= start.size && slice_equal(slice_make(text.data, start.size), start);
}

/* Without the byte-order mark that some editors put first. */
static inline struct slice text_unmarked(struct slice text)
{
    struct slice mark = slice_text("\xef\xbb\xbf");
    return text_starts_with(text, mark) ? slice_after(text, mark.size) : text;
}

/* The length of the well-formed UTF-8 character that starts `bytes`, or 0. */
size_t text_character_size(struct slice bytes);

/* Appends `bytes`, with control characters (but tab) and whatever is not UTF-8
 * written as \n, \r or \xHH. */
void text_escape(struct buffer *out, struct slice bytes);

/* What stands for a name's byte where '/' and ':' end the name: itself, or %HH for those and '%'.
 */
struct slice text_percent_byte(const uint8_t *byte);

/* The same for a whole name. The result is for memory_free(). */
char *text_percent(struct slice name);
