/* Looking at 16 bytes at once, with the compiler's vectors. */
#pragma once

#include "base/bytes.h"

/* Signed, so bytes from 0x80 on are below zero. Comparing two gives a third, of 0 and -1. */
typedef int8_t block __attribute__((vector_size(16)));

static inline block block_load(const uint8_t *at)
{
    block bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* A bit for each byte of a comparison's result, the first byte's lowest. */
static inline uint32_t block_bits(block result)
{
#ifdef __SSE2__
    return (uint32_t)__builtin_ia32_pmovmskb128((char __attribute__((vector_size(16))))result);
#else
    uint64_t halves[2];
    memcpy(halves, &result, sizeof halves);
    for (int i = 0; i < 2; i++) /* the product gathers each byte's top bit in its own top byte */
        halves[i] = (le64toh(halves[i]) & 0x8080808080808080) * 0x0002040810204081 >> 56;
    return (uint32_t)(halves[0] | halves[1] << 8);
#endif
}
