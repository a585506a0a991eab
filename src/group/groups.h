/* The group coordinator's state machine: members, rebalances and committed positions,
 * for the groups whose names hash to one partition of __consumer_offsets.
 *
 * It takes JoinGroup, SyncGroup, Heartbeat, LeaveGroup, OffsetCommit, TxnOffsetCommit,
 * OffsetDelete and ListGroups whole. For DescribeGroups, DeleteGroups and OffsetFetch
 * a call's response is the item for one group, and OffsetFetch's request is a
 * struct groups_fetch. */
#pragma once

#include "replica/shard.h"

#define GROUPS_MAX 100000            /* in one shard */
#define GROUPS_MAX_BYTES (256 * MIB) /* for their members and positions */
#define GROUP_PROTOCOLS_MAX 32

/* For all members' subscriptions together, for all their assignments, and for one commit. */
#define GROUP_DATA_MAX_BYTES (24 * MIB)

extern const struct shard_kind groups_kind;

/* Is shown each group, and after it that group's committed positions. */
struct groups_visitor {
    void (*group)(void *owner, struct slice name, size_t members);
    void (*position)(void *owner, struct uuid topic_id, int32_t partition, int64_t offset);
    void *owner;
};

void groups_visit(const struct shard *shard, const struct groups_visitor *visitor);

struct groups_fetch {
    const struct offset_fetch_request *request;
    const struct offset_fetch_request_group *group;
};
