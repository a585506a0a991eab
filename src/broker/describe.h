/* The value that a setting has, and where that comes from. */
#pragma once

#include "broker/request.h"

struct described {
    struct slice text; /* in the request's arena */
    enum kafka_config_source source;
};

/* For a topic, or with NULL for the broker. */
struct described describe_setting(struct request *request, const struct cluster_topic *topic,
                                  const struct config_key *key);
