/* The one bounds-checked reader for input.
 *
 * A read past the end returns zero and marks the cursor as failed, and every
 * later read fails too. So a parser reads all its fields and checks once. */
#pragma once

#include "base/bytes.h"
#include "base/slice.h"

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline struct cursor cursor_over(struct slice slice)
{
    const uint8_t *start = slice.data ? slice.data : (const uint8_t *)"";
    return (struct cursor){start, start + slice.size, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline struct slice cursor_rest(const struct cursor *cursor)
{
    return slice_make(cursor->at, cursor_left(cursor));
}

/* Whether everything was read, with nothing missing and nothing left over. */
static inline bool cursor_finished(const struct cursor *cursor)
{
    return !cursor->failed && cursor->at == cursor->end;
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->at = cursor->end;
}

/* The next `size` bytes, or the null slice. */
static inline struct slice cursor_take(struct cursor *cursor, uint64_t size)
{
    if (__builtin_expect(size > cursor_left(cursor), 0)) {
        cursor_fail(cursor);
        return SLICE_NULL;
    }
    cursor->at += size;
    return slice_make(cursor->at - size, size);
}

/* As cursor_take(), where a size of -1 stands for null. */
static inline struct slice cursor_take_nullable(struct cursor *cursor, int64_t size)
{
    return size == -1 ? SLICE_NULL : cursor_take(cursor, (uint64_t)size);
}

static inline int8_t cursor_int8(struct cursor *cursor)
{
    const uint8_t *at = cursor_take(cursor, 1).data;
    return (int8_t)(at ? *at : 0);
}

static inline int16_t cursor_int16(struct cursor *cursor)
{
    const uint8_t *at = cursor_take(cursor, 2).data;
    return (int16_t)(at ? bytes_load16(at) : 0);
}

static inline int32_t cursor_int32(struct cursor *cursor)
{
    const uint8_t *at = cursor_take(cursor, 4).data;
    return at ? bytes_load32(at) : 0;
}

static inline int64_t cursor_int64(struct cursor *cursor)
{
    const uint8_t *at = cursor_take(cursor, 8).data;
    return at ? bytes_load64(at) : 0;
}

__attribute__((always_inline)) static inline uint64_t cursor_uvarint(struct cursor *cursor)
{
    /* Lengths and deltas in records nearly always fit three bytes. */
    if (__builtin_expect(cursor_left(cursor) >= 1 && cursor->at[0] < 0x80, 1))
        return *cursor->at++;
    if (__builtin_expect(cursor_left(cursor) >= 3, 1)) {
        const uint8_t *at = cursor->at;
        if (at[1] < 0x80) {
            cursor->at += 2;
            return (at[0] & 0x7fU) | (uint64_t)at[1] << 7;
        }
        if (at[2] < 0x80) {
            cursor->at += 3;
            return (at[0] & 0x7fU) | (at[1] & 0x7fU) << 7 | (uint64_t)at[2] << 14;
        }
    }
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

__attribute__((always_inline)) static inline int64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = cursor_uvarint(cursor);
    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}
