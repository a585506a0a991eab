/* The usual requests, each about one partition or topic, and short ways to ask them of a fleet. */
#pragma once

#include "sim/caller.h"

#define BROKERS(...)                                                                               \
    ((struct broker_set){sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t), {__VA_ARGS__}})

struct topic_plan {
    const char *name;
    int32_t partitions;         /* 0 is one */
    int16_t replicas;           /* 0 leaves it to the cluster */
    struct broker_set assigned; /* for every partition, in place of `replicas` */
    const char *settings;       /* "KEY=VALUE KEY=VALUE", or NULL */
};

/* One batch. Zeroed is for partition 0 of "t", with acks=all and no producer id. */
struct offer {
    const char *topic;
    int32_t index;
    const char *values; /* a record for each word; KEY=VALUE has a key, and KEY= is a tombstone */
    bool leader_only;   /* acks=1 */
    int32_t timeout_ms; /* 0 is 20 s */
    int64_t producer_id;
    int16_t producer_epoch;
    int32_t sequence;
    const char *transactional_id; /* or NULL */
};

struct create_topics_request *requests_create(struct topic_plan plan, struct arena *arena);
struct delete_topics_request *requests_delete(const char *topic, struct arena *arena);
struct produce_request *requests_produce(struct offer offer, struct arena *arena);

/* Has no session, and does not wait. */
struct fetch_request *requests_fetch(const struct cluster_topic *topic, int32_t index,
                                     int64_t offset, struct arena *arena);

/* An empty `target` cancels the move. */
struct alter_reassignments_request *requests_move(const char *topic, int32_t index,
                                                  struct broker_set target, struct arena *arena);
struct delete_records_request *requests_trim(const char *topic, int32_t index, int64_t offset,
                                             struct arena *arena);
struct list_offsets_request *requests_offset(const char *topic, int32_t index, int64_t time_ms,
                                             struct arena *arena);

/* The answer for the one partition of such a request. */
#define ONLY_ANSWER(name, response)                                                                \
    (((const struct name##_response *)(response))->topics.items[0].partitions.items[0])

/* Creates a topic, and waits until the fleet is whole. */
void ask_create(struct topic_plan plan);

struct pending *ask_produce_later(int32_t broker, struct offer offer);
struct produce_response_partition ask_produce(int32_t broker, struct offer offer);

/* Writes to partition 0 of "t" once it has a leader, and checks that it is acknowledged. */
void ask_write(const char *values);

/* Takes each batch that one replica holds below its high watermark, leader or not. It returns
 * the error that ended that early, if any. */
enum kafka_error ask_batches(int32_t broker, const char *topic, int32_t index,
                             void (*take)(void *owner, const struct batch *batch), void *owner);

/* The same for partition 0 of "t": its values, with blanks between. */
const char *ask_values(int32_t broker);
