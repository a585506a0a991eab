/* The topics that brokers keep their own state in. Whoever asks for one, it is made the same. */
#include "coord/internal.h"

static const struct {
    const char *name;
    const char *value;
    bool fixed;
} initial_settings[] = {
    {"cleanup.policy", "compact", true},
    {"flush.messages", "1", true},
    /* A new coordinator reads the newest segment as it is, and the rest compacted. */
    {"segment.bytes", "1048576", false},
    /* Each transaction can leave a marker, and only brokers depend on seeing those. */
    {"delete.retention.ms", "600000", false},
};

bool internal_topics_shape(const struct coord *coord, struct create_topics_request_topic *asked,
                           struct arena *arena, struct refusal *refusal)
{
    if (!cluster_topic_is_internal(asked->name))
        return true;
    if (asked->num_partitions != -1 || asked->replication_factor != -1 ||
        asked->assignments.count > 0 || asked->configs.count > 0)
        return refuse(refusal, KAFKA_INVALID_REQUEST,
                      "%.*s is the brokers' own, and they choose its layout and settings",
                      SLICE_PRINT(asked->name));
    const struct config *config = &coord->cluster.config;
    asked->num_partitions =
        (int32_t)(slice_is(asked->name, CLUSTER_OFFSETS_TOPIC) ? config->offsets_partitions
                                                               : config->transaction_partitions);
    for (size_t i = 0; i < COUNT_OF(initial_settings); i++)
        *WIRE_PUSH(arena, create_topics_request_config, asked->configs) =
            (struct create_topics_request_config){slice_text(initial_settings[i].name),
                                                  slice_text(initial_settings[i].value)};
    return true;
}

bool internal_topics_allow(const struct cluster_topic *topic, const struct settings *settings,
                           struct refusal *refusal)
{
    if (!cluster_topic_is_internal(slice_text(topic->name)))
        return true;
    for (size_t i = 0; i < COUNT_OF(initial_settings); i++) {
        const struct config_key *key =
            config_find(slice_text(initial_settings[i].name), false, &refusal->error);
        if (initial_settings[i].fixed &&
            !slice_is(settings_get(settings, key), initial_settings[i].value))
            return refuse(refusal, KAFKA_INVALID_CONFIG, "%s must keep %s=%s", topic->name,
                          key->name, initial_settings[i].value);
    }
    return true;
}
