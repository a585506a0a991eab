#include "cluster/keeper.h"

#include "base/clock.h"

/* A snapshot takes some 70 bytes a partition; changes may pile up to a few times that. */
#define PILE_BYTES (256 * KIB)
#define PILE_BYTES_PER_PARTITION 400

static void write_changes(void *owner)
{
    struct keeper *keeper = owner;
    struct state_store *store = keeper->store;
    keeper->stored = keeper->snapshot.size == 0 ||
                     store->compact(store, buffer_slice(&keeper->snapshot), &keeper->error) ||
                     error_is_disk_full(&keeper->error);
    keeper->stored =
        keeper->stored && store->append(store, buffer_slice(&keeper->writing), &keeper->error);
}

static void begin(struct keeper *keeper);

static void end(void *owner)
{
    struct keeper *keeper = owner;
    int count = keeper->writing_count;
    struct error error = keeper->error;
    bool stored = keeper->stored;
    histogram_add(&keeper->write_times, clock_steady_us() - keeper->began_us);
    keeper->writing_count = 0;
    buffer_free(&keeper->writing);
    buffer_free(&keeper->snapshot);
    if (!stored) {
        count += keeper->queued_count;
        keeper->queued_count = 0;
        buffer_free(&keeper->queued);
    }
    begin(keeper);
    keeper->written(keeper->owner, count, stored ? NULL : &error);
}

static void begin(struct keeper *keeper)
{
    if (keeper->writing_count > 0 || keeper->queued_count == 0)
        return;
    const struct cluster *cluster = keeper->cluster;
    if (keeper->piled_bytes > PILE_BYTES + cluster->partition_count * PILE_BYTES_PER_PARTITION) {
        struct arena arena = {0};
        struct cluster_change snapshot = cluster_snapshot(cluster, &arena);
        stored_encode(&messages_stored_change, &snapshot, &keeper->snapshot);
        arena_free(&arena);
        keeper->piled_bytes = 0;
    }
    keeper->piled_bytes += (int64_t)keeper->queued.size;
    keeper->writing = keeper->queued;
    keeper->writing_count = keeper->queued_count;
    keeper->queued = (struct buffer){0};
    keeper->queued_count = 0;
    keeper->began_us = clock_steady_us();
    job_submit(keeper->loop, LANE_METADATA, write_changes, end, keeper);
}

void keeper_write(struct keeper *keeper, const struct cluster_change *change)
{
    stored_encode(&messages_stored_change, change, &keeper->queued);
    keeper->queued_count++;
    begin(keeper);
}

bool keeper_load(struct state_store *store, struct cluster *cluster, int64_t *size,
                 struct error *error)
{
    struct buffer records = {0};
    bool loaded =
        store->load(store, &records, error) && cluster_load(cluster, buffer_slice(&records), error);
    *size = (int64_t)records.size;
    buffer_free(&records);
    return loaded;
}
