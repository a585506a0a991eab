/* Kafka's messages, error codes and special numbers. */
#pragma once

#define WIRE_DESCRIPTIONS "wire/kafka.def"
#include "wire/declare.h"

enum kafka_error {
#define CODE(name, number, retriable, text) KAFKA_##name = (number),
#include "wire/kafka/errors.def"
#undef CODE
};

/* A few plain words, for a message. */
const char *kafka_error_text(int code);

/* Whether the same request can succeed later, perhaps at another broker. */
bool kafka_error_retriable(int code);

/* What ListOffsets takes in place of a time. */
enum kafka_special_time {
    KAFKA_TIME_LATEST = -1,
    KAFKA_TIME_EARLIEST = -2,
    KAFKA_TIME_MAX_TIMESTAMP = -3,
    KAFKA_TIME_EARLIEST_LOCAL = -4,
    KAFKA_TIME_LATEST_TIERED = -5,
};

/* What mq's own tag in ListOffsets asks, of the number that stands in place of a time. The answer
 * has a tag too, so Kafka, which ignores the first, is not taken to have understood. */
enum log_measure {
    MEASURE_NOTHING,
    MEASURE_AGE,   /* below which offset all arrived at least so many milliseconds ago */
    MEASURE_KEEP,  /* where the batch starts in which the newest so many bytes do */
    MEASURE_BYTES, /* how many bytes are stored before the batch that holds this offset */
};

enum kafka_acks { KAFKA_ACKS_ALL = -1, KAFKA_ACKS_NONE = 0, KAFKA_ACKS_LEADER = 1 };

enum kafka_isolation { KAFKA_READ_UNCOMMITTED, KAFKA_READ_COMMITTED };

/* As the replica id of Fetch or ListOffsets: reads a follower's own copy too. */
#define FETCH_ANY_REPLICA (-2)

enum kafka_election { KAFKA_ELECT_PREFERRED, KAFKA_ELECT_UNCLEAN };

enum kafka_coordinator_kind { KAFKA_COORDINATOR_GROUP, KAFKA_COORDINATOR_TRANSACTION };

enum kafka_resource { KAFKA_RESOURCE_TOPIC = 2, KAFKA_RESOURCE_BROKER = 4 };

enum kafka_config_source {
    KAFKA_SOURCE_TOPIC = 1,
    KAFKA_SOURCE_DYNAMIC_BROKER = 2,
    KAFKA_SOURCE_DYNAMIC_CLUSTER = 3,
    KAFKA_SOURCE_STATIC_BROKER = 4,
    KAFKA_SOURCE_DEFAULT = 5,
};

enum kafka_config_operation {
    KAFKA_CONFIG_SET,
    KAFKA_CONFIG_DELETE,
    KAFKA_CONFIG_APPEND,
    KAFKA_CONFIG_SUBTRACT,
};

/* The parts of an access rule. The first of each stands only in filters. */
enum kafka_acl_resource {
    ACL_ANY_RESOURCE = 1,
    ACL_TOPIC,
    ACL_GROUP,
    ACL_CLUSTER,
    ACL_TRANSACTIONAL_ID
};
enum kafka_acl_pattern { ACL_ANY_PATTERN = 1, ACL_MATCH, ACL_LITERAL, ACL_PREFIXED };
enum kafka_acl_permission { ACL_ANY_PERMISSION = 1, ACL_DENY, ACL_ALLOW };
enum kafka_acl_operation {
    ACL_ANY_OPERATION = 1,
    ACL_ALL,
    ACL_READ,
    ACL_WRITE,
    ACL_CREATE,
    ACL_DELETE,
    ACL_ALTER,
    ACL_DESCRIBE,
    ACL_CLUSTER_ACTION,
    ACL_DESCRIBE_CONFIGS,
    ACL_ALTER_CONFIGS,
    ACL_IDEMPOTENT_WRITE,
};

#define ACL_CLUSTER_NAME "kafka-cluster"
#define ACL_USER_PREFIX "User:"

#define KAFKA_TOPIC_NAME_MAX 249

/* Letters, digits, '.', '_' and '-', but not "." or "..". Such a name is safe in a path. */
bool kafka_topic_name_check(struct slice name, struct error *error);
