#include "client/topic_list.h"

#include "cluster/shippers.h"

#include <stdlib.h>

bool topic_list_announce(struct client *client, char *const *names, int32_t count,
                         struct error *error)
{
    for (int32_t i = 0; i < count; i++) {
        if (!kafka_topic_name_check(slice_text(names[i]), error))
            return false;
        catalog_add(client, slice_text(names[i]));
    }
    return true;
}

static int compare_topics(const void *a, const void *b)
{
    return strcmp((*(struct catalog_topic *const *)a)->name,
                  (*(struct catalog_topic *const *)b)->name);
}

/* To a broker, the shippers' topic is like any that a client made. */
bool topic_list_is_internal(const struct catalog_topic *topic)
{
    return topic->internal || strcmp(topic->name, SHIPPERS_TOPIC) == 0;
}

bool topic_list_find(struct client *client, char *const *names, int32_t count, bool internal,
                     struct topic_list *list, struct error *error)
{
    if (!topic_list_announce(client, names, count, error))
        return false;
    if (count == 0 && !catalog_load(client, CATALOG_ALL, error))
        return false;
    for (int32_t i = 0; i < count; i++)
        if (catalog_find(client, names[i], false, error) == NULL)
            return false;
    TABLE_EACH (topic, &client->catalog.topics, struct catalog_topic)
        if (count > 0 || internal || !topic_list_is_internal(topic))
            *ARRAY_PUSH(list->topics) = topic;
    if (list->topics.count > 1)
        qsort(list->topics.items, (size_t)list->topics.count, sizeof(struct catalog_topic *),
              compare_topics);
    return true;
}

bool topic_list_spans(struct client *client, char *const *names, int32_t count, bool internal,
                      struct spans *spans, struct error *error)
{
    struct topic_list found = {0};
    if (!topic_list_find(client, names, count, internal, &found, error))
        return false;
    ARRAY_EACH (topic, found.topics)
        for (int32_t i = 0; i < (*topic)->partitions.count; i++)
            *ARRAY_PUSH(spans->list) = (struct span){.topic = (*topic)->name, .partition = i};
    ARRAY_FREE(found.topics);
    return true;
}
