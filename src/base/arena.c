#include "base/arena.h"

#include <assert.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>

/* The first block fits the allocator's per-thread cache, and most messages. */
#define FIRST_BLOCK_BYTES 960
#define LARGEST_BLOCK_BYTES (256 * KIB)

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t capacity;
    alignas(max_align_t) uint8_t bytes[];
};

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    assert(size == 0 || count <= SIZE_MAX / 2 / size);
    size_t needed = roundup(count * size, alignof(max_align_t));
    struct arena_block *block = arena->blocks;
    if (block == NULL || needed > block->capacity - block->used) {
        size_t usual = MIN(MAX(arena->size_bytes, FIRST_BLOCK_BYTES), LARGEST_BLOCK_BYTES);
        size_t capacity = MAX(needed, usual);
        block = memory_allocate(sizeof *block + capacity);
        *block = (struct arena_block){.next = arena->blocks, .capacity = capacity};
        arena->blocks = block;
    }
    uint8_t *start = block->bytes + block->used;
    block->used += needed;
    arena->size_bytes += needed;
    return memset(start, 0, needed);
}

struct slice arena_copy(struct arena *arena, struct slice slice)
{
    if (slice.data == NULL)
        return slice;
    void *copy = arena_allocate(arena, slice.size + 1, 1);
    return slice_make(memcpy(copy, slice.data, slice.size), slice.size);
}

struct slice arena_printf(struct arena *arena, const char *text, ...)
{
    va_list arguments;
    va_start(arguments, text);
    int length = vsnprintf(NULL, 0, text, arguments);
    va_end(arguments);
    assert(length >= 0);
    char *result = arena_allocate(arena, (size_t)length + 1, 1);
    va_start(arguments, text);
    vsnprintf(result, (size_t)length + 1, text, arguments);
    va_end(arguments);
    return slice_make(result, (size_t)length);
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        memory_free(block);
    }
    arena->size_bytes = 0;
}
