/* Writing in transactions: records, and a group's positions, take effect together or not at all.
 *
 *     transaction_begin(), producer_add()..., transaction_add_offsets(), transaction_commit()
 *
 * A request that was tried twice may still be on its way. So after such a transaction, and after
 * an abort, the next one runs under a new epoch, where the straggler can do no harm. */
#pragma once

#include "client/producer.h"

struct transaction;

/* Asks nothing of the cluster yet. It aborts a transaction that stays open for `timeout_ms`. */
NEVER_NULL struct transaction *transaction_create(struct client *client, const char *id,
                                                  int64_t timeout_ms,
                                                  const struct producer_options *options);

/* Says that no other process wants this id, so that being fenced counts as TRANSACTION_EXPIRED. It
 * still happens: a new coordinator whose clock is ahead times a transaction out early, and a try of
 * transaction_start() that the network has delayed takes the id from the try after it. */
void transaction_expect_no_rival(struct transaction *transaction);

/* An open transaction is left to its timeout, or to a successor. For one just committed it waits a
 * moment, until the next command would see it. */
void transaction_destroy(struct transaction *transaction);

/* Open topics with it at any time, and add records while a transaction is open. */
struct producer *transaction_producer(struct transaction *transaction);

/* Fences every other producer with this id, and returns once what they left open has ended.
 * Called again, it drops what is under way and starts anew, whatever has failed. */
bool transaction_start(struct transaction *transaction, struct error *error);

/* The cluster hears of it, and its timeout starts, when the first batch or offset goes out. */
bool transaction_begin(struct transaction *transaction, struct error *error);

/* Adds a group's positions. The caller fills in `group_id`, `generation_id`, `member_id`,
 * `instance_id` and `topics`. After a failure, abort. */
bool transaction_add_offsets(struct transaction *transaction,
                             const struct txn_offset_commit_request *offsets, struct error *error);

/* Where the batch that was acknowledged last begins in its partition, or -1. */
int64_t transaction_latest_offset(const struct transaction *transaction);

enum transaction_outcome {
    TRANSACTION_COMMITTED,
    TRANSACTION_ABORTED, /* nothing of it will ever show */
    TRANSACTION_UNKNOWN, /* the cluster could not be made to tell, and the error says so */
};

/* Waits for the records first. Whatever the outcome, the transaction is over. */
enum transaction_outcome transaction_commit(struct transaction *transaction, struct error *error);

/* Drops what is unsent, and clears a failure of the producer. If this fails, the transaction
 * still never commits, but readers wait for its timeout. With none open it does nothing. */
bool transaction_abort(struct transaction *transaction, struct error *error);

enum transaction_trouble {
    TRANSACTION_SOUND,
    TRANSACTION_REBALANCED, /* the group refused the member's offsets: abort, and join again */
    TRANSACTION_EXPIRED,    /* for these two, only transaction_start() helps */
    TRANSACTION_FENCED,
};

/* What lies behind the latest failure, the producer's included. It lasts until the next begin. */
enum transaction_trouble transaction_trouble(const struct transaction *transaction);
