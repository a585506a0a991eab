/* Settings, under Kafka's names. One table gives their types, limits and
 * defaults, for parsing, checking and describing alike. */
#pragma once

#include "cluster/messages.h"

/* Every setting's value. Choices are numbered in the order that the table lists them. */
struct config {
    /* A topic's. */
    int64_t cleanup_policy;
    int64_t delete_retention_ms;
    int64_t flush_messages;
    int64_t flush_ms;
    int64_t max_compaction_lag_ms;
    int64_t max_message_bytes;
    int64_t min_cleanable_dirty_ratio;
    int64_t min_compaction_lag_ms;
    int64_t timestamp_type;
    int64_t timestamp_before_max_ms;
    int64_t timestamp_after_max_ms;
    int64_t min_insync_replicas; /* -1 goes by the number of replicas */
    int64_t mirror_enable;
    int64_t retention_bytes;
    int64_t retention_ms;
    int64_t segment_bytes;
    int64_t segment_ms;

    /* The cluster's. */
    int64_t auto_create_topics;
    int64_t auto_leader_rebalance;
    int64_t broker_session_timeout_ms;
    int64_t default_replication_factor;
    int64_t delete_topic;
    int64_t group_initial_delay_ms;
    int64_t group_max_session_timeout_ms;
    int64_t group_max_size;
    int64_t group_min_session_timeout_ms;
    int64_t leader_imbalance_check_interval_seconds;
    int64_t num_partitions;
    int64_t offset_metadata_max_bytes;
    int64_t offsets_partitions;
    int64_t replica_lag_time_max_ms;
    int64_t transaction_max_timeout_ms;
    int64_t transaction_partitions;
    int64_t transaction_version;
    int64_t transactional_id_expiration_ms;

    /* One broker's. */
    int64_t connections_max_bytes;
    int64_t connections_max_idle_ms;
    int64_t local_accounts;
    int64_t follower_rate;
    int64_t leader_rate;
    int64_t producer_id_expiration_ms;
    int64_t socket_request_max_bytes;

    int64_t ignored; /* where those with no effect land */
};

enum { CLEANUP_DELETE = 1, CLEANUP_COMPACT = 2 };
enum { TIMESTAMP_CREATE, TIMESTAMP_LOG_APPEND };

enum throttle_side { THROTTLE_LEADER, THROTTLE_FOLLOWER, THROTTLE_SIDES };

/* A throttle is a rate for each broker, and a list of replicas for each topic. */
struct throttle_names {
    const char *rate;
    const char *replicas;
};

extern const struct throttle_names config_throttles[THROTTLE_SIDES];

/* Numbered as DescribeConfigs reports them. */
enum config_type {
    CONFIG_BOOLEAN = 1,
    CONFIG_CHOICE = 2, /* with no choices, any short text */
    CONFIG_INT = 3,
    CONFIG_LONG = 5,
    CONFIG_RATIO = 6, /* from 0 to 1, held as a part of CONFIG_RATIO_ONE */
    CONFIG_LIST = 7,  /* of choices, held as bits; or with no choices, of replicas */
};

#define CONFIG_RATIO_ONE 1000000000

enum config_scope {
    SCOPE_TOPIC,   /* with a default for the cluster, under another name */
    SCOPE_CLUSTER, /* given to the coordinator */
    SCOPE_BROKER,
};

struct config_key {
    const char *name;
    const char *daemon_name; /* what --set calls it; NULL if it can have no default */
    enum config_scope scope;
    enum config_type type;
    size_t offset;
    const char *initial;
    int64_t min;
    int64_t max;
    const char *choices; /* "a|b" */
};

/* Settings that someone has given, each under its key's `name`. Zeroed is empty. */
struct settings {
    ARRAY(struct setting_record) list; /* by name; the texts are its own */
};

/* The table, which ends with a NULL name. */
extern const struct config_key config_keys[];

/* By a topic's name for it, or by a daemon's. NULL, with an ERROR_USAGE, if there is none. */
const struct config_key *config_find(struct slice name, bool for_daemon, struct error *error);

/* Whether it is one of a throttle's settings, by a key's own spelling. */
bool config_is_throttle(struct slice name);

/* Whether it can change while the cluster runs. */
static inline bool config_is_alterable(const struct config_key *key)
{
    return key->scope == SCOPE_TOPIC || key->offset == offsetof(struct config, ignored) ||
           config_is_throttle(slice_text(key->name));
}

struct config config_defaults(void);

/* Lays settings that have been checked over `config`. */
void config_apply(struct config *config, const struct settings *settings);

/* Checks the value and stores it in its usual spelling. Failures are ERROR_USAGE. */
bool settings_put(struct settings *settings, const struct config_key *key, struct slice value,
                  struct error *error);

/* The same for a daemon's KEY=VALUE. It also takes Kafka's names in hours and minutes. */
bool settings_put_daemon(struct settings *settings, struct slice name, struct slice value,
                         struct error *error);

/* The null slice if it is not set. */
struct slice settings_get(const struct settings *settings, const struct config_key *key);
void settings_remove(struct settings *settings, const struct config_key *key);

/* Replaces them with copies of `records`. */
void settings_assign(struct settings *settings, const struct setting_record *records,
                     int32_t count);
bool settings_equal(const struct settings *a, const struct settings *b);
void settings_free(struct settings *settings);
