/* Writing JSON values, quickly enough for every record. */
#pragma once

#include "base/buffer.h"

/* Appends `text` in quotes. If it is not UTF-8, appends nothing and returns false. */
bool json_put_string(struct buffer *out, struct slice text);

/* The same with no quotes, and leaving what it had appended when it fails. */
bool json_put_characters(struct buffer *out, struct slice text);

/* How many bytes at the start of `text` are ASCII that stands for itself in a string. */
size_t json_plain_size(struct slice text);

void json_put_integer(struct buffer *out, int64_t number);
