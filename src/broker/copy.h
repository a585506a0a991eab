/* What a follower does to its log with the leader's answer for one partition. */
#pragma once

#include "broker/partition.h"

/* False if the partition should rest before it asks again. */
bool copy_take_answer(struct partition *partition, const struct fetch_response_partition *answer);
