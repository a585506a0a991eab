/* A hash table from bytes to pointers. A zeroed table is empty and ready.
 *
 * Keys are not copied: each must last as long as its entry, and usually lies
 * inside the value. The hash is keyed, so clients cannot choose names that
 * collide; the order of a walk is arbitrary. */
#pragma once

#include "base/slice.h"

struct table {
    struct table_slot *slots;
    size_t capacity;
    size_t count;
    uint8_t secret[16];
};

void *table_get(const struct table *table, struct slice key);

/* Adds the entry, or replaces its key and value. The value must not be NULL. */
void table_put(struct table *table, struct slice key, void *value);

/* Returns the value that was there, or NULL. */
void *table_remove(struct table *table, struct slice key);

/* Frees the table, and neither keys nor values. */
void table_free(struct table *table);

/* The next value of a walk whose `position` starts at 0, or NULL at its end. */
void *table_next(const struct table *table, size_t *position);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* Loops over the values. The body must not add or remove entries. */
#define TABLE_EACH(item, table, type)                                                              \
    for (size_t item##_position = 0, item##_once = 1; item##_once; item##_once = 0)                \
        for (type * item; (item = table_next(table, &item##_position));)
/* NOLINTEND(bugprone-macro-parentheses) */
