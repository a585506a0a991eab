/* Where the cluster's changes are kept: a local file, or etcd. The calls block,
 * so a worker makes them, one at a time.
 *
 * A failure that is ERROR_RETRY or a full disk leaves the outcome unknown, and the
 * caller starts again from `hold` and `load`. Any other is the end. */
#pragma once

#include "base/buffer.h"

struct state_store {
    /* Takes or renews the right to write, and says for how long it is ours: 0 if
     * another has it, or has had the chance since the last call. NULL in a store that only one
     * process can open. The calls below renew it while they work, and fail once it has run out. */
    bool (*hold)(struct state_store *store, int64_t *lease_ms, struct error *error);

    /* Appends all that is stored, for cluster_load(). */
    bool (*load)(struct state_store *store, struct buffer *records, struct error *error);

    /* After a crash, some of the first of `records` may be stored, each whole. */
    bool (*append)(struct state_store *store, struct slice records, struct error *error);

    /* Replaces all that is stored with one record, or leaves it as it is. */
    bool (*compact)(struct state_store *store, struct slice record, struct error *error);

    /* Gives up the right to write, and frees the store. */
    void (*close)(struct state_store *store);
};

/* A store in one file, which is made with the first record. It takes over `lock`,
 * the descriptor that holds the directory; -1 if the caller keeps that. */
struct state_store *state_file_open(const char *path, int lock);
