/* Heap memory. Every size is bounded before it gets here, so running out ends
 * the process and callers never see NULL. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <sys/param.h> /* MIN and MAX */

#define KIB (1L << 10)
#define MIB (1L << 20)
#define GIB (1L << 30)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL void *memory_allocate(size_t size);
NEVER_NULL void *memory_zeroed(size_t count, size_t size);
NEVER_NULL void *memory_resize(void *block, size_t count, size_t size);
NEVER_NULL void *memory_copy(const void *source, size_t size);
NEVER_NULL PRINTF_LIKE(1, 2) char *memory_printf(const char *text, ...);
void memory_free(void *block);

/* A zeroed `type`. */
#define MEMORY_NEW(type) ((type *)memory_zeroed(1, sizeof(type)))

/* Makes the allocator keep freed blocks of batch size. By default it unmaps
 * them, and every batch then pays for its page faults. */
void memory_keep_warm(void);

/* Gives unused memory back to the system. */
void memory_trim(void);
