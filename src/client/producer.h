/* Writing records: batched, pipelined and idempotent, so that each partition
 * gets them once and in order whatever happens to connections and leaders.
 *
 * It works only while it is called. After a failure of the producer's own every
 * call fails in the same way. */
#pragma once

#include "client/client.h"
#include "client/partitioner.h"
#include "record/builder.h"

/* Five of these are in flight to a broker, and one flush can cover them all. */
#define PRODUCER_BATCH_BYTES (2 * MIB)

#define PRODUCER_ANY_PARTITION (-1)

struct producer_options {
    enum kafka_acks acks;
    enum codec_kind codec;
    enum partitioner_kind partitioner;
    int64_t linger_ms;   /* how long a batch waits for more records, when none are at hand */
    int64_t batch_bytes; /* before compression; a topic's limit lowers it */
};

struct producer;
struct producer_topic;

NEVER_NULL struct producer *producer_create(struct client *client,
                                            const struct producer_options *options);

/* Whatever has not been acknowledged is dropped. */
void producer_destroy(struct producer *producer);

/* Has the cluster create the topic if need be. The result lasts as long as the producer. */
struct producer_topic *producer_open(struct producer *producer, const char *name,
                                     struct error *error);

struct loop *producer_loop(const struct producer_topic *topic);
int32_t producer_partition_count(const struct producer_topic *topic);

/* The most that a record's key, value and encoded headers may add up to. */
size_t producer_record_max_bytes(const struct producer_topic *topic);

/* Lets the partitioner choose now, for records that must stay together. */
int32_t producer_pick(struct producer_topic *topic, const struct record *record);

/* Copies the record into a batch. Waits while too much is unacknowledged. */
bool producer_add(struct producer_topic *topic, int32_t partition, const struct record *record,
                  struct error *error);

/* The same, but faster, for records that are as `like` but for their values. */
bool producer_add_values(struct producer_topic *topic, int32_t partition, const struct record *like,
                         const struct slice *values, size_t count, struct error *error);

/* Moves things along without waiting. Call it after every hundred kilobytes or so. */
bool producer_poll(struct producer *producer, struct error *error);

/* For when no record is at hand: sends what has lingered enough, and waits until
 * something happens, which may be anything that stops the client's loop. */
bool producer_idle(struct producer *producer, struct error *error);

/* Returns when every record has been acknowledged. */
bool producer_flush(struct producer *producer, struct error *error);

/* For transaction.c: the lower half, and dropping a failure with all that is unacknowledged. */
struct delivery *producer_delivery(struct producer *producer);
void producer_discard(struct producer *producer);

int64_t producer_acknowledged(const struct producer *producer);
