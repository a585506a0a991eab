#include "client/admin.h"

#include "client/request.h"

/* A request about one topic. */
struct errand {
    struct client_request request;
    int tolerated_code;
};

static bool check_one(int32_t count, struct error *error)
{
    return count == 1 || error_set(error, ERROR_FAILED, "the broker's answer leaves the topic out");
}

static bool check_code(const struct errand *errand, int code, struct slice message,
                       struct error *error)
{
    if (code == errand->tolerated_code)
        return true;
    if (code == KAFKA_UNKNOWN_TOPIC_OR_PARTITION)
        return error_set(error, ERROR_FAILED, "there is no such topic");
    return call_check_code(code, message, error);
}

/* Whether a broker shows that many partitions, all with leaders, or else that it cannot tell. */
static bool shows(const void *wanted, const void *answer)
{
    int32_t partitions = *(const int32_t *)wanted;
    const struct metadata_response *response = answer;
    if (response->topics.count != 1)
        return true;
    const struct metadata_response_topic *topic = response->topics.items;
    if (topic->error_code != KAFKA_NONE)
        return partitions == 0 || !kafka_error_retriable(topic->error_code);
    ARRAY_EACH (partition, topic->partitions)
        if (partition->leader_id < 0)
            return false;
    return partitions > 0 && topic->partitions.count >= partitions;
}

static void await_spread(struct client *client, struct slice name, int32_t partitions)
{
    struct metadata_request_topic topic = {.name = name};
    struct metadata_request question = {.topics = {.items = &topic, .count = 1}};
    request_await_spread(client, &metadata_api, &question, shows, &partitions);
}

static bool run_errand(struct client *client, struct errand *errand, struct error *error)
{
    errand->request.owner = errand;
    errand->request.slow = true;
    return request_make(client, &errand->request, error);
}

static bool read_created(void *owner, const void *answer, struct error *error)
{
    const struct errand *errand = owner;
    const struct create_topics_response *response = answer;
    const struct create_topics_response_topic *topic = response->topics.items;
    if (!check_one(response->topics.count, error))
        return false;
    if (topic->error_code == KAFKA_TOPIC_ALREADY_EXISTS && !errand->tolerated_code)
        return error_set(error, ERROR_FAILED, "it exists already%s",
                         errand->request.uncertain ? ", perhaps from a try that got no answer"
                                                   : "");
    return check_code(errand, topic->error_code, topic->error_message, error);
}

bool admin_create_topic(struct client *client, struct create_topics_request_topic *topic,
                        bool may_exist, struct error *error)
{
    struct create_topics_request message = {.topics = {.items = topic, .count = 1},
                                            .timeout_ms = request_timeout_ms(client)};
    struct errand errand = {{.api = &create_topics_api, .message = &message, .read = read_created},
                            may_exist ? KAFKA_TOPIC_ALREADY_EXISTS : KAFKA_NONE};
    if (!run_errand(client, &errand, error))
        return error_wrap(error, "cannot create topic %.*s", SLICE_PRINT(topic->name));
    await_spread(client, topic->name, 1);
    return true;
}

static bool read_deleted(void *owner, const void *answer, struct error *error)
{
    const struct errand *errand = owner;
    const struct delete_topics_response *response = answer;
    const struct delete_topics_response_topic *topic = response->topics.items;

    return check_one(response->topics.count, error) &&
           check_code(errand, topic->error_code, topic->error_message, error);
}

bool admin_delete_topic(struct client *client, const char *topic, struct error *error)
{
    struct delete_topics_request_topic entry = {.name = slice_text(topic)};
    struct delete_topics_request message = {.topics = {.items = &entry, .count = 1},
                                            .topic_names = {.items = &entry.name, .count = 1},
                                            .timeout_ms = request_timeout_ms(client)};
    struct errand errand = {{.api = &delete_topics_api, .message = &message, .read = read_deleted},
                            KAFKA_UNKNOWN_TOPIC_OR_PARTITION};
    if (!run_errand(client, &errand, error))
        return error_wrap(error, "cannot delete topic %s", topic);
    await_spread(client, entry.name, 0);
    return true;
}

static bool read_grown(void *owner, const void *answer, struct error *error)
{
    const struct create_partitions_response *response = answer;
    const struct create_partitions_response_result *result = response->results.items;
    return check_one(response->results.count, error) &&
           check_code(owner, result->error_code, result->error_message, error);
}

