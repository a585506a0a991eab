/* The transaction coordinator's state machine, for the transactional ids that hash to one
 * partition of __transaction_state.
 *
 *   Empty or Complete -> Ongoing -> Prepare (commit or abort) -> Complete
 *
 * The decision is the Prepare record. Once that is committed the producer is answered, and
 * the owner has markers written. Requests that come meanwhile are held until it has.
 *
 * A transaction that follows at once, in partitions of the one before, begins without waiting
 * for its Ongoing record to be committed; it is only appended. Should that be lost, a successor
 * finds the Prepare and sends its markers again. A partition then either shows the new transaction,
 * which is taken up, or gets the successor's marker, after which it no longer takes the old
 * coordinator's word. This needs the flow in which each ending raises the epoch.
 *
 * It takes InitProducerId, AddPartitionsToTxn, EndTxn, ListTransactions and enlist whole.
 * For DescribeTransactions a call's response is the item for one id. */
#pragma once

#include "replica/shard.h"

#define WIRE_DESCRIPTIONS "txn/messages.def"
#include "wire/declare.h"

#define TXNS_MAX 100000             /* in one shard */
#define TXNS_PARTITIONS_MAX 1000000 /* in all its open transactions */

extern const struct shard_kind txns_kind;

/* Before it is resumed: where new producer ids come from. */
void txns_supply_ids(struct shard *shard, int64_t (*next_id)(void *owner), void *owner);

/* The markers that a transaction needs. It points into the shard. */
struct txn_ending {
    struct slice transactional_id;
    struct mark_request marker; /* with no partitions */
    const struct txn_value *value;
};

/* Takes the next transaction whose decision is committed. */
bool txns_next_ending(struct shard *shard, struct txn_ending *ending);

/* All its markers are committed. In `reopened` the producer's next transaction has begun. */
void txns_marked(struct shard *shard, struct slice transactional_id,
                 const struct mark_request_partition *reopened, int32_t reopened_count);

/* The code as that version of the request can carry it. */
int16_t txns_code_for(const struct wire_api *api, int16_t version, enum kafka_error code);

/* Whether ListTransactions knows a state by that name. */
bool txns_is_state(struct slice name);
