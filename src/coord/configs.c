/* Changing the settings of a topic, of a broker, or of all brokers. */
#include "coord/internal.h"

/* Whose settings a request names. */
struct subject {
    bool is_broker;
    int32_t broker; /* or ALL_BROKERS */
    struct cluster_topic *topic;
};

static const struct config_key *find_key(const struct subject *subject, struct slice name,
                                         struct refusal *refusal)
{
    refusal->code = KAFKA_INVALID_CONFIG;
    const struct config_key *key = config_find(name, subject->is_broker, &refusal->error);
    if (key == NULL || !subject->is_broker)
        return key;
    if (key->scope == SCOPE_TOPIC && subject->broker != ALL_BROKERS)
        refuse(refusal, KAFKA_INVALID_CONFIG, "%s can only be set for all brokers at once",
               key->daemon_name);
    else if (!config_is_alterable(key))
        refuse(refusal, KAFKA_INVALID_REQUEST, "%s cannot change while running; give it to --set",
               key->daemon_name);
    else
        return key;
    return NULL;
}

bool configs_set(struct settings *settings, struct slice name, struct slice value,
                 struct refusal *refusal)
{
    const struct config_key *key = find_key(&(struct subject){0}, name, refusal);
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
    current = current.data ? current : cluster_setting(&coord->cluster, key);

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

static bool edit(const struct coord *coord, const struct subject *subject,
                 struct settings *settings,
                 const struct incremental_alter_configs_request_config *asked,
                 struct refusal *refusal)
{
    const struct config_key *key = find_key(subject, asked->name, refusal);
    if (key == NULL)
        return false;
    if (asked->value.data == NULL && asked->config_operation != KAFKA_CONFIG_DELETE)
        return refuse(refusal, KAFKA_INVALID_REQUEST, "%s needs a value", key->name);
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

static bool find_subject(const struct coord *coord, int8_t type, struct slice name,
                         struct subject *subject, struct refusal *refusal)
{
    *subject = (struct subject){.is_broker = type == KAFKA_RESOURCE_BROKER, .broker = ALL_BROKERS};
    if (type == KAFKA_RESOURCE_TOPIC)
        return (subject->topic = cluster_topic(&coord->cluster, name)) ||
               refuse(refusal, KAFKA_UNKNOWN_TOPIC_OR_PARTITION, "there is no topic %.*s",
                      SLICE_PRINT(name));
    if (!subject->is_broker)
        return refuse(refusal, KAFKA_INVALID_REQUEST, "only topics and brokers have settings here");
    int64_t id;
    if (name.size == 0)
        return true;
    if (!slice_to_int64(name, &id) || id != (int32_t)id ||
        cluster_broker(&coord->cluster, (int32_t)id) == NULL)
        return refuse(refusal, KAFKA_INVALID_REQUEST, "there is no broker %.*s", SLICE_PRINT(name));
    subject->broker = (int32_t)id;
    return true;
}

void configs_store_for_topic(struct coord *coord, struct cluster_topic *topic,
                             const struct settings *settings)
{
    struct topic_record record = cluster_topic_record(topic);
    WIRE_BORROW(record.settings, settings->list);
    coord_record_topic(coord, cluster_put_topic(&coord->cluster, &record));
}

void configs_store_for_broker(struct coord *coord, int32_t broker, const struct settings *settings)
{
    struct altered_record record = {.broker = broker};
    WIRE_BORROW(record.settings, settings->list);
    cluster_put_altered(&coord->cluster, &record);
    coord_record_altered(coord, &record);
}

static const struct settings *settings_of(const struct coord *coord, const struct subject *subject)
{
    return subject->topic ? &subject->topic->settings
                          : cluster_altered(&coord->cluster, subject->broker);
}

/* min.insync.replicas bears on who is eligible, so the topics are settled anew. */
static bool store(struct coord *coord, const struct subject *subject,
                  const struct settings *settings, bool check_only, struct refusal *refusal)
{
    if (subject->topic && !internal_topics_allow(subject->topic, settings, refusal))
        return false;
    if (check_only || settings_equal(settings_of(coord, subject), settings))
        return true;
    if (subject->topic) {
        configs_store_for_topic(coord, subject->topic, settings);
        election_settle_topic(coord, subject->topic);
        return true;
    }
    configs_store_for_broker(coord, subject->broker, settings);
    if (subject->broker == ALL_BROKERS)
        EACH_TOPIC (topic, coord)
            election_settle_topic(coord, topic);
    return true;
}

/* With `afresh`, the edits start from no settings instead of those that the subject has. */
static bool alter(struct coord *coord,
                  const struct incremental_alter_configs_request_resource *asked, bool afresh,
                  bool check_only, struct refusal *refusal)
{
    struct subject subject;
    if (!find_subject(coord, asked->resource_type, asked->resource_name, &subject, refusal))
        return false;
    struct settings settings = {0};
    const struct settings *current = settings_of(coord, &subject);
    if (!afresh)
        settings_assign(&settings, current->list.items, current->list.count);
    bool valid = true;
    ARRAY_EACH (config, asked->configs)
        valid = valid && edit(coord, &subject, &settings, config, refusal);
    valid = valid && store(coord, &subject, &settings, check_only, refusal);
    settings_free(&settings);
    return valid;
}

static struct incremental_alter_configs_request_resource
as_edits(const struct alter_configs_request_resource *asked, struct arena *arena)
{
    struct incremental_alter_configs_request_resource edits = {
        .resource_type = asked->resource_type, .resource_name = asked->resource_name};
    ARRAY_EACH (config, asked->configs)
        if (config->value.data)
            *WIRE_PUSH(arena, incremental_alter_configs_request_config, edits.configs) =
                (struct incremental_alter_configs_request_config){config->name, KAFKA_CONFIG_SET,
                                                                  config->value};
    return edits;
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
        struct incremental_alter_configs_request_resource edits = as_edits(asked, call->arena);
        struct refusal refusal;
        if (!alter(coord, &edits, true, request->validate_only, &refusal))
            ANSWER_REFUSAL(answer, refusal, call->arena);
    }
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
        struct refusal refusal;
        if (!alter(coord, asked, false, request->validate_only, &refusal))
            ANSWER_REFUSAL(answer, refusal, call->arena);
    }
}