bool admin_grow_topic(struct client *client, const char *topic, int32_t partitions, bool check_only,
                      struct error *error)
{
    struct create_partitions_request_topic entry = {
        .name = slice_text(topic), .count = partitions, .assignments.count = WIRE_NULL_ARRAY};
    struct create_partitions_request message = {.topics = {.items = &entry, .count = 1},
                                                .timeout_ms = request_timeout_ms(client),
                                                .validate_only = check_only};
    struct errand errand = {
        .request = {.api = &create_partitions_api, .message = &message, .read = read_grown}};
    if (!run_errand(client, &errand, error))
        return error_wrap(error, "cannot give topic %s %d partitions", topic, partitions);
    if (!check_only)
        await_spread(client, entry.name, partitions);
    return true;
}

static bool read_changed(void *owner, const void *answer, struct error *error)
{
    const struct incremental_alter_configs_response *response = answer;
    const struct incremental_alter_configs_response_result *result = response->results.items;
    return check_one(response->results.count, error) &&
           check_code(owner, result->error_code, result->error_message, error);
}

bool admin_change_settings(struct client *client, const char *topic,
                           const struct admin_settings *changes, struct error *error)
{
    struct arena arena = {0};
    struct incremental_alter_configs_request_resource resource = {
        .resource_type = KAFKA_RESOURCE_TOPIC, .resource_name = slice_text(topic)};
    ARRAY_EACH (change, changes->list)
        *WIRE_PUSH(&arena, incremental_alter_configs_request_config, resource.configs) =
            (struct incremental_alter_configs_request_config){
                change->name, change->value.data ? KAFKA_CONFIG_SET : KAFKA_CONFIG_DELETE,
                change->value};
    struct incremental_alter_configs_request message = {
        .resources = {.items = &resource, .count = 1}};
    struct errand errand = {.request = {.api = &incremental_alter_configs_api,
                                        .message = &message,
                                        .read = read_changed}};
    bool changed = run_errand(client, &errand, error);
    arena_free(&arena);
    return changed || error_wrap(error, "cannot change topic %s", topic);
}

struct settings_reading {
    struct arena *arena;
    struct admin_settings *settings;
};

static bool read_settings(void *owner, const void *answer, struct error *error)
{
    struct settings_reading *reading = owner;
    const struct describe_configs_response *response = answer;
    const struct describe_configs_response_result *result = response->results.items;
    if (!check_one(response->results.count, error) ||
        !call_check_code(result->error_code, result->error_message, error))
        return false;
    ARRAY_EACH (config, result->configs)
        *ARRAY_PUSH(reading->settings->list) = (struct admin_setting){
            arena_copy(reading->arena, config->name), arena_copy(reading->arena, config->value),
            (enum kafka_config_source)config->config_source};
    return true;
}

/* One setting, or all if `name` is NULL. */
static bool ask_settings(struct client *client, const char *topic, const char *name,
                         struct arena *arena, struct admin_settings *settings, struct error *error)
{
    struct slice key = slice_text(name);
    struct describe_configs_request_resource resource = {
        .resource_type = KAFKA_RESOURCE_TOPIC,
        .resource_name = slice_text(topic),
        .configuration_keys = {.items = &key, .count = name ? 1 : WIRE_NULL_ARRAY}};
    struct describe_configs_request message = {.resources = {.items = &resource, .count = 1}};
    struct client_request request = {.api = &describe_configs_api,
                                     .message = &message,
                                     .read = read_settings,
                                     .owner = &(struct settings_reading){arena, settings}};
    return request_make(client, &request, error) ||
           error_wrap(error, "cannot read the settings of topic %s", topic);
}

bool admin_read_settings(struct client *client, const char *topic, struct arena *arena,
                         struct admin_settings *settings, struct error *error)
{
    return ask_settings(client, topic, NULL, arena, settings, error);
}

bool admin_read_setting(struct client *client, const char *topic, const char *name,
                        struct slice *value, struct error *error)
{
    struct arena arena = {0};
    struct admin_settings found = {0};
    bool answered = ask_settings(client, topic, name, &arena, &found, error);
    struct slice told = SLICE_NULL;
    ARRAY_EACH (setting, found.list)
        told = slice_is(setting->name, name) ? setting->value : told;
    *value = told.data ? slice_copy(told) : SLICE_NULL;
    ARRAY_FREE(found.list);
    arena_free(&arena);
    return answered;
}
