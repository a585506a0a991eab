#include "log/window.h"

#include "base/disk.h"

#include <errno.h>

/* Short looks stay cheap, and long ones stay within the processor's cache. */
#define FIRST_STEP_BYTES (64 * KIB)
#define LONGEST_STEP_BYTES (512 * KIB)

/* Lays the patches over `size` bytes, of which the file gave `count`. Returns the new count. */
static size_t overlay(const struct patches *patches, uint8_t *bytes, int64_t position, size_t size,
                      size_t count)
{
    for (int32_t i = MAX(ARRAY_RANK(patches->list, position, position) - 1, 0);
         i < patches->list.count; i++) {
        const struct patch *patch = &patches->list.items[i];
        int64_t from = MAX(patch->position - position, 0);
        int64_t to = MIN(patch->position + (int64_t)patch->bytes.size - position, (int64_t)size);
        if (from >= (int64_t)size)
            break;
        if (from >= to)
            continue;
        if ((size_t)from > count)
            memset(bytes + count, 0, (size_t)from - count);
        memcpy(bytes + from, patch->bytes.data + (position + from - patch->position),
               (size_t)(to - from));
        count = MAX(count, (size_t)to);
    }
    return count;
}

static void fill(struct window *window, size_t size)
{
    int64_t position = window->position + (int64_t)window->bytes.size;
    window->step_bytes = MIN(MAX(window->step_bytes * 2, FIRST_STEP_BYTES), LONGEST_STEP_BYTES);
    size = MIN(MAX(size, window->step_bytes), (size_t)MAX(window->limit - position, 0));
    uint8_t *bytes = buffer_reserve(&window->bytes, size);
    ssize_t count = window->fd < 0 ? 0 : disk_read(window->fd, bytes, size, position);
    if (count < 0) {
        window->error_number = errno;
        return;
    }
    window->bytes.size += window->patches
                              ? overlay(window->patches, bytes, position, size, (size_t)count)
                              : (size_t)count;
}

struct slice window_at(struct window *window, int64_t position, size_t size)
{
    int64_t end = window->position + (int64_t)window->bytes.size;
    if (position < window->position || position > end) {
        window->position = end = position;
        window->bytes.size = 0;
    }
    if (position + (int64_t)size > end && end < window->limit) {
        buffer_discard(&window->bytes, (size_t)(position - window->position));
        window->position = position;
        fill(window, size - window->bytes.size);
    }
    return slice_after(buffer_slice(&window->bytes), (size_t)(position - window->position));
}

void window_close(struct window *window)
{
    if (window->fd >= 0)
        disk_close(window->fd);
    window->fd = -1;
    buffer_free(&window->bytes);
}

void patches_add(struct patches *patches, int64_t position, struct slice bytes)
{
    struct patch *last = patches->list.count > 0 ? &ARRAY_LAST(patches->list) : NULL;
    if (last == NULL || last->position + (int64_t)last->bytes.size != position) {
        last = ARRAY_PUSH(patches->list);
        last->position = position;
    }
    buffer_append(&last->bytes, bytes);
}

bool patches_write(const struct patches *patches, const char *path, struct error *error)
{
    int fd = disk_open(path, DISK_CREATE);
    bool written = fd >= 0;
    ARRAY_EACH (patch, patches->list)
        written = written && disk_write(fd, buffer_slice(&patch->bytes), patch->position);
    if (!written)
        error_format_system(error, "cannot replay the journal into %s", path);
    if (fd >= 0)
        disk_close(fd);
    return written;
}

void patches_free(struct patches *patches)
{
    ARRAY_EACH (patch, patches->list)
        buffer_free(&patch->bytes);
    ARRAY_FREE(patches->list);
}
