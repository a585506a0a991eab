#include "base/memory.h"

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *block)
{
    if (block == NULL) {
        fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
        _exit(EXIT_FAILURE);
    }
    return block;
}

void *memory_allocate(size_t size)
{
    return checked(malloc(MAX(size, 1)));
}

void *memory_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *memory_resize(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, MAX(count, 1), MAX(size, 1)));
}

void *memory_copy(const void *source, size_t size)
{
    void *copy = memory_allocate(size);
    return size > 0 ? memcpy(copy, source, size) : copy;
}

char *memory_printf(const char *text, ...)
{
    char *result = NULL;
    va_list arguments;
    va_start(arguments, text);
    int length = vasprintf(&result, text, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : result);
}

void memory_free(void *block)
{
    free(block);
}

void memory_keep_warm(void)
{
    mallopt(M_MMAP_THRESHOLD, 8 * MIB);
    mallopt(M_TRIM_THRESHOLD, 24 * MIB);
    mallopt(M_ARENA_MAX, 2);
}

void memory_trim(void)
{
    malloc_trim(0);
}
