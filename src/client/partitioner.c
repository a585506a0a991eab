#include "client/partitioner.h"

#include "base/random.h"

#include <isa-l/crc.h>

/* Round-robin goes record by record through this much. */
#define SMALL_INPUT_BYTES (256 * KIB)

/* After that a run is at most this fraction of a partition's share so far. */
#define UNEVENNESS 16

static uint32_t murmur2(struct slice key)
{
    const uint32_t factor = 0x5bd1e995;
    uint32_t hash = 0x9747b28c ^ (uint32_t)key.size;
    for (; key.size >= 4; key = slice_after(key, 4)) {
        uint32_t word = __builtin_bswap32((uint32_t)bytes_load32(key.data)) * factor;
        hash = hash * factor ^ (word ^ word >> 24) * factor;
    }
    for (size_t i = 0; i < key.size; i++)
        hash ^= (uint32_t)key.data[i] << (8 * i);
    if (key.size > 0)
        hash *= factor;
    hash = (hash ^ hash >> 13) * factor;
    return hash ^ hash >> 15;
}

int32_t partitioner_hash(const struct partitioner *partitioner, struct slice key)
{
    uint32_t hash = partitioner->kind == PARTITIONER_MURMUR2
                        ? murmur2(key) & INT32_MAX
                        : crc32_gzip_refl(0, key.data, key.size);
    return (int32_t)(hash % (uint32_t)partitioner->count);
}

/* A linear congruential generator: the system's is too slow for every record. */
static int32_t random_below(struct partitioner *partitioner, int32_t limit)
{
    partitioner->random = partitioner->random * UINT64_C(6364136223846793005) + 1;
    return (int32_t)((partitioner->random >> 32) * (uint64_t)limit >> 32);
}

void partitioner_start(struct partitioner *partitioner, enum partitioner_kind kind,
                       const struct catalog_topic *topic, int64_t batch_bytes)
{
    *partitioner = (struct partitioner){
        .kind = kind, .topic = topic, .count = topic->partitions.count, .batch_bytes = batch_bytes};
    /* Else every short run of a program would start with the same partition. */
    random_fill(&partitioner->random, sizeof partitioner->random);
    partitioner->current = random_below(partitioner, partitioner->count);
}

static int64_t round_run_bytes(const struct partitioner *partitioner)
{
    if (partitioner->kind == PARTITIONER_STICKY)
        return partitioner->batch_bytes;
    if (partitioner->kind == PARTITIONER_RANDOM || partitioner->total_bytes < SMALL_INPUT_BYTES)
        return 0;
    return MIN(partitioner->total_bytes / UNEVENNESS / partitioner->count,
               partitioner->batch_bytes);
}

void partitioner_next_run(struct partitioner *partitioner)
{
    int32_t count = partitioner->count;
    partitioner->total_bytes += partitioner->run_bytes - partitioner->run_left_bytes;
    if (--partitioner->runs_left <= 0) {
        partitioner->runs_left = count;
        partitioner->run_bytes = round_run_bytes(partitioner);
    }
    partitioner->run_left_bytes = partitioner->run_bytes;

    int32_t step = partitioner->kind == PARTITIONER_RANDOM ? random_below(partitioner, count)
                   : partitioner->kind == PARTITIONER_STICKY
                       ? 1 + random_below(partitioner, count - 1)
                       : 1;
    int32_t next = (partitioner->current + step) % count;
    for (int32_t i = 0; i < count && partitioner->topic->partitions.items[next].leader_id < 0; i++)
        next = (next + 1) % count;
    partitioner->current = next;
}

bool partitioner_batch_full(struct partitioner *partitioner)
{
    if (partitioner->run_bytes < partitioner->batch_bytes)
        return false;
    partitioner_next_run(partitioner);
    return true;
}
