/* Making sure that a partition is in a producer's open transaction before a batch opens that
 * transaction in its log. Otherwise a late batch could open one that nobody ever ends.
 *
 * The leader asks the coordinator, and checks again as it appends, since the transaction's
 * marker can come between the two. The request keeps its turn meanwhile. */
#pragma once

#include "broker/partition.h"
#include "broker/request.h"

/* One question to the coordinator, for all of a request's partitions. */
struct inquiry;

/* One partition's part in it. Zeroed, nothing was asked. */
struct enlistment {
    const struct inquiry *inquiry;
    struct uuid topic_id;
    int32_t leader_epoch;
};

/* With `adds` the coordinator adds the partitions, as transaction.version 2 has it. */
struct inquiry *inquiry_create(struct request *request, struct slice transactional_id, bool adds);

/* Includes a partition, unless the transaction is open there already. */
void inquiry_include(struct inquiry *inquiry, struct enlistment *enlistment,
                     const struct partition *partition, int64_t producer_id,
                     int16_t producer_epoch);

/* Calls `then` with the answer there, or at once if there is nothing to ask. */
void inquiry_send(struct inquiry *inquiry, request_handler *then);

/* Whether the batch may be appended now. KAFKA_COORDINATOR_NOT_AVAILABLE stands for all
 * that another try can cure. */
enum kafka_error enlistment_check(const struct enlistment *enlistment,
                                  const struct partition *partition, int64_t producer_id,
                                  int16_t producer_epoch);
