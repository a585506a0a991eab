/* The requests that commit, fetch and delete positions. */
#include "group/internal.h"

#include <stdlib.h>

/* Long enough for the markers of a transaction that has just been ended. */
#define UNSTABLE_HOLD_MS 250

#define RECORD_OVERHEAD_BYTES 80

/* Who commits, in or out of a transaction. */
struct committer {
    int32_t generation;
    struct slice member_id;
    struct slice instance_id;
    int64_t producer_id; /* or -1 */
};

static enum kafka_error check_committer(const struct group *group, const struct committer *who)
{
    bool transactional = who->producer_id >= 0;
    if (who->generation < 0 && (group == NULL || group->state == GROUP_EMPTY))
        return KAFKA_NONE;
    if (group == NULL)
        return KAFKA_ILLEGAL_GENERATION;
    /* Older transactional clients have no way to say who they are. */
    if (who->generation < 0 && who->member_id.size == 0 && !who->instance_id.data)
        return transactional ? KAFKA_NONE : KAFKA_UNKNOWN_MEMBER_ID;
    struct group_member *member;
    enum kafka_error code =
        member_find_current(group, who->member_id, who->instance_id, who->generation, &member);
    /* Kafka refuses a commit while the leader assigns. But nobody has been given a partition yet,
     * and as a rebalance begins at once here, of two members that close in turn the second would
     * often lose its last commit. */
    if (code == KAFKA_NONE && !transactional)
        rebalance_keep_alive(member);
    return code;
}

/* Refuses the call and returns NULL, unless all of the commit may be written. */
static struct group *begin_commit(struct groups *groups, struct shard_call *call,
                                  const struct committer *who, size_t size_bytes)
{
    enum kafka_error code = size_bytes > GROUP_DATA_MAX_BYTES
                                ? KAFKA_INVALID_COMMIT_OFFSET_SIZE
                                : check_committer(groups_find(groups, call->key), who);
    if (code == KAFKA_NONE)
        return groups_open(groups, call);
    shard_refuse(call, code);
    return NULL;
}

static enum kafka_error commit_one(struct group *group, struct slice name, int32_t index,
                                   struct position_value value, int64_t producer_id)
{
    const struct shard *shard = group_shard(group);
    const struct cluster_topic *topic = cluster_topic(shard->cluster, name);
    /* A position in an earlier topic of that name would skip this one's first records. */
    if (cluster_partition(topic, index) == NULL ||
        (!uuid_is_none(value.topic_id) && !uuid_equal(value.topic_id, topic->id)))
        return KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    if ((int64_t)value.metadata.size > shard->cluster->config.offset_metadata_max_bytes)
        return KAFKA_OFFSET_METADATA_TOO_LARGE;
    if (!groups_have_room(group->groups, value.metadata.size)) { /* what is there may move on */
        const struct group_position *known = positions_find(group, name, index);
        if (!known || value.metadata.size > known->value.metadata.size || known->pending.count > 1)
            return KAFKA_POLICY_VIOLATION;
    }
    value.commit_time_ms = shard->wall_ms;
    value.topic_id = topic->id;
    positions_commit(group, name, index, &value, producer_id);
    return KAFKA_NONE;
}

/* The two kinds of commit have the same fields, in structs of their own. */
#define MEASURE(size, call, request)                                                               \
    ARRAY_EACH (topic, (request)->topics)                                                          \
        ARRAY_EACH (partition, topic->partitions)                                                  \
    (size) += (call)->key.size + topic->name.size + partition->metadata.size + RECORD_OVERHEAD_BYTES

#define COMMIT_EACH(group, call, request, response, producer_id)                                   \
    SHARD_OUTCOMES((call)->arena, (response)->topics, (request)->topics, partition->index,         \
                   commit_one(group, topic->name, partition->index,                                \
                              (struct position_value){.offset = partition->offset,                 \
                                                      .leader_epoch = partition->leader_epoch,     \
                                                      .metadata = partition->metadata,             \
                                                      .topic_id = topic->read_from},               \
                              producer_id))

void offsets_commit(struct groups *groups, struct shard_call *call)
{
    const struct offset_commit_request *request = call->request;
    struct offset_commit_response *response = call->response;
    struct committer who = {request->generation_id, request->member_id, request->instance_id, -1};
    size_t size = 0;
    MEASURE(size, call, request);
    struct group *group = begin_commit(groups, call, &who, size);
    if (group == NULL)
        return;
    COMMIT_EACH(group, call, request, response, -1);
    shard_answer(call);
}

void offsets_commit_in_transaction(struct groups *groups, struct shard_call *call)
{
    const struct txn_offset_commit_request *request = call->request;
    struct txn_offset_commit_response *response = call->response;
    struct committer who = {request->generation_id, request->member_id, request->instance_id,
                            request->producer_id};
    size_t size = 0;
    MEASURE(size, call, request);
    struct group *group = begin_commit(groups, call, &who, size);
    if (group == NULL)
        return;
    shard_write_as(&groups->shard, request->producer_id, request->producer_epoch);
    COMMIT_EACH(group, call, request, response, request->producer_id);
    shard_seal(&groups->shard);
    shard_answer(call);
}

