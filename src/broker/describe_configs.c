#include "broker/describe_configs.h"

#include "broker/principal.h"

#include <inttypes.h>

#define LAYER_COUNT 5

/* Checking costs a client nothing, so a small request must not get a huge answer by it. */
#define PLANNED_TOPICS_MAX 1000

struct described {
    struct slice text;
    enum kafka_config_source source;
};

/* A setting's value in each place where it can be given, the strongest first. Most are null. */
struct layers {
    struct described of[LAYER_COUNT];
};

static struct layers find_layers(const struct broker *broker, const struct cluster_topic *topic,
                                 const struct config_key *key)
{
    const struct cluster *cluster = &broker->cluster;
    return (struct layers){{
        {topic ? settings_get(&topic->settings, key) : SLICE_NULL, KAFKA_SOURCE_TOPIC},
        {settings_get(cluster_altered(cluster, broker->identity.broker_id), key),
         KAFKA_SOURCE_DYNAMIC_BROKER},
        {settings_get(cluster_altered(cluster, ALL_BROKERS), key), KAFKA_SOURCE_DYNAMIC_CLUSTER},
        {settings_get(key->scope == SCOPE_BROKER ? broker->options.settings : &cluster->settings,
                      key),
         KAFKA_SOURCE_STATIC_BROKER},
        {slice_text(key->initial), KAFKA_SOURCE_DEFAULT},
    }};
}

static struct described describe_setting(struct request *request, const struct cluster_topic *topic,
                                         const struct config_key *key)
{
    struct layers layers = find_layers(request->broker, topic, key);
    struct described value = layers.of[0];
    for (size_t i = 1; i < LAYER_COUNT && value.text.data == NULL; i++)
        value = layers.of[i];
    value.text = arena_copy(&request->arena, value.text);

    /* Two defaults depend on the topic. */
    if (topic && value.source == KAFKA_SOURCE_DEFAULT) {
        if (key->offset == offsetof(struct config, min_insync_replicas))
            value.text = arena_printf(&request->arena, "%d",
                                      cluster_min_in_sync(topic, &topic->partitions.items[0]));
        if (key->offset == offsetof(struct config, flush_messages))
            value.text = arena_printf(&request->arena, "%" PRId64, topic->config.flush_messages);
    }
    return value;
}

static void add_settings(struct request *request, const struct cluster_topic *topic,
                         struct create_topics_response_topic *answer)
{
    for (const struct config_key *key = config_keys; key->scope == SCOPE_TOPIC; key++) {
        struct described value = describe_setting(request, topic, key);
        *WIRE_PUSH(&request->arena, create_topics_response_config, answer->configs) =
            (struct create_topics_response_config){.name = slice_text(key->name),
                                                   .value = value.text,
                                                   .config_source = (int8_t)value.source};
    }
}

/* Enough of a topic that was only checked to tell what its settings would be. */
static void add_planned_settings(struct request *request,
                                 const struct create_topics_request_topic *asked,
                                 struct create_topics_response_topic *answer)
{
    struct cluster_partition first = {.replicas.count = answer->replication_factor};
    struct cluster_topic topic = {.config = request->broker->cluster.config,
                                  .partitions = {&first, 1, 0}};
    struct error ignored; /* the coordinator has found them sound */
    ARRAY_EACH (given, asked->configs) {
        const struct config_key *key = config_find(given->name, false, &ignored);
        if (key)
            settings_put(&topic.settings, key, given->value, &ignored);
    }
    config_apply(&topic.config, &topic.settings);
    add_settings(request, &topic, answer);
    settings_free(&topic.settings);
}

static void withhold_settings(struct create_topics_response_topic *answer)
{
    answer->topic_config_error_code = KAFKA_TOPIC_AUTHORIZATION_FAILED;
    answer->num_partitions = answer->replication_factor = -1;
}

void describe_created_topics(struct request *request)
{
    const struct create_topics_request *body = request->body;
    const struct create_topics_response *response = request->response;
    for (int32_t i = 0; i < MIN(response->topics.count, body->topics.count); i++) {
        struct create_topics_response_topic *answer = &response->topics.items[i];
        const struct cluster_topic *topic = cluster_topic(&request->broker->cluster, answer->name);
        if (answer->error_code == KAFKA_INVALID_TOPIC)
            request_complain(request, "%.*s", SLICE_PRINT(answer->error_message));
        if (answer->error_code != KAFKA_NONE)
            continue;
        if (!principal_may(request, ACL_DESCRIBE_CONFIGS, ACL_TOPIC, answer->name))
            withhold_settings(answer);
        else if (!body->validate_only && topic)
            add_settings(request, topic, answer);
        else if (body->validate_only && i < PLANNED_TOPICS_MAX)
            add_planned_settings(request, &body->topics.items[i], answer);
    }
}

static bool is_asked_for(const struct describe_configs_request_resource *asked, const char *name)
{
    ARRAY_EACH (each, asked->configuration_keys)
        if (slice_is(*each, name))
            return true;
    return asked->configuration_keys.count <= 0;
}

