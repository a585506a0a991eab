/* Big-endian and variable-length integers in raw memory. Nothing here checks
 * bounds: input goes through cursor.h, and output through buffer.h. */
#pragma once

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define BYTES_VARINT_MAX 10

#define BYTES_ACCESSORS(bits)                                                                      \
    static inline int##bits##_t bytes_load##bits(const uint8_t *at)                                \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        memcpy(&value, at, sizeof value);                                                          \
        return (int##bits##_t)be##bits##toh(value);                                                \
    }                                                                                              \
    static inline void bytes_store##bits(uint8_t *at, int##bits##_t value)                         \
    {                                                                                              \
        uint##bits##_t swapped = htobe##bits((uint##bits##_t)value);                               \
        memcpy(at, &swapped, sizeof swapped);                                                      \
    }

BYTES_ACCESSORS(16)
BYTES_ACCESSORS(32)
BYTES_ACCESSORS(64)

/* Seven bits a byte, lowest first. Returns the end of what it wrote. */
static inline uint8_t *bytes_store_uvarint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* Maps 0, -1, 1, -2 to 0, 1, 2, 3, so that small negative numbers stay short. */
static inline uint64_t bytes_zigzag(int64_t value)
{
    return ((uint64_t)value * 2) ^ (value < 0 ? UINT64_MAX : 0);
}

static inline uint8_t *bytes_store_varint(uint8_t *at, int64_t value)
{
    return bytes_store_uvarint(at, bytes_zigzag(value));
}

static inline size_t bytes_varint_size(int64_t value)
{
    return (size_t)(70 - __builtin_clzll(bytes_zigzag(value) | 1)) / 7;
}
