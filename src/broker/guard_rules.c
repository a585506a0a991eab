/* What each request needs. It follows Kafka, so that rules written for it mean the same here. */
#include "broker/guard.h"

#include "broker/principal.h"
#include "cluster/messages.h"
#include "cluster/shippers.h"
#include "txn/txns.h"

/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression) */
#define ITEM(message, array) __typeof__(*((struct message *)0)->array.items)
#define OVER(message, array)                                                                       \
    .array_offset = offsetof(struct message, array), .item_size = sizeof(ITEM(message, array))
#define NEEDS(verb, kind) .operation = ACL_##verb, .resource = ACL_##kind

/* clang-format off */
#define PUBLIC {.how = GUARD_PUBLIC}
#define ANYONE {.how = GUARD_ANYONE}
#define DAEMON {.how = GUARD_DAEMON}
#define CLUSTER(verb) {GUARD_WHOLE, NEEDS(verb, CLUSTER)}
#define NAMED(api, name, ...)                                                                      \
    {GUARD_WHOLE, NEEDS(__VA_ARGS__), .name_offset = offsetof(struct api##_request, name)}
#define ITEMS(how, message, array, name, ...)                                                      \
    {how, NEEDS(__VA_ARGS__), OVER(message, array), .name_offset = offsetof(ITEM(message, array), name)}
#define EACH(api, ...) ITEMS(GUARD_EACH, api##_request, __VA_ARGS__)
#define EVERY(api, ...) ITEMS(GUARD_EVERY, api##_request, __VA_ARGS__)
#define EACH_NAME(api, array, ...) {GUARD_EACH, NEEDS(__VA_ARGS__), OVER(api##_request, array)}
#define JUDGED(function) {GUARD_WHOLE, .judge = function}
#define EACH_JUDGED(api, array, function) {GUARD_EACH, OVER(api##_request, array), .judge = function}
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression) */

static enum kafka_error judge_new_topic(struct request *request, void *item)
{
    const struct create_topics_request_topic *topic = item;
    return principal_may_create_topic(request, topic->name) ? KAFKA_NONE
                                                            : KAFKA_TOPIC_AUTHORIZATION_FAILED;
}

static enum kafka_error judge_doomed_topic(struct request *request, void *item)
{
    const struct delete_topics_request_topic *asked = item;
    const struct cluster_topic *topic =
        cluster_topic_by_id(&request->broker->cluster, asked->topic_id);
    if (asked->name.data == NULL && topic == NULL)
        return KAFKA_UNKNOWN_TOPIC_ID;
    return guard_judge(request, ACL_DELETE, ACL_TOPIC,
                       asked->name.data ? asked->name : slice_text(topic->name));
}

/* A mirror chooses offsets and deletes records, which is more than writing. */
static enum kafka_error judge_mirror(struct request *request, void *item)
{
    ARRAY_EACH (asked, ((const struct mirror_request *)item)->partitions) {
        const struct cluster_topic *topic =
            cluster_topic_by_id(&request->broker->cluster, asked->topic_id);
        enum kafka_error code =
            topic ? guard_judge(request, ACL_ALTER, ACL_TOPIC, slice_text(topic->name))
                  : KAFKA_UNKNOWN_TOPIC_ID;
        if (code != KAFKA_NONE)
            return code;
    }
    return KAFKA_NONE;
}

static enum kafka_error judge_configs(struct request *request, int8_t type, struct slice name)
{
    bool changes = request->handler->api != &describe_configs_api;
    return guard_judge(request, changes ? ACL_ALTER_CONFIGS : ACL_DESCRIBE_CONFIGS,
                       type == KAFKA_RESOURCE_TOPIC ? ACL_TOPIC : ACL_CLUSTER, name);
}

#define JUDGE_CONFIGS(api)                                                                         \
    static enum kafka_error judge_##api(struct request *request, void *item)                       \
    {                                                                                              \
        const struct api##_request_resource *resource = item;                                      \
        return judge_configs(request, resource->resource_type, resource->resource_name);           \
    }

JUDGE_CONFIGS(describe_configs)
JUDGE_CONFIGS(alter_configs)
JUDGE_CONFIGS(incremental_alter_configs)

static enum kafka_error judge_coordinator_key(struct request *request, void *key)
{
    const struct find_coordinator_request *body = request->body;
    return guard_judge(request, ACL_DESCRIBE,
                       body->key_type == 0 ? ACL_GROUP : ACL_TRANSACTIONAL_ID,
                       *(struct slice *)key);
}

static enum kafka_error judge_lone_coordinator_key(struct request *request, void *item)
{
    struct find_coordinator_request *body = item;
    return body->key.data ? judge_coordinator_key(request, &body->key) : KAFKA_NONE;
}

static enum kafka_error judge_producer(struct request *request, void *item)
{
    const struct init_producer_id_request *body = item;
    if (body->transactional_id.data)
        return guard_judge(request, ACL_WRITE, ACL_TRANSACTIONAL_ID, body->transactional_id);
    return principal_may(request, ACL_WRITE, ACL_TOPIC, SLICE_NULL)
               ? KAFKA_NONE
               : guard_judge(request, ACL_IDEMPOTENT_WRITE, ACL_CLUSTER, SLICE_NULL);
}

static enum kafka_error judge_listed_group(struct request *request, void *item)
{
    const struct list_groups_response_group *group = item;
    return principal_may_on_cluster(request, ACL_DESCRIBE)
               ? KAFKA_NONE
               : guard_judge(request, ACL_DESCRIBE, ACL_GROUP, group->group_id);
}

static enum kafka_error judge_listed_transaction(struct request *request, void *item)
{
    struct slice id =
        ((const struct list_transactions_response_transaction *)item)->transactional_id;
    size_t size = MIN(id.size, strlen(SHIPPERS_ATOMIC_PREFIX));
    if (slice_is(slice_make(id.data, size), SHIPPERS_ATOMIC_PREFIX) &&
        !principal_may_on_cluster(request, ACL_ALTER))
        return KAFKA_CLUSTER_AUTHORIZATION_FAILED;
    return guard_judge(request, ACL_DESCRIBE, ACL_TRANSACTIONAL_ID, id);
}

static enum kafka_error judge_lone_group(struct request *request, void *item)
{
    const struct offset_fetch_request *body = item;
    return body->group_id.data ? guard_judge(request, ACL_DESCRIBE, ACL_GROUP, body->group_id)
                               : KAFKA_NONE;
}

/* Positions in a topic that may not be seen are refused if they were asked for by name, and else
 * left out. */
static void hide_positions(struct request *request, struct offset_fetch_response_topic *topics,
                           int32_t *count, bool named)
{
    int32_t kept = 0;
    for (int32_t i = 0; i < *count; i++) {
        enum kafka_error code = guard_judge(request, ACL_DESCRIBE, ACL_TOPIC, topics[i].name);
        for (int32_t j = 0; code != KAFKA_NONE && j < topics[i].partitions.count; j++) {
            struct offset_fetch_response_partition *answer = &topics[i].partitions.items[j];
            int32_t index = answer->index;
            wire_init(offset_fetch_response_partition_type(), answer);
            answer->index = index;
            answer->offset = -1;
            answer->error_code = (int16_t)code;
        }
        if (code == KAFKA_NONE || named)
            topics[kept++] = topics[i];
    }
    *count = kept;
}

static void finish_offset_fetch(struct request *request)
{
    const struct offset_fetch_request *body = request->body;
    struct offset_fetch_response *response = request->response;
    hide_positions(request, response->topics.items, &response->topics.count,
                   body->topics.count > 0);
    for (int32_t i = 0; i < response->groups.count; i++)
        hide_positions(request, response->groups.items[i].topics.items,
                       &response->groups.items[i].topics.count,
                       i < body->groups.count && body->groups.items[i].topics.count > 0);
}

static void finish_describe_transactions(struct request *request)
{
    static const struct guard_check check = ITEMS(
        GUARD_SHOWN, describe_transactions_response_transaction, topics, name, DESCRIBE, TOPIC);
    ARRAY_EACH (transaction,
                ((struct describe_transactions_response *)request->response)->transactions)
        guard_sift(request, &check, &transaction->topics);
}

/* clang-format off */
#define RULE(api, ...) {&api##_api, {__VA_ARGS__}, NULL}

static const struct guard_rule rules[] = {
    /* These three are hot, and ask for themselves as they come to each topic. */
    RULE(produce, ANYONE),
    RULE(fetch, ANYONE),
    RULE(metadata, ANYONE),

    RULE(api_versions, PUBLIC),
    RULE(sasl_handshake, PUBLIC),
    RULE(sasl_authenticate, PUBLIC),
    RULE(describe_cluster, ANYONE),

    RULE(list_offsets, EACH(list_offsets, topics, name, DESCRIBE, TOPIC)),
    RULE(mirror, JUDGED(judge_mirror)),
    RULE(offset_for_leader_epoch, EACH(offset_for_leader_epoch, topics, topic, DESCRIBE, TOPIC)),
    RULE(delete_records, EACH(delete_records, topics, name, DELETE, TOPIC)),
    RULE(create_topics, EACH_JUDGED(create_topics, topics, judge_new_topic)),
    RULE(create_partitions, EACH(create_partitions, topics, name, ALTER, TOPIC)),
    RULE(delete_topics, EACH_NAME(delete_topics, topic_names, DELETE, TOPIC),
         EACH_JUDGED(delete_topics, topics, judge_doomed_topic)),
    RULE(describe_configs, EACH_JUDGED(describe_configs, resources, judge_describe_configs)),
    RULE(alter_configs, EACH_JUDGED(alter_configs, resources, judge_alter_configs)),
    RULE(incremental_alter_configs,
         EACH_JUDGED(incremental_alter_configs, resources, judge_incremental_alter_configs)),

    RULE(find_coordinator, JUDGED(judge_lone_coordinator_key),
         EACH_JUDGED(find_coordinator, keys, judge_coordinator_key)),
    RULE(join_group, NAMED(join_group, group_id, READ, GROUP)),
    RULE(sync_group, NAMED(sync_group, group_id, READ, GROUP)),
    RULE(heartbeat, NAMED(heartbeat, group_id, READ, GROUP)),
    RULE(leave_group, NAMED(leave_group, group_id, READ, GROUP)),
    RULE(describe_groups, EACH_NAME(describe_groups, groups, DESCRIBE, GROUP)),
    RULE(list_groups, {GUARD_SHOWN, OVER(list_groups_response, groups), .judge = judge_listed_group}),
    RULE(delete_groups, EACH_NAME(delete_groups, groups, DELETE, GROUP)),
    RULE(offset_commit, NAMED(offset_commit, group_id, READ, GROUP),
         EACH(offset_commit, topics, name, READ, TOPIC)),
    RULE(offset_delete, NAMED(offset_delete, group_id, DELETE, GROUP),
         EACH(offset_delete, topics, name, READ, TOPIC)),
    {&offset_fetch_api,
     {JUDGED(judge_lone_group), EACH(offset_fetch, groups, group_id, DESCRIBE, GROUP)},
     finish_offset_fetch},

    RULE(init_producer_id, JUDGED(judge_producer)),
    RULE(add_partitions_to_txn,
         NAMED(add_partitions_to_txn, transactional_id, WRITE, TRANSACTIONAL_ID),
         EVERY(add_partitions_to_txn, topics, name, WRITE, TOPIC)),
    RULE(add_offsets_to_txn, NAMED(add_offsets_to_txn, transactional_id, WRITE, TRANSACTIONAL_ID),
         NAMED(add_offsets_to_txn, group_id, READ, GROUP)),
    RULE(txn_offset_commit, NAMED(txn_offset_commit, transactional_id, WRITE, TRANSACTIONAL_ID),
         NAMED(txn_offset_commit, group_id, READ, GROUP),
         EACH(txn_offset_commit, topics, name, READ, TOPIC)),
    RULE(end_txn, NAMED(end_txn, transactional_id, WRITE, TRANSACTIONAL_ID)),
    RULE(write_txn_markers, CLUSTER(ALTER)),
    RULE(describe_producers, EACH(describe_producers, topics, name, READ, TOPIC)),
    RULE(list_transactions,
         {GUARD_SHOWN, OVER(list_transactions_response, transactions), .judge = judge_listed_transaction}),
    {&describe_transactions_api,
     {EACH_NAME(describe_transactions, transactional_ids, DESCRIBE, TRANSACTIONAL_ID)},
     finish_describe_transactions},

    RULE(enlist, DAEMON),
    RULE(inquire, DAEMON),
    RULE(mark, DAEMON),

    RULE(describe_log_dirs, CLUSTER(DESCRIBE)),
    RULE(list_reassignments, CLUSTER(DESCRIBE)),
    RULE(alter_reassignments, CLUSTER(ALTER)),
    RULE(elect_leaders, CLUSTER(ALTER)),
    RULE(unregister_broker, CLUSTER(ALTER)),
    RULE(describe_acls, CLUSTER(DESCRIBE)),
    RULE(create_acls, CLUSTER(ALTER)),
    RULE(delete_acls, CLUSTER(ALTER)),
    RULE(describe_quotas, CLUSTER(DESCRIBE_CONFIGS)),
    RULE(describe_users, CLUSTER(DESCRIBE)),
    RULE(alter_users, CLUSTER(ALTER)),
};
/* clang-format on */

const struct guard_rule *guard_rule_for(const struct wire_api *api)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].api == api)
            return &rules[i];
    return NULL;
}
