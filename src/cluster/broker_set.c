#include "cluster/broker_set.h"

#include <string.h>

struct broker_set broker_set_from(const int32_t *ids, int32_t count)
{
    struct broker_set set = {0};
    for (int32_t i = 0; i < count && i < (int32_t)COUNT_OF(set.ids); i++)
        broker_set_add(&set, ids[i]);
    return set;
}

bool broker_set_has(const struct broker_set *set, int32_t id)
{
    BROKER_SET_EACH (member, *set)
        if (member == id)
            return true;
    return false;
}

void broker_set_add(struct broker_set *set, int32_t id)
{
    if (!broker_set_has(set, id) && set->count < (int32_t)COUNT_OF(set->ids))
        set->ids[set->count++] = id;
}

bool broker_set_remove(struct broker_set *set, int32_t id)
{
    int32_t count = set->count;
    *set = broker_set_minus(set, &(struct broker_set){1, {id}});
    return set->count < count;
}

struct broker_set broker_set_union(const struct broker_set *a, const struct broker_set *b)
{
    struct broker_set result = *a;
    BROKER_SET_EACH (id, *b)
        broker_set_add(&result, id);
    return result;
}

static struct broker_set select_from(const struct broker_set *a, const struct broker_set *b,
                                     bool in_b)
{
    struct broker_set result = {0};
    BROKER_SET_EACH (id, *a)
        if (broker_set_has(b, id) == in_b)
            result.ids[result.count++] = id;
    return result;
}

struct broker_set broker_set_common(const struct broker_set *a, const struct broker_set *b)
{
    return select_from(a, b, true);
}

struct broker_set broker_set_minus(const struct broker_set *a, const struct broker_set *b)
{
    return select_from(a, b, false);
}

bool broker_set_equal(const struct broker_set *a, const struct broker_set *b)
{
    return a->count == b->count && memcmp(a->ids, b->ids, (size_t)a->count * sizeof *a->ids) == 0;
}
