#include "base/list.h"

void list_append(struct list *list, struct list_link *link)
{
    assert(link->list == NULL);
    *link = (struct list_link){.previous = list->last, .list = list};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    list->count++;
}

void list_prepend(struct list *list, struct list_link *link)
{
    assert(link->list == NULL);
    *link = (struct list_link){.next = list->first, .list = list};
    *(list->first ? &list->first->previous : &list->last) = link;
    list->first = link;
    list->count++;
}

void list_remove(struct list_link *link)
{
    struct list *list = link->list;
    if (list == NULL)
        return;
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    list->count--;
    *link = (struct list_link){0};
}

struct list_link *list_shift(struct list *list)
{
    struct list_link *link = list->first;
    if (link)
        list_remove(link);
    return link;
}
