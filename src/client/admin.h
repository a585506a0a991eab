/* Creating, changing and deleting topics, and asking about them. */
#pragma once

#include "client/client.h"

/* A null value puts the setting back to its default. */
struct admin_setting {
    struct slice name;
    struct slice value;
    enum kafka_config_source source;
};

struct admin_settings {
    ARRAY(struct admin_setting) list;
};

/* `topic` is the request's own entry. Returns once the brokers know of the topic. */
bool admin_create_topic(struct client *client, struct create_topics_request_topic *topic,
                        bool may_exist, struct error *error);

/* That it is gone already is no error. */
bool admin_delete_topic(struct client *client, const char *topic, struct error *error);

/* With `check_only`, the cluster says whether it would, and changes nothing. */
bool admin_grow_topic(struct client *client, const char *topic, int32_t partitions, bool check_only,
                      struct error *error);

bool admin_change_settings(struct client *client, const char *topic,
                           const struct admin_settings *changes, struct error *error);

/* Appends them all. Their texts lie in `arena`. */
bool admin_read_settings(struct client *client, const char *topic, struct arena *arena,
                         struct admin_settings *settings, struct error *error);

/* `value` is for slice_free(). It is null after a failure, or if the cluster does not tell. */
bool admin_read_setting(struct client *client, const char *topic, const char *name,
                        struct slice *value, struct error *error);
