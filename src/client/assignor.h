/* What a group's leader does: dividing partitions among the members, in the ways that Kafka's
 * other clients know by name. Also the encoding of what members tell each other. */
#pragma once

#include "wire/kafka.h"

#define ASSIGNOR_PROTOCOL_TYPE "consumer"

enum assignor_kind {
    ASSIGNOR_ROUND_ROBIN,
    ASSIGNOR_RANGE,
    ASSIGNOR_COOPERATIVE, /* a partition that changes hands has no owner for one generation */
    ASSIGNOR_SOLE,        /* mq's own: the first member gets everything */
    ASSIGNOR_COUNT,
};

extern const char *const assignor_names[ASSIGNOR_COUNT];

struct assignor_member {
    struct slice id;
    struct consumer_subscription subscription;
    struct consumer_assignment assignment;
};

struct assignor_topic {
    struct slice name;
    int32_t partition_count;
};

struct assignor_group {
    ARRAY(struct assignor_member) members;
    ARRAY(struct assignor_topic) topics;
};

/* Fills in each member's assignment. */
void assignor_run(enum assignor_kind kind, struct assignor_group *group, struct arena *arena);

/* `type` is that of a consumer_subscription or a consumer_assignment. No bytes, or malformed
 * ones, decode as one that is empty. */
struct slice assignor_encode(const struct wire_type *type, const void *value, struct arena *arena);
void assignor_decode(const struct wire_type *type, struct slice bytes, void *value,
                     struct arena *arena);