/* The value in force, and then those that it overrides. */
static void add_synonyms(struct request *request, const struct cluster_topic *topic,
                         const struct config_key *key,
                         struct describe_configs_response_config *config)
{
    struct layers layers = find_layers(request->broker, topic, key);
    for (const struct described *layer = layers.of; layer < layers.of + LAYER_COUNT; layer++) {
        bool in_force = (int8_t)layer->source == config->config_source;
        if (!in_force && (config->synonyms.count == 0 || layer->text.data == NULL))
            continue;
        bool by_own_name = layer->source == KAFKA_SOURCE_TOPIC || key->daemon_name == NULL;
        *WIRE_PUSH(&request->arena, describe_configs_response_synonym, config->synonyms) =
            (struct describe_configs_response_synonym){
                slice_text(by_own_name ? key->name : key->daemon_name),
                in_force ? config->value : arena_copy(&request->arena, layer->text),
                (int8_t)layer->source};
    }
}

/* These are options here and settings in Kafka, where tools look for them. */
static void describe_identity(struct request *request,
                              const struct describe_configs_request_resource *asked,
                              struct describe_configs_response_result *answer)
{
    const struct broker *broker = request->broker;
    struct slice id = arena_printf(&request->arena, "%d", broker->identity.broker_id);
    const struct {
        const char *name;
        struct slice value;
        enum config_type type;
    } facts[] = {
        {"broker.id", id, CONFIG_INT},
        {"node.id", id, CONFIG_INT},
        {"broker.rack", slice_text(broker->options.rack), CONFIG_CHOICE},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (is_asked_for(asked, facts[i].name))
            *WIRE_PUSH(&request->arena, describe_configs_response_config, answer->configs) =
                (struct describe_configs_response_config){
                    .name = slice_text(facts[i].name),
                    .value = facts[i].value,
                    .read_only = true,
                    .config_source =
                        facts[i].value.data ? KAFKA_SOURCE_STATIC_BROKER : KAFKA_SOURCE_DEFAULT,
                    .config_type = (int8_t)facts[i].type};
}

static void describe_resource(struct request *request, const struct cluster_topic *topic,
                              const struct describe_configs_request_resource *asked,
                              struct describe_configs_response_result *answer)
{
    const struct describe_configs_request *body = request->body;
    for (const struct config_key *key = config_keys; key->name; key++) {
        const char *name = topic ? key->name : key->daemon_name;
        if (name == NULL || (topic && key->scope != SCOPE_TOPIC) || !is_asked_for(asked, name))
            continue;
        struct described value = describe_setting(request, topic, key);
        if (asked->resource_name.size == 0) { /* what was given to all brokers, and no more */
            value.text = arena_copy(
                &request->arena,
                settings_get(cluster_altered(&request->broker->cluster, ALL_BROKERS), key));
            value.source = KAFKA_SOURCE_DYNAMIC_CLUSTER;
            if (value.text.data == NULL)
                continue;
        }
        struct describe_configs_response_config *config =
            WIRE_PUSH(&request->arena, describe_configs_response_config, answer->configs);
        config->name = slice_text(name);
        config->value = value.text;
        config->read_only = !config_is_alterable(key);
        config->config_source = (int8_t)value.source;
        config->config_type = (int8_t)key->type;
        if (body->include_synonyms)
            add_synonyms(request, topic, key, config);
    }
    if (topic == NULL && asked->resource_name.size > 0)
        describe_identity(request, asked, answer);
}

/* An id for the topic, this broker or all brokers. Empty if the request names none of them. */
static struct slice subject_of(const struct broker *broker, const struct cluster_topic *topic,
                               const struct describe_configs_request_resource *asked)
{
    if (asked->resource_type != KAFKA_RESOURCE_BROKER)
        return asked->resource_type == KAFKA_RESOURCE_TOPIC && topic ? SLICE_OF(topic->id)
                                                                     : SLICE_NULL;
    int64_t id;
    if (slice_to_int64(asked->resource_name, &id))
        return id == broker->identity.broker_id ? SLICE_OF(broker->process_id) : SLICE_NULL;
    return asked->resource_name.size == 0 ? SLICE_OF(broker->cluster.id) : SLICE_NULL;
}

void describe_configs_handle(struct request *request)
{
    const struct describe_configs_request *body = request->body;
    struct describe_configs_response *response = request->response;
    const struct broker *broker = request->broker;
    struct table described = {0}; /* so that a small request cannot ask for a huge answer */
    ARRAY_EACH (asked, body->resources) {
        const struct cluster_topic *topic = cluster_topic(&broker->cluster, asked->resource_name);
        struct slice subject = subject_of(broker, topic, asked);
        if (subject.size > 0 && table_get(&described, subject))
            continue;
        struct describe_configs_response_result *answer =
            WIRE_PUSH(&request->arena, describe_configs_response_result, response->results);
        answer->resource_type = asked->resource_type;
        answer->resource_name = asked->resource_name;
        if (subject.size > 0) {
            table_put(&described, subject, asked);
            describe_resource(request, asked->resource_type == KAFKA_RESOURCE_TOPIC ? topic : NULL,
                              asked, answer);
        } else if (asked->resource_type == KAFKA_RESOURCE_TOPIC) {
            answer->error_code = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
        } else {
            answer->error_code = KAFKA_INVALID_REQUEST;
            answer->error_message = slice_text("only topics and this broker have settings here");
        }
    }
    table_free(&described);
    request_respond(request);
}
