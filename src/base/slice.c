#include "base/slice.h"

#include "base/memory.h"

#include <ctype.h>

char *slice_to_string(struct slice slice)
{
    char *text = memory_zeroed(slice.size + 1, 1);
    return slice.size > 0 ? memcpy(text, slice.data, slice.size) : text;
}

struct slice slice_copy(struct slice slice)
{
    return slice_make(slice_to_string(slice), slice.size);
}

void slice_free(struct slice slice)
{
    memory_free((void *)slice.data);
}

struct slice slice_trim(struct slice slice)
{
    while (slice.size > 0 && isspace(slice.data[0]))
        slice = slice_after(slice, 1);
    while (slice.size > 0 && isspace(slice.data[slice.size - 1]))
        slice.size--;
    return slice;
}

bool slice_split(struct slice *rest, char separator, struct slice *part)
{
    if (rest->data == NULL)
        return false;
    const uint8_t *found = memchr(rest->data, separator, rest->size);
    *part = slice_make(rest->data, found ? (size_t)(found - rest->data) : rest->size);
    *rest = found ? slice_after(*rest, part->size + 1) : SLICE_NULL;
    return true;
}

bool slice_to_int64(struct slice slice, int64_t *value)
{
    bool negative = slice.size > 0 && slice.data[0] == '-';
    if (slice.size == (negative ? 1 : 0))
        return false;
    int64_t sum = 0;
    for (size_t i = negative; i < slice.size; i++) {
        int digit = slice.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, negative ? -digit : digit, &sum))
            return false;
    }
    *value = sum;
    return true;
}

int slice_compare(struct slice a, struct slice b)
{
    int order = a.size && b.size ? memcmp(a.data, b.data, a.size < b.size ? a.size : b.size) : 0;
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}
