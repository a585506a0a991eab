#include "cluster/replica_list.h"

static int64_t key_of(int64_t partition, int64_t broker)
{
    return partition << 32 | broker;
}

static bool parse_id(struct slice text, int64_t *id)
{
    return slice_to_int64(slice_trim(text), id) && *id >= 0 && *id <= INT32_MAX;
}

bool replica_list_parse(struct replica_list *list, struct slice text)
{
    replica_list_free(list);
    if (text.size > REPLICA_LIST_MAX_BYTES)
        return false;
    text = slice_trim(text);
    list->all = slice_is(text, "*");
    if (list->all || text.size == 0)
        return true;
    for (struct slice member, first; slice_split(&text, ',', &member);) {
        int64_t partition;
        int64_t broker;
        if (!slice_split(&member, ':', &first) || !parse_id(first, &partition) ||
            !parse_id(member, &broker)) {
            replica_list_free(list);
            return false;
        }
        int32_t rank = ARRAY_RANK(list->members, key, key_of(partition, broker));
        ARRAY_INSERT(list->members, rank)->key = key_of(partition, broker);
    }
    return true;
}

bool replica_list_has(const struct replica_list *list, int32_t partition, int32_t broker)
{
    int32_t rank = ARRAY_RANK(list->members, key, key_of(partition, broker));
    return list->all ||
           (rank > 0 && list->members.items[rank - 1].key == key_of(partition, broker));
}

void replica_list_free(struct replica_list *list)
{
    ARRAY_FREE(list->members);
    list->all = false;
}

void replica_list_print(struct buffer *text, int32_t partition, struct broker_set brokers)
{
    BROKER_SET_EACH (id, brokers)
        buffer_printf(text, "%s%d:%d", text->size > 0 ? "," : "", partition, id);
}

struct slice replica_list_setting(const struct buffer *text)
{
    return text->size > REPLICA_LIST_MAX_BYTES ? slice_text("*")
           : text->size > 0                    ? buffer_slice(text)
                                               : SLICE_NULL;
}
