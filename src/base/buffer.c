#include "base/buffer.h"

#include "base/memory.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

void buffer_free(struct buffer *buffer)
{
    memory_free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_grow(struct buffer *buffer, size_t room)
{
    size_t doubled = MAX(buffer->capacity * 2, 256);
    buffer->capacity = MAX(buffer->size + room, doubled);
    buffer->data = memory_resize(buffer->data, buffer->capacity, 1);
}

void buffer_discard(struct buffer *buffer, size_t count)
{
    assert(count <= buffer->size);
    buffer->size -= count;
    if (count > 0)
        memmove(buffer->data, buffer->data + count, buffer->size);
}

void buffer_printf(struct buffer *buffer, const char *text, ...)
{
    for (size_t room = 64;;) {
        char *at = (char *)buffer_reserve(buffer, room);
        va_list arguments;
        va_start(arguments, text);
        int length = vsnprintf(at, room, text, arguments);
        va_end(arguments);
        assert(length >= 0);
        if ((size_t)length < room) {
            buffer->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}
