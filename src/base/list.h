/* Intrusive doubly linked lists. A zeroed list is empty and a zeroed link is in
 * no list. A link knows its list, so it can leave without being told which. */
#pragma once

#include "base/memory.h"

#include <assert.h>

struct list {
    struct list_link *first;
    struct list_link *last;
    size_t count;
};

struct list_link {
    struct list_link *next;
    struct list_link *previous;
    struct list *list;
};

void list_append(struct list *list, struct list_link *link);
void list_prepend(struct list *list, struct list_link *link);

/* Does nothing to a link that is in no list. */
void list_remove(struct list_link *link);

/* Removes and returns the first link, or NULL. */
struct list_link *list_shift(struct list *list);

static inline void *list_item(struct list_link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define LIST_ITEM(link, type, member) ((type *)list_item(link, offsetof(type, member)))
#define LIST_SHIFT(list, type, member) LIST_ITEM(list_shift(list), type, member)

/* Loops with `item` pointing at each element. The body may remove `item`, but no other. */
#define LIST_EACH(item, list, type, member)                                                        \
    for (type *item = LIST_ITEM((list)->first, type, member), *item##_next = NULL;                 \
         item && (item##_next = LIST_ITEM(item->member.next, type, member), true);                 \
         item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */
