#include "base/array.h"

#include <assert.h>
#include <string.h>

void *array_make_room(void *items, int32_t count, int32_t *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    assert(count < INT32_MAX / 2);
    *capacity = MAX(count * 2, 2);
    return memory_resize(items, (size_t)*capacity, size);
}

void *array_open(void *items, int32_t *count, int32_t index, size_t size)
{
    assert(index >= 0 && index <= *count);
    char *slot = (char *)items + (size_t)index * size;
    memmove(slot + size, slot, (size_t)(*count - index) * size);
    ++*count;
    return memset(slot, 0, size);
}

void array_close(void *items, int32_t *count, int32_t index, int32_t number, size_t size)
{
    assert(index >= 0 && number >= 0 && index + number <= *count);
    if (number == 0)
        return;
    char *slot = (char *)items + (size_t)index * size;
    *count -= number;
    memmove(slot, slot + (size_t)number * size, (size_t)(*count - index) * size);
}

int32_t array_rank(const void *items, int32_t count, size_t size, size_t member, int64_t key)
{
    int32_t low = 0;
    int32_t high = count;
    while (low < high) {
        int32_t middle = low + (high - low) / 2;
        int64_t value;
        memcpy(&value, (const char *)items + (size_t)middle * size + member, sizeof value);
        if (value <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
