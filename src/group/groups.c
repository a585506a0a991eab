/* The set of groups: their coming and going, and who handles which call. */
#include "group/internal.h"

#define WIRE_DESCRIPTIONS "group/records.def"
#include "wire/define.h"

/* A group with no members and no positions can be listed for this long. */
#define FORGET_MS (10 * MINUTE_MS)

struct group *groups_find(const struct groups *groups, struct slice name)
{
    return table_get(&groups->by_name, name);
}

struct group *groups_add(struct groups *groups, struct slice name)
{
    struct group *group = groups_find(groups, name);
    if (group)
        return group;
    group = MEMORY_NEW(struct group);
    group->groups = groups;
    group->name = slice_copy(name);
    table_put(&groups->by_name, group->name, group);
    return group;
}

struct group *groups_open(struct groups *groups, struct shard_call *call)
{
    struct group *group = groups_find(groups, call->key);
    if (group)
        return group;
    if (call->key.size > SHARD_KEY_MAX_BYTES)
        shard_refuse(call, KAFKA_INVALID_GROUP_ID);
    else if (groups->by_name.count >= GROUPS_MAX)
        shard_refuse(call, KAFKA_POLICY_VIOLATION);
    else
        group_review(group = groups_add(groups, call->key));
    return group;
}

static void free_group(struct group *group)
{
    members_free(group);
    positions_free(group);
    alarm_cancel(&group_shard(group)->alarms, &group->deadline);
    buffer_free(&group->protocol_type);
    buffer_free(&group->protocol);
    slice_free(group->name);
    memory_free(group);
}

void group_delete(struct group *group)
{
    positions_sweep(group, true);
    if (group->stored)
        membership_erase(group);
    shard_release(group_shard(group), &group->listeners);
    table_remove(&group->groups->by_name, group->name);
    free_group(group);
}

static void forget_if_unused(struct alarm *alarm)
{
    struct group *group = CONTAINER_OF(alarm, struct group, deadline);
    if (group->by_id.count == 0 && group->positions.count == 0)
        group_delete(group);
}

void group_review(struct group *group)
{
    struct shard *shard = group_shard(group);
    if (group->state == GROUP_EMPTY && group->positions.count == 0)
        alarm_set(&shard->alarms, &group->deadline, shard->now_ms + (group->stored ? FORGET_MS : 0),
                  forget_if_unused);
}

static bool replay(struct shard *shard, const struct batch *batch, const struct record *record)
{
    struct groups *groups = (struct groups *)shard;
    struct arena arena = {0};
    int16_t kind = shard_version_of(record->key);
    bool sound = kind == KEY_MEMBERSHIP
                     ? membership_replay(groups, record, &arena)
                     : kind == KEY_POSITION && positions_replay(groups, batch, record, &arena);
    arena_free(&arena);
    return sound;
}

static void resume(struct shard *shard)
{
    TABLE_EACH (group, &((struct groups *)shard)->by_name, struct group) {
        LIST_EACH (member, &group->members, struct group_member, link)
            rebalance_keep_alive(member);
        group_review(group);
    }
}

/* A position must not outlive its topic, or it would skip the records of the next by that name. */
static void review(struct shard *shard)
{
    TABLE_EACH (group, &((struct groups *)shard)->by_name, struct group)
        positions_sweep(group, false);
}

static void handle(struct shard *shard, struct shard_call *call)
{
    /* Old consumers that were given no group keep their positions under the empty name. */
    static const struct {
        const struct wire_api *api;
        groups_handler *handle;
        bool needs_name;
    } handlers[] = {
        {&offset_commit_api, offsets_commit, false},
        {&heartbeat_api, rebalance_heartbeat, true},
        {&txn_offset_commit_api, offsets_commit_in_transaction, false},
        {&offset_fetch_api, offsets_fetch, false},
        {&join_group_api, join_handle, true},
        {&sync_group_api, rebalance_sync, true},
        {&leave_group_api, rebalance_leave, true},
        {&offset_delete_api, offsets_delete, true},
        {&describe_groups_api, admin_describe_group, false},
        {&list_groups_api, admin_list_groups, false},
        {&delete_groups_api, admin_delete_group, false},
    };
    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        if (handlers[i].api != call->api)
            continue;
        if (handlers[i].needs_name && call->key.size == 0)
            shard_refuse(call, KAFKA_INVALID_GROUP_ID);
        else
            handlers[i].handle((struct groups *)shard, call);
        return;
    }
}

static void withdraw(struct shard *shard, struct shard_call *call)
{
    rebalance_withdraw((struct groups *)shard, call);
}

static void free_groups(struct shard *shard)
{
    struct groups *groups = (struct groups *)shard;
    TABLE_EACH (group, &groups->by_name, struct group)
        free_group(group);
    table_free(&groups->by_name);
    table_free(&groups->open_commits);
}

const struct shard_kind groups_kind = {
    .size = sizeof(struct groups),
    .replay = replay,
    .replay_marker = positions_end_transaction,
    .resume = resume,
    .review = review,
    .handle = handle,
    .withdraw = withdraw,
    .refuse = groups_refuse,
    .free = free_groups,
};
