/* Memory that is freed all at once: the parts of one message. A zeroed arena is
 * empty and ready. */
#pragma once

#include "base/memory.h"
#include "base/slice.h"

struct arena {
    struct arena_block *blocks;
    size_t size_bytes; /* handed out so far */
};

/* Zeroed, and aligned for any type. */
NEVER_NULL void *arena_allocate(struct arena *arena, size_t count, size_t size);

#define ARENA_NEW(arena, type) ((type *)arena_allocate(arena, 1, sizeof(type)))

/* Copies are followed by a NUL, so text can serve as a C string. Null stays null. */
struct slice arena_copy(struct arena *arena, struct slice slice);
PRINTF_LIKE(2, 3) struct slice arena_printf(struct arena *arena, const char *text, ...);

void arena_free(struct arena *arena);
