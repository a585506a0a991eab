/* Changing a topic's settings. */
#include "coord/internal.h"

static const struct config_key *find_key(struct slice name, struct refusal *refusal)
{
    refusal->code = KAFKA_INVALID_CONFIG;
    return config_find(name, false, &refusal->error);
}

bool configs_set(struct settings *settings, struct slice name, struct slice value,
                 struct refusal *refusal)
{
    const struct config_key *key = find_key(name, refusal);
    return key && settings_put(settings, key, value, &refusal->error);
}

/* Adds the words of `words` to a list, or takes them out of it. */
static bool edit_list(const struct coord *coord, struct settings *settings,
                      const struct config_key *key, struct slice words, bool add,
                      struct refusal *refusal)
{
    if (key->type != CONFIG_LIST)
        return refuse(refusal, KAFKA_INVALID_CONFIG, "%s is not a list", key->name);
    struct slice current = settings_get(settings, key);
    current = current.data ? current : settings_get(&coord->cluster.settings, key);
    current = current.data ? current : slice_text(key->initial);

    struct buffer list = {0};
    for (struct slice word; slice_split(&current, ',', &word);) {
        bool named = false;
        for (struct slice rest = words, other; slice_split(&rest, ',', &other);)
            named |= slice_equal(slice_trim(other), word);
        if (!named)
            buffer_printf(&list, "%s%.*s", list.size > 0 ? "," : "", SLICE_PRINT(word));
    }
    if (add)
        buffer_printf(&list, "%s%.*s", list.size > 0 ? "," : "", SLICE_PRINT(words));
    bool valid = settings_put(settings, key, buffer_slice(&list), &refusal->error);
    buffer_free(&list);
    return valid;
}

static bool edit(const struct coord *coord, struct settings *settings,
                 const struct incremental_alter_configs_request_config *asked,
                 struct refusal *refusal)
{
    const struct config_key *key = find_key(asked->name, refusal);
    if (key == NULL)
        return false;
    switch (asked->config_operation) {
    case KAFKA_CONFIG_SET:
        return settings_put(settings, key, asked->value, &refusal->error);
    case KAFKA_CONFIG_DELETE:
        settings_remove(settings, key);
        return true;
    case KAFKA_CONFIG_APPEND:
    case KAFKA_CONFIG_SUBTRACT:
        return edit_list(coord, settings, key, asked->value,
                         asked->config_operation == KAFKA_CONFIG_APPEND, refusal);
    default:
        return refuse(refusal, KAFKA_INVALID_REQUEST, "unknown operation %d",
                      asked->config_operation);
    }
}

static struct cluster_topic *find_topic(const struct coord *coord, int8_t type, struct slice name,
                                        struct refusal *refusal)
{
    struct cluster_topic *topic =
        type == KAFKA_RESOURCE_TOPIC ? cluster_topic(&coord->cluster, name) : NULL;
    if (type != KAFKA_RESOURCE_TOPIC)
        refuse(refusal, KAFKA_INVALID_REQUEST,
               "only a topic's settings change while running; give the others to --set");
    else if (topic == NULL)
        refuse(refusal, KAFKA_UNKNOWN_TOPIC_OR_PARTITION, "there is no topic %.*s",
               SLICE_PRINT(name));
    return topic;
}

static void store(struct coord *coord, struct cluster_topic *topic, const struct settings *settings)
{
    if (settings_equal(&topic->settings, settings))
        return;
    struct topic_record record = cluster_topic_record(topic);
    WIRE_BORROW(record.settings, settings->list);
    coord_record_topic(coord, cluster_put_topic(&coord->cluster, &record));
    election_settle_topic(coord, topic); /* min.insync.replicas bears on who is eligible */
}

void configs_alter(struct coord *coord, const struct coord_call *call)
{
    const struct alter_configs_request *request = call->request;
    struct alter_configs_response *response = call->response;
    ARRAY_EACH (asked, request->resources) {
        struct alter_configs_response_result *answer =
            WIRE_PUSH(call->arena, alter_configs_response_result, response->results);
        answer->resource_type = asked->resource_type;
        answer->resource_name = asked->resource_name;
        struct refusal refusal;
        struct settings settings = {0};
        struct cluster_topic *topic =
            find_topic(coord, asked->resource_type, asked->resource_name, &refusal);
        bool valid = topic != NULL;
        ARRAY_EACH (config, asked->configs)
            valid = valid && (config->value.data == NULL ||
                              configs_set(&settings, config->name, config->value, &refusal));
        if (!valid || !internal_topics_allow(topic, &settings, &refusal))
            ANSWER_REFUSAL(answer, refusal, call->arena);
        else if (!request->validate_only)
            store(coord, topic, &settings);
        settings_free(&settings);
    }
}

/* Kafka's reassignment tool ends by removing throttles from brokers and topics, set or not. */
static bool only_removes_throttles(const struct incremental_alter_configs_request_resource *asked)
{
    ARRAY_EACH (config, asked->configs)
        if (config->config_operation != KAFKA_CONFIG_DELETE ||
            !(slice_find(config->name, slice_text(".throttled.")) ||
              slice_is(config->name, "replica.alter.log.dirs.io.max.bytes.per.second")))
            return false;
    return asked->configs.count > 0;
}

void configs_alter_incrementally(struct coord *coord, const struct coord_call *call)
{
    const struct incremental_alter_configs_request *request = call->request;
    struct incremental_alter_configs_response *response = call->response;
    ARRAY_EACH (asked, request->resources) {
        struct incremental_alter_configs_response_result *answer =
            WIRE_PUSH(call->arena, incremental_alter_configs_response_result, response->results);
        answer->resource_type = asked->resource_type;
        answer->resource_name = asked->resource_name;
        if (only_removes_throttles(asked))
            continue;
        struct refusal refusal;
        struct settings settings = {0};
        struct cluster_topic *topic =
            find_topic(coord, asked->resource_type, asked->resource_name, &refusal);
        bool valid = topic != NULL;
        if (valid)
            settings_assign(&settings, topic->settings.list.items, topic->settings.list.count);
        ARRAY_EACH (config, asked->configs)
            valid = valid && edit(coord, &settings, config, &refusal);
        if (!valid || !internal_topics_allow(topic, &settings, &refusal))
            ANSWER_REFUSAL(answer, refusal, call->arena);
        else if (!request->validate_only)
            store(coord, topic, &settings);
        settings_free(&settings);
    }
}
