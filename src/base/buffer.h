/* Growing bytes. A zeroed buffer is empty and ready; pointers into it last
 * until it next grows. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "base/slice.h"

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void buffer_free(struct buffer *buffer);

/* Use buffer_reserve(). */
void buffer_grow(struct buffer *buffer, size_t room);

/* Removes the first `count` bytes. */
void buffer_discard(struct buffer *buffer, size_t count);

PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *text, ...);

/* Never the null slice. */
static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return buffer->data ? slice_make(buffer->data, buffer->size) : slice_text("");
}

/* Room for `room` more bytes. The caller adds what it used to `size`. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t room)
{
    if (__builtin_expect(buffer->data == NULL || room > buffer->capacity - buffer->size, 0))
        buffer_grow(buffer, room);
    return buffer->data + buffer->size;
}

/* Adds `count` bytes for the caller to fill in. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t count)
{
    uint8_t *at = buffer_reserve(buffer, count);
    buffer->size += count;
    return at;
}

static inline void buffer_append(struct buffer *buffer, struct slice bytes)
{
    if (bytes.size > 0)
        memcpy(buffer_extend(buffer, bytes.size), bytes.data, bytes.size);
}

static inline void buffer_assign(struct buffer *buffer, struct slice bytes)
{
    buffer->size = 0;
    buffer_append(buffer, bytes);
}

static inline void buffer_put_byte(struct buffer *buffer, uint8_t value)
{
    *buffer_extend(buffer, 1) = value;
}

static inline void buffer_put_int16(struct buffer *buffer, int16_t value)
{
    bytes_store16(buffer_extend(buffer, 2), value);
}

static inline void buffer_put_int32(struct buffer *buffer, int32_t value)
{
    bytes_store32(buffer_extend(buffer, 4), value);
}

static inline void buffer_put_int64(struct buffer *buffer, int64_t value)
{
    bytes_store64(buffer_extend(buffer, 8), value);
}

static inline void buffer_put_uvarint(struct buffer *buffer, uint64_t value)
{
    uint8_t *at = buffer_reserve(buffer, BYTES_VARINT_MAX);
    buffer->size += (size_t)(bytes_store_uvarint(at, value) - at);
}

/* The contents as a C string, which lasts until the buffer changes. */
static inline const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (const char *)buffer->data;
}
