/* Typed growing arrays. A zeroed array is empty and ready; pointers to its
 * items last until it next changes. The macros evaluate `array` more than once. */
#pragma once

#include "base/memory.h"

#include <stdint.h>

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        int32_t count;                                                                             \
        int32_t capacity;                                                                          \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression) */

/* Loops with `item` pointing at each element. */
#define ARRAY_EACH(item, array)                                                                    \
    for (__typeof__(*(array).items) *item = (array).items;                                         \
         (array).count > 0 && item < (array).items + (array).count; item++)

/* Opens a zeroed slot at `index` and returns a pointer to it. */
#define ARRAY_INSERT(array, index)                                                                 \
    ((array).items =                                                                               \
         array_make_room((array).items, (array).count, &(array).capacity, sizeof *(array).items),  \
     (__typeof__((array).items))array_open((array).items, &(array).count, index,                   \
                                           sizeof *(array).items))

#define ARRAY_REMOVE(array, index, number)                                                         \
    array_close((array).items, &(array).count, index, number, sizeof *(array).items)

/* Makes `array` a heap copy of `source`, which may be an array in a message. */
#define ARRAY_ASSIGN(array, source)                                                                \
    ((array).count = (array).capacity = MAX((source).count, 0), memory_free((array).items),        \
     (array).items = memory_copy((source).items, (size_t)(array).count * sizeof *(array).items))

/* In an array sorted by the int64_t `member`, the number of items whose member is at most `key`. */
#define ARRAY_RANK(array, member, key)                                                             \
    ((array).count == 0 ? 0                                                                        \
                        : array_rank((array).items, (array).count, sizeof *(array).items,          \
                                     offsetof(__typeof__(*(array).items), member), key))

/* NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression) */

#define ARRAY_PUSH(array) ARRAY_INSERT(array, (array).count)
#define ARRAY_LAST(array) ((array).items[(array).count - 1])
#define ARRAY_FREE(array)                                                                          \
    (memory_free((array).items), (array).items = NULL, (array).count = (array).capacity = 0)

NEVER_NULL void *array_make_room(void *items, int32_t count, int32_t *capacity, size_t size);
__attribute__((returns_nonnull)) void *array_open(void *items, int32_t *count, int32_t index,
                                                  size_t size);
void array_close(void *items, int32_t *count, int32_t index, int32_t number, size_t size);
int32_t array_rank(const void *items, int32_t count, size_t size, size_t member, int64_t key);
