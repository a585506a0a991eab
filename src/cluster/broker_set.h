/* A few broker ids, in order, as a plain value. Zeroed is empty. */
#pragma once

#include "base/memory.h"

#include <stdint.h>

#define REPLICAS_MAX 8

struct broker_set {
    int32_t count;
    int32_t ids[2 * REPLICAS_MAX]; /* a move holds the old replicas and the new */
};

/* Loops with `id` taking each member's value. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define BROKER_SET_EACH(id, set)                                                                   \
    for (int32_t id##_index = 0, id;                                                               \
         id##_index < (set).count && (id = (set).ids[id##_index], true); id##_index++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Between a set and an array in a message, which then points into the set. */
#define BROKER_SET_FROM(array) broker_set_from((array).items, (array).count)
#define BROKER_SET_LEND(array, set)                                                                \
    ((array).items = (int32_t *)(set).ids, (array).count = (set).count)

/* Repeats are dropped, and so is what does not fit. */
struct broker_set broker_set_from(const int32_t *ids, int32_t count);

bool broker_set_has(const struct broker_set *set, int32_t id);
void broker_set_add(struct broker_set *set, int32_t id);

/* Says whether it was there. */
bool broker_set_remove(struct broker_set *set, int32_t id);

/* All three keep the order of `a`. */
struct broker_set broker_set_union(const struct broker_set *a, const struct broker_set *b);
struct broker_set broker_set_common(const struct broker_set *a, const struct broker_set *b);
struct broker_set broker_set_minus(const struct broker_set *a, const struct broker_set *b);

/* The same members in the same order. */
bool broker_set_equal(const struct broker_set *a, const struct broker_set *b);
