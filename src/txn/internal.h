/* What the files of src/txn share. */
#pragma once

#include "txn/txns.h"

struct txns {
    struct shard shard;
    struct table by_id;
    size_t enlisted_count; /* entries in all their indexes */
    struct list decided;   /* whose markers have not been ordered, oldest first */
    int64_t (*next_id)(void *owner);
    void *id_owner;
};

/* Stored. */
enum txn_state {
    TXN_EMPTY,
    TXN_ONGOING,
    TXN_PREPARE_COMMIT,
    TXN_PREPARE_ABORT,
    TXN_COMPLETE_COMMIT,
    TXN_COMPLETE_ABORT,
    TXN_STATES,
};

/* Finds a topic or a partition in a transaction's `value.topics`, which is in the same arena. */
struct txn_index {
    struct arena arena;
    struct table entries;
};

/* A transactional id, and its latest transaction. */
struct txn {
    struct txns *txns;
    struct slice id;
    struct txn_value value;
    int64_t serial; /* the offset after its last record */

    struct txn_index enlisted;
    struct txn_index watched; /* those of an ended one whose raising decision is the last record */

    struct alarm alarm;
    struct list_link decided_link;
    struct list held;
    const struct shard_call *initializer; /* the InitProducerId that it is being aborted for */
};

static inline bool txn_is_ending(const struct txn *txn)
{
    return txn->value.state == TXN_PREPARE_COMMIT || txn->value.state == TXN_PREPARE_ABORT;
}

/* txns.c */
struct txn *txns_add(struct txns *txns, struct slice id);

/* Writes its record, and starts the wait for its timeout or expiry. */
void txn_write(struct txn *txn);
void txn_write_ongoing(struct txn *txn);

bool txn_has_partition(const struct txn *txn, struct slice topic, int32_t index);

/* Whether a successor would find a transaction that begins in this partition; see txns.h. */
bool txn_is_watched(const struct txn *txn, struct slice topic, int32_t index);

/* False if it had it already. */
bool txn_add_partition(struct txn *txn, struct slice topic, int32_t index);

enum txn_raise {
    RAISE_NONE,
    RAISE_FOR_HOLDER, /* whoever has the old epoch can still get the new one */
    RAISE_TO_FENCE,
};

void txn_raise_epoch(struct txn *txn, enum txn_raise raise);

/* Moves to the next producer id, if the epochs are used up. Not while markers are due. */
void txn_rotate(struct txn *txn);
void txn_decide(struct txn *txn, bool commit, enum txn_raise raise);

/* calls.c */
void txns_handle(struct shard *shard, struct shard_call *call);
void txns_refuse(struct shard_call *call, enum kafka_error error);

/* inspect.c */
void inspect_transaction(const struct txns *txns, struct shard_call *call);
void inspect_transactions(const struct txns *txns, struct shard_call *call);
