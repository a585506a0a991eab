/* What a broker counts for its metrics. Counting is an addition or two for each batch, and all that
 * can be read off the state instead is, when a page is asked for. */
#pragma once

#include "base/histogram.h"
#include "base/table.h"
#include "wire/wire.h"

struct cluster_topic;

struct volume {
    int64_t records_in; /* appended as the leader */
    int64_t bytes_in;
    int64_t bytes_out; /* to all but followers */
};

/* Lasts while the broker holds a replica of the topic, so its counts never fall. */
struct topic_meter {
    const struct cluster_topic *topic;
    int32_t replicas;
    struct volume volume;
};

/* Zeroed is ready. */
struct meters {
    struct table topics;   /* by id */
    struct volume retired; /* of the topics that it no longer holds */
    int64_t replicated_bytes;
    int64_t failed_appends;
    int64_t client_faults;
    struct histogram flushes;
    ARRAY(struct request_meter {
        const struct wire_api *api;
        struct histogram times;
    }) requests;
};

void meters_free(struct meters *meters);

/* Once for each replica that the broker opens, and closes. */
struct topic_meter *meters_hold_topic(struct meters *meters, const struct cluster_topic *topic);
void meters_release_topic(struct meters *meters, struct topic_meter *meter);

void meters_time_request(struct meters *meters, const struct wire_api *api, int64_t time_us);
