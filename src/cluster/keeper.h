/* Writes changes to a state store without making the loop wait, and replaces
 * them with a snapshot when they have piled up. */
#pragma once

#include "base/histogram.h"
#include "base/loop.h"
#include "cluster/cluster.h"
#include "cluster/state_store.h"

/* Zeroed but for the first five. */
struct keeper {
    struct loop *loop;
    struct state_store *store;
    const struct cluster *cluster; /* for snapshots; it may be behind the queue, or level with it */

    /* The oldest `count` changes are stored, or with `failure` may not be. A
     * failure takes all that are queued with it. */
    void (*written)(void *owner, int count, const struct error *failure);
    void *owner;

    int64_t piled_bytes;
    struct buffer queued;
    int queued_count;
    struct buffer writing;
    int writing_count; /* above 0 while a job runs */
    struct buffer snapshot;
    bool stored;
    int64_t began_us;
    struct histogram write_times;
    struct error error;
};

void keeper_write(struct keeper *keeper, const struct cluster_change *change);

static inline bool keeper_idle(const struct keeper *keeper)
{
    return keeper->writing_count == 0;
}

/* Fills an empty `cluster`, and says how many bytes that took. It blocks. */
bool keeper_load(struct state_store *store, struct cluster *cluster, int64_t *size,
                 struct error *error);
