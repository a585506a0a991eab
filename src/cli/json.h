/* Writing JSON values, quickly enough for every record. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"
#include "cli/block.h"

/* Appends `text` in quotes. If it is not UTF-8, appends nothing and returns false. */
bool json_put_string(struct buffer *out, struct slice text);

/* The same with no quotes, and leaving what it had appended when it fails. */
bool json_put_characters(struct buffer *out, struct slice text);

/* How many bytes at the start of `text` are ASCII that stands for itself in a string. */
static inline size_t json_plain_size(struct slice text)
{
    size_t size = 0;
    while (text.size >= sizeof(block) && size < text.size) {
        size = MIN(size, text.size - sizeof(block)); /* the last overlaps the one before */
        block bytes = block_load(text.data + size);
        uint32_t special =
            block_bits((bytes < ' ') | (bytes == '"') | (bytes == '\\') | (bytes == 0x7f));
        if (special)
            return size + (size_t)__builtin_ctz(special);
        size += sizeof(block);
    }
    for (; size < text.size; size++) {
        uint8_t byte = text.data[size];
        if (byte < ' ' || byte == '"' || byte == '\\' || byte >= 0x7f)
            break;
    }
    return size;
}

void json_put_integer(struct buffer *out, int64_t number);
