/* Choosing a record's partition. */
#pragma once

#include "client/catalog.h"

#define PARTITIONER_NAMES "murmur2|crc32|round-robin|sticky|random"

/* The first two hash keys, and take records without one round-robin. The others ignore keys. */
enum partitioner_kind {
    PARTITIONER_MURMUR2, /* as Kafka's Java client */
    PARTITIONER_CRC32,   /* as librdkafka */
    PARTITIONER_ROUND_ROBIN,
    PARTITIONER_STICKY,
    PARTITIONER_RANDOM,
};

/* Records that no key places go in runs. Round-robin's are one record long at
 * first, so that a small input spreads evenly, and grow to a whole batch. */
struct partitioner {
    enum partitioner_kind kind;
    const struct catalog_topic *topic;
    int32_t count; /* of the partitions to choose from */
    int64_t batch_bytes;
    int32_t current;
    int64_t run_bytes;
    int64_t run_left_bytes;
    int32_t runs_left; /* in this round */
    int64_t total_bytes;
    uint64_t random;
};

void partitioner_start(struct partitioner *partitioner, enum partitioner_kind kind,
                       const struct catalog_topic *topic, int64_t batch_bytes);

/* Use partitioner_pick(). */
int32_t partitioner_hash(const struct partitioner *partitioner, struct slice key);
void partitioner_next_run(struct partitioner *partitioner);

static inline bool partitioner_hashes(const struct partitioner *partitioner, struct slice key)
{
    return key.data && partitioner->kind <= PARTITIONER_CRC32;
}

static inline int32_t partitioner_pick(struct partitioner *partitioner, struct slice key,
                                       size_t record_bytes)
{
    if (partitioner->count == 1)
        return 0;
    if (partitioner_hashes(partitioner, key))
        return partitioner_hash(partitioner, key);
    if (partitioner->run_left_bytes <= 0)
        partitioner_next_run(partitioner);
    partitioner->run_left_bytes -= (int64_t)record_bytes + 1;
    return partitioner->current;
}

/* The run's batch is full. Returns whether that ends the run. */
bool partitioner_batch_full(struct partitioner *partitioner);
