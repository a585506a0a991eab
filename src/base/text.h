/* Keeping other people's bytes from acting on a terminal or a log. */
#pragma once

#include "base/buffer.h"

/* The length of the well-formed UTF-8 character that starts `bytes`, or 0. */
size_t text_character_size(struct slice bytes);

/* Appends `bytes`, with control characters (but tab) and whatever is not UTF-8
 * written as \n, \r or \xHH. */
void text_escape(struct buffer *out, struct slice bytes);
