/* memory.h in the simulated world: each block is on its process's list, and dies with it. */
#include "fault/world/inside.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

struct block {
    struct list_link link;
    alignas(max_align_t) uint8_t bytes[];
};

static void *adopt(struct block *block, struct list *owner)
{
    CHECK(block != NULL);
    block->link = (struct list_link){0};
    if (owner)
        list_append(owner, &block->link);
    return block->bytes;
}

static struct block *disown(void *bytes)
{
    struct block *block = CONTAINER_OF(bytes, struct block, bytes);
    list_remove(&block->link);
    return block;
}

static size_t product(size_t count, size_t size)
{
    CHECK(size == 0 || count <= SIZE_MAX / 2 / size);
    return count * size;
}

void *memory_allocate(size_t size)
{
    /* A byte at least, since the leak checker takes a pointer past a block for none. */
    return adopt(malloc(sizeof(struct block) + MAX(size, 1)),
                 world.running ? &world.running->blocks : NULL);
}

void *memory_zeroed(size_t count, size_t size)
{
    return memset(memory_allocate(product(count, size)), 0, count * size);
}

/* A block keeps its owner, whoever makes it grow. */
void *memory_resize(void *block, size_t count, size_t size)
{
    if (block == NULL)
        return memory_allocate(product(count, size));
    struct list *owner = CONTAINER_OF(block, struct block, bytes)->link.list;
    size_t total = sizeof(struct block) + MAX(product(count, size), 1);
    return adopt(realloc(disown(block), total), owner);
}

void *memory_copy(const void *source, size_t size)
{
    return memcpy(memory_allocate(size), size > 0 ? source : "", size);
}

char *memory_printf(const char *text, ...)
{
    char *plain;
    va_list arguments;
    va_start(arguments, text);
    int length = vasprintf(&plain, text, arguments);
    va_end(arguments);
    CHECK(length >= 0);
    char *result = memory_copy(plain, (size_t)length + 1);
    free(plain);
    return result;
}

void memory_free(void *block)
{
    if (block)
        free(disown(block));
}

/* These two only tune the real allocator. */
void memory_keep_warm(void)
{
}

void memory_trim(void)
{
}

/* Leaked blocks are let go of unfreed, so that the leak checker says where they came from. */
size_t memory_forget(struct process *process, bool leaked)
{
    size_t count = process->blocks.count;
    for (struct block *block; (block = LIST_SHIFT(&process->blocks, struct block, link));)
        if (!leaked)
            free(block);
    return count;
}

/* The codecs' libraries allocate for themselves, so a killed process cannot give that back. */
const char *__lsan_default_suppressions(void); /* NOLINT(bugprone-reserved-identifier) */
const char *__lsan_default_suppressions(void)  /* NOLINT(bugprone-reserved-identifier) */
{
    return "leak:libzstd.so\nleak:liblz4.so\n";
}
