/* What the files of src/group share. */
#pragma once

#include "base/clock.h"
#include "group/groups.h"

#define WIRE_DESCRIPTIONS "group/records.def"
#include "wire/declare.h"

enum { KEY_POSITION = 1, KEY_MEMBERSHIP = 2 };
#define VALUE_FLEXIBLE_SINCE 4

struct groups {
    struct shard shard;
    struct table by_name;
    struct table open_commits; /* by producer id */
    size_t size_bytes;         /* of all members and positions */
};

enum group_state { GROUP_EMPTY, GROUP_JOINING, GROUP_SYNCING, GROUP_STABLE };

struct group {
    struct groups *groups;
    struct slice name;
    enum group_state state;
    int32_t generation;
    struct buffer protocol_type;
    struct buffer protocol;
    struct group_member *leader; /* NULL if it has gone */
    bool stored;                 /* the log has a record of its membership */

    struct list members;      /* oldest first */
    struct table by_id;       /* also those that have only been promised an id */
    struct table by_instance; /* the static ones */
    size_t joined;            /* members whose JoinGroup waits */
    size_t size_bytes;        /* of what the members said when joining */

    int64_t gathering_ends_ms; /* at the latest, while its first members wait for more; or 0 */

    struct list listeners; /* heartbeats that wait for a rebalance */
    struct alarm deadline; /* of the rebalance; if it is empty, for forgetting it */

    struct table positions;
    struct list fetches; /* that wait for a transaction's positions */
};

struct group_member {
    struct list_link link; /* in no list while its id is only promised */
    struct group *group;
    struct slice id;

    /* From its last JoinGroup, in `arena`. The instance id is null unless it is static. */
    struct join_group_request said;
    struct slice client_id;
    struct slice client_host;
    struct arena arena;

    struct buffer assignment;
    struct shard_call *call; /* its JoinGroup or SyncGroup, while that waits */
    struct alarm session;
    int64_t answered_ms;
    bool is_new;    /* it has been in no generation yet */
    bool impatient; /* it has hung up on a heartbeat that was held */
};

struct group_position {
    struct position_value value; /* owns its metadata */
    bool committed;
    struct uuid topic_id;
    struct list pending; /* in open transactions, oldest first */
    struct group *group;
    struct slice topic;
    int32_t partition; /* with the name that follows, its shard_partition_key */
    char name[];
};

/* groups.c */
struct group *groups_find(const struct groups *groups, struct slice name);
struct group *groups_add(struct groups *groups, struct slice name);

/* Finds or adds the call's group. If it cannot, it refuses the call and returns NULL. */
struct group *groups_open(struct groups *groups, struct shard_call *call);

/* For a group that may have lost its last member or position. */
void group_review(struct group *group);

/* Writes tombstones for all of it, and frees it. */
void group_delete(struct group *group);

static inline struct shard *group_shard(const struct group *group)
{
    return &group->groups->shard;
}

static inline bool groups_have_room(const struct groups *groups, size_t size_bytes)
{
    return groups->size_bytes + size_bytes <= GROUPS_MAX_BYTES;
}

/* member.c */
struct group_member *member_create(struct group *group, struct slice id);
void member_rename(struct group_member *member, struct slice id);
void member_enter(struct group_member *member, const struct join_group_request *said,
                  struct slice client_id, struct slice client_host);
void member_assign(struct group_member *member, struct slice assignment);
void member_free(struct group_member *member);
void members_free(struct group *group);
enum kafka_error member_find(const struct group *group, struct slice id, struct slice instance_id,
                             struct group_member **member);

/* The same for a member that must be of the group's generation. */
enum kafka_error member_find_current(const struct group *group, struct slice id,
                                     struct slice instance_id, int32_t generation,
                                     struct group_member **member);

/* What was said for that protocol; the null slice if it was not offered. */
struct slice member_metadata(const struct join_group_request *said, struct slice protocol);

/* False unless the group is of consumers, and the subscription can be read. */
bool member_subscription(const struct group *group, const struct join_group_request *said,
                         struct consumer_subscription *subscription, struct arena *arena);
void membership_write(struct group *group);
void membership_erase(struct group *group);
bool membership_replay(struct groups *groups, const struct record *record, struct arena *arena);

/* rebalance.c */
void rebalance_join(struct group_member *member, struct shard_call *call);
void rebalance_answer_join(const struct group_member *member, struct shard_call *call);
void rebalance_keep_alive(struct group_member *member);

/* Answers the member's waiting call, if it has one, with an error. */
void rebalance_turn_away(struct group_member *member, enum kafka_error code);

typedef void groups_handler(struct groups *groups, struct shard_call *call);
groups_handler rebalance_sync, rebalance_heartbeat, rebalance_leave, rebalance_withdraw;

/* join.c */
groups_handler join_handle;

/* positions.c */
struct group_position *positions_find(const struct group *group, struct slice topic,
                                      int32_t partition);

/* Writes and applies one commit. With a producer id it waits for that producer's marker. */
void positions_commit(struct group *group, struct slice topic, int32_t partition,
                      const struct position_value *value, int64_t producer_id);
void positions_delete(struct group_position *position);

/* Deletes all of the group's, or only those of topics that are gone. */
void positions_sweep(struct group *group, bool all);
void positions_free(struct group *group);
bool positions_replay(struct groups *groups, const struct batch *batch, const struct record *record,
                      struct arena *arena);
void positions_end_transaction(struct shard *shard, int64_t producer_id, bool committed);

/* offsets.c */
groups_handler offsets_commit, offsets_commit_in_transaction, offsets_fetch, offsets_delete;

/* admin.c */
groups_handler admin_describe_group, admin_list_groups, admin_delete_group;

/* refuse.c */
void groups_refuse(struct shard_call *call, enum kafka_error code);