/* False if the position is unstable, and the client will not have that. */
static bool tell(struct shard_call *call, struct slice topic, int32_t index,
                 const struct group_position *position)
{
    const struct offset_fetch_request *request =
        ((const struct groups_fetch *)call->request)->request;
    struct offset_fetch_response_group *response = call->response;
    if (response->topics.count == 0 || !slice_equal(ARRAY_LAST(response->topics).name, topic))
        WIRE_PUSH(call->arena, offset_fetch_response_topic, response->topics)->name =
            arena_copy(call->arena, topic);
    struct offset_fetch_response_partition *answer = WIRE_PUSH(
        call->arena, offset_fetch_response_partition, ARRAY_LAST(response->topics).partitions);
    answer->index = index;
    answer->metadata = slice_text("");
    if (position && position->pending.count > 0 && request->require_stable) {
        answer->error_code = KAFKA_UNSTABLE_OFFSET_COMMIT;
    } else if (call->arena->size_bytes > SHARD_RESPONSE_MAX_BYTES) {
        answer->error_code = KAFKA_POLICY_VIOLATION;
    } else if (position && position->committed) {
        const struct position_value *value = &position->value;
        answer->offset = value->offset;
        answer->leader_epoch = value->leader_epoch;
        answer->commit_time_ms = request->wants_commit_times ? value->commit_time_ms : -1;
        if (value->metadata.size > 0)
            answer->metadata = arena_copy(call->arena, value->metadata);
    }
    return answer->error_code != KAFKA_UNSTABLE_OFFSET_COMMIT;
}

static int compare_positions(const void *a, const void *b)
{
    const struct group_position *first = *(const struct group_position *const *)a;
    const struct group_position *second = *(const struct group_position *const *)b;
    int order = slice_compare(first->topic, second->topic);
    return order ? order : first->partition - second->partition;
}

static bool tell_all(struct shard_call *call, const struct group *group, bool require_stable)
{
    const struct group_position **sorted = (const struct group_position **)arena_allocate(
        call->arena, group->positions.count, sizeof(void *));
    size_t count = 0;
    TABLE_EACH (position, &group->positions, struct group_position)
        if (position->committed || require_stable)
            sorted[count++] = position;
    qsort((void *)sorted, count, sizeof(void *), compare_positions);
    bool stable = true;
    for (size_t i = 0; i < count; i++)
        stable &= tell(call, sorted[i]->topic, sorted[i]->partition, sorted[i]);
    return stable;
}

void offsets_fetch(struct groups *groups, struct shard_call *call)
{
    const struct groups_fetch *fetch = call->request;
    struct group *group = groups_find(groups, call->key);
    bool stable = true;
    ((struct offset_fetch_response_group *)call->response)->topics.count = 0;
    if (group && fetch->group->topics.count == WIRE_NULL_ARRAY)
        stable = tell_all(call, group, fetch->request->require_stable);
    ARRAY_EACH (topic, fetch->group->topics)
        ARRAY_EACH (index, topic->partitions)
            stable &= tell(call, topic->name, *index, positions_find(group, topic->name, *index));
    if (stable || !shard_hold(call, &group->fetches, UNSTABLE_HOLD_MS))
        shard_answer(call);
}

/* False if a member's subscription cannot be read. */
static bool gather_subscribed(const struct group *group, struct table *topics, struct arena *arena)
{
    LIST_EACH (member, &group->members, struct group_member, link) {
        struct consumer_subscription subscription;
        if (!member_subscription(group, &member->said, &subscription, arena))
            return false;
        ARRAY_EACH (topic, subscription.topics)
            table_put(topics, *topic, member);
    }
    return true;
}

static enum kafka_error delete_one(struct group *group, const struct table *subscribed,
                                   struct slice topic, int32_t index)
{
    struct group_position *position = positions_find(group, topic, index);
    if (cluster_partition(cluster_topic(group_shard(group)->cluster, topic), index) == NULL)
        return KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    if (table_get(subscribed, topic))
        return KAFKA_GROUP_SUBSCRIBED_TO_TOPIC;
    shard_allow_break(group_shard(group));
    if (position)
        positions_delete(position);
    return KAFKA_NONE;
}

void offsets_delete(struct groups *groups, struct shard_call *call)
{
    const struct offset_delete_request *request = call->request;
    struct offset_delete_response *response = call->response;
    struct group *group = groups_find(groups, call->key);
    struct table subscribed = {0};
    if (group == NULL)
        response->error_code = KAFKA_GROUP_ID_NOT_FOUND;
    else if (!gather_subscribed(group, &subscribed, call->arena))
        response->error_code = KAFKA_NON_EMPTY_GROUP;
    else
        SHARD_OUTCOMES(call->arena, response->topics, request->topics, *partition,
                       delete_one(group, &subscribed, topic->name, *partition));
    table_free(&subscribed);
    shard_answer(call);
}
