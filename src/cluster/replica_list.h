/* Some of a topic's replicas, as a setting names them: PARTITION:BROKER,... or a star for all.
 * Zeroed is empty. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "cluster/broker_set.h"

/* What a string in a Kafka message holds. */
#define REPLICA_LIST_MAX_BYTES INT16_MAX

struct replica_list {
    bool all;
    ARRAY(struct replica_key { int64_t key; }) members; /* sorted */
};

/* Replaces the list. False, leaving it empty, if the text is not such a list. */
bool replica_list_parse(struct replica_list *list, struct slice text);

bool replica_list_has(const struct replica_list *list, int32_t partition, int32_t broker);
void replica_list_free(struct replica_list *list);

/* Adds a partition's replicas to the text of a list. */
void replica_list_print(struct buffer *text, int32_t partition, struct broker_set brokers);

/* That text as a setting: null if it is empty, and a star if it is too long to send. */
struct slice replica_list_setting(const struct buffer *text);
