/* Creating, growing and deleting topics. Each topic in a request is done whole or not at all. */
#include "coord/internal.h"

#define NOT_GIVEN (-1)

/* The partitions that a request adds to a topic. */
struct layout {
    int32_t count;
    int32_t replica_count;
    struct broker_set *assigned; /* one for each, or NULL to have them placed */
};

static bool check_count(const struct coord *coord, int32_t existing, int64_t added,
                        struct refusal *refusal)
{
    if (added < 1 || existing + added > TOPIC_PARTITIONS_MAX)
        return refuse(refusal, KAFKA_INVALID_PARTITIONS, "a topic must have 1 to %d partitions",
                      TOPIC_PARTITIONS_MAX);
    return coord->cluster.partition_count + added <= CLUSTER_PARTITIONS_MAX ||
           refuse(refusal, KAFKA_POLICY_VIOLATION, "a cluster can have at most %d partitions",
                  CLUSTER_PARTITIONS_MAX);
}

static bool check_replica_count(const struct coord *coord, int32_t count, struct refusal *refusal)
{
    int32_t live = brokers_live_count(coord);
    if (count > live)
        return refuse(refusal, KAFKA_INVALID_REPLICATION_FACTOR,
                      "%d replicas need as many brokers, and the cluster has %d broker%s running",
                      count, live, live == 1 ? "" : "s");
    return (count >= 1 && count <= REPLICAS_MAX) ||
           refuse(refusal, KAFKA_INVALID_REPLICATION_FACTOR, "a topic must have 1 to %d replicas",
                  REPLICAS_MAX);
}

static bool assign(const struct coord *coord, struct layout *layout, int32_t slot,
                   const int32_t *ids, int32_t count, struct refusal *refusal)
{
    if (slot < 0 || slot >= layout->count || layout->assigned[slot].count > 0)
        return refuse(refusal, KAFKA_INVALID_REPLICA_ASSIGNMENT,
                      "the assignment must name partitions 0 to %d once each", layout->count - 1);
    if (count != layout->replica_count)
        return refuse(refusal, KAFKA_INVALID_REPLICA_ASSIGNMENT,
                      "every partition must have the same number of replicas, %d",
                      layout->replica_count);
    return placement_check(coord, ids, count, &layout->assigned[slot], refusal);
}

static void add_partitions(struct coord *coord, struct cluster_topic *topic,
                           const struct layout *layout, struct placement *placement)
{
    placement_begin_topic(placement, topic);
    for (int32_t i = 0; i < layout->count; i++) {
        *ARRAY_PUSH(topic->partitions) =
            (struct cluster_partition){.version = -1, .leader = NO_BROKER, .leader_epoch = -1};
        coord->cluster.partition_count++;

        struct cluster_partition next = ARRAY_LAST(topic->partitions);
        if (layout->assigned)
            next.replicas = layout->assigned[i];
        placement_fill(placement, coord, &next.replicas, layout->replica_count);
        struct broker_set absent = {0};
        BROKER_SET_EACH (id, next.replicas)
            if (cluster_broker_state(&coord->cluster, id) != BROKER_LIVE)
                broker_set_add(&absent, id);
        next.in_sync = next.replicas;
        election_leave_in_sync(topic, &next, &absent);
        election_settle(coord, topic, topic->partitions.count - 1, next);
    }
}

static bool plan_topic(const struct coord *coord, const struct create_topics_request_topic *asked,
                       struct layout *layout, struct arena *arena, struct refusal *refusal)
{
    const struct config *config = &coord->cluster.config;
    if (asked->assignments.count == 0) {
        int32_t usual = MIN((int32_t)config->default_replication_factor, brokers_live_count(coord));
        layout->count = asked->num_partitions == NOT_GIVEN ? (int32_t)config->num_partitions
                                                           : asked->num_partitions;
        layout->replica_count =
            asked->replication_factor == NOT_GIVEN ? MAX(usual, 1) : asked->replication_factor;
        return check_count(coord, 0, layout->count, refusal) &&
               check_replica_count(coord, layout->replica_count, refusal);
    }
    if (asked->num_partitions != NOT_GIVEN || asked->replication_factor != NOT_GIVEN)
        return refuse(refusal, KAFKA_INVALID_REQUEST,
                      "an assignment leaves no room for a partition or replica count");
    layout->count = asked->assignments.count;
    layout->replica_count = asked->assignments.items[0].broker_ids.count;
    if (!check_count(coord, 0, layout->count, refusal))
        return false;
    layout->assigned = arena_allocate(arena, (size_t)layout->count, sizeof *layout->assigned);
    ARRAY_EACH (each, asked->assignments)
        if (!assign(coord, layout, each->index, each->broker_ids.items, each->broker_ids.count,
                    refusal))
            return false;
    return true;
}

static bool create_one(struct coord *coord, const struct coord_call *call,
                       const struct create_topics_request_topic *asked, struct placement *placement,
                       struct create_topics_response_topic *answer, struct refusal *refusal)
{
    refusal->code = KAFKA_INVALID_TOPIC;
    if (!kafka_topic_name_check(asked->name, &refusal->error))
        return false;
    if (cluster_topic(&coord->cluster, asked->name))
        return refuse(refusal, KAFKA_TOPIC_ALREADY_EXISTS, "topic %.*s already exists",
                      SLICE_PRINT(asked->name));
    struct layout layout = {0};
    struct settings settings = {0};
    bool valid = plan_topic(coord, asked, &layout, call->arena, refusal);
    ARRAY_EACH (config, asked->configs)
        valid = valid && configs_set(&settings, config->name, config->value, refusal);
    if (valid) {
        answer->num_partitions = layout.count;
        answer->replication_factor = (int16_t)layout.replica_count;
    }
    if (valid && !((const struct create_topics_request *)call->request)->validate_only) {
        bool grows = !layout.assigned && asked->replication_factor == NOT_GIVEN;
        struct topic_record record = {
            .id = answer->topic_id = uuid_random(),
            .name = asked->name,
            .wanted_replicas =
                (int16_t)(grows ? coord->cluster.config.default_replication_factor : 0),
        };
        WIRE_BORROW(record.settings, settings.list);
        struct cluster_topic *topic = cluster_put_topic(&coord->cluster, &record);
        coord_record_topic(coord, topic);
        add_partitions(coord, topic, &layout, placement);
    }
    settings_free(&settings);
    return valid;
}

void topics_create(struct coord *coord, const struct coord_call *call)
{
    const struct create_topics_request *request = call->request;
    struct create_topics_response *response = call->response;
    struct placement placement;
    placement_start(&placement, coord);
    ARRAY_EACH (asked, request->topics) {
        struct create_topics_response_topic *answer =
            WIRE_PUSH(call->arena, create_topics_response_topic, response->topics);
        answer->name = asked->name;
        struct refusal refusal;
        struct create_topics_request_topic shaped = *asked;
        if (!internal_topics_shape(coord, &shaped, call->arena, &refusal) ||
            !create_one(coord, call, &shaped, &placement, answer, &refusal))
            ANSWER_REFUSAL(answer, refusal, call->arena);
    }
    ARRAY_FREE(placement.loads);
}

static bool plan_growth(const struct coord *coord, const struct cluster_topic *topic,
                        const struct create_partitions_request_topic *asked, struct layout *layout,
                        struct arena *arena, struct refusal *refusal)
{
    if (topic == NULL)
        return refuse(refusal, KAFKA_UNKNOWN_TOPIC_OR_PARTITION, "there is no topic %.*s",
                      SLICE_PRINT(asked->name));
    if (cluster_topic_is_internal(asked->name))
        return refuse(refusal, KAFKA_INVALID_REQUEST,
                      "%s is spread by its number of partitions, which cannot change", topic->name);
    int32_t existing = topic->partitions.count;
    if (asked->count <= existing)
        return refuse(refusal, KAFKA_INVALID_PARTITIONS,
                      "%s already has %d partition%s, and their number can only rise", topic->name,
                      existing, existing == 1 ? "" : "s");
    const struct cluster_partition *first = &topic->partitions.items[0];
    layout->count = asked->count - existing;
    layout->replica_count = first->target.count > 0 ? first->target.count : first->replicas.count;
    if (!check_count(coord, existing, layout->count, refusal))
        return false;
    if (asked->assignments.count == WIRE_NULL_ARRAY) {
        if (topic->wanted_replicas > 0)
            layout->replica_count = MAX(MIN(topic->wanted_replicas, brokers_live_count(coord)), 1);
        return check_replica_count(coord, layout->replica_count, refusal);
    }
    if (asked->assignments.count != layout->count)
        return refuse(refusal, KAFKA_INVALID_REPLICA_ASSIGNMENT,
                      "the assignment must name the %d new partitions", layout->count);
    layout->assigned = arena_allocate(arena, (size_t)layout->count, sizeof *layout->assigned);
    for (int32_t i = 0; i < layout->count; i++) {
        const struct create_partitions_request_assignment *each = &asked->assignments.items[i];
        if (!assign(coord, layout, i, each->broker_ids.items, each->broker_ids.count, refusal))
            return false;
    }
    return true;
}

void topics_add_partitions(struct coord *coord, const struct coord_call *call)
{
    const struct create_partitions_request *request = call->request;
    struct create_partitions_response *response = call->response;
    struct placement placement;
    placement_start(&placement, coord);
    ARRAY_EACH (asked, request->topics) {
        struct create_partitions_response_result *answer =
            WIRE_PUSH(call->arena, create_partitions_response_result, response->results);
        answer->name = asked->name;
        struct cluster_topic *topic = cluster_topic(&coord->cluster, asked->name);
        struct layout layout = {0};
        struct refusal refusal;
        if (!plan_growth(coord, topic, asked, &layout, call->arena, &refusal))
            ANSWER_REFUSAL(answer, refusal, call->arena);
        else if (!request->validate_only)
            add_partitions(coord, topic, &layout, &placement);
    }
    ARRAY_FREE(placement.loads);
}

static bool delete_one(struct coord *coord, struct delete_topics_response_topic *answer,
                       struct arena *arena, struct refusal *refusal)
{
    struct cluster *cluster = &coord->cluster;
    struct cluster_topic *topic = answer->name.data
                                      ? cluster_topic(cluster, answer->name)
                                      : cluster_topic_by_id(cluster, answer->topic_id);
    if ((answer->name.data == NULL) == uuid_is_none(answer->topic_id))
        return refuse(refusal, KAFKA_INVALID_REQUEST, "give either a topic's name or its id");
    if (!cluster->config.delete_topic)
        return refuse(refusal, KAFKA_TOPIC_DELETION_DISABLED, "delete.topic.enable is false");
    if (topic == NULL && answer->name.data == NULL)
        return refuse(refusal, KAFKA_UNKNOWN_TOPIC_ID, "no topic has that id");
    if (topic == NULL)
        return refuse(refusal, KAFKA_UNKNOWN_TOPIC_OR_PARTITION, "there is no topic %.*s",
                      SLICE_PRINT(answer->name));
    if (cluster_topic_is_internal(slice_text(topic->name)))
        return refuse(refusal, KAFKA_INVALID_REQUEST,
                      "%s is the brokers' own, and cannot be deleted", topic->name);
    answer->name = arena_copy(arena, slice_text(topic->name));
    answer->topic_id = topic->id;
    struct cluster_change *change = coord_change(coord);
    WIRE_PUSH_VALUE(&coord->arena, change->deleted_topics, topic->id);
    for (int32_t i = 0; i < topic->partitions.count; i++)
        election_forget_reaches(coord, topic, i);
    bool moving = moves_under_way(topic);
    cluster_remove_topic(cluster, topic);
    if (moving)
        throttles_release(coord, NULL);
    return true;
}

void topics_delete(struct coord *coord, const struct coord_call *call)
{
    const struct delete_topics_request *request = call->request;
    struct delete_topics_response *response = call->response;
    ARRAY_EACH (name, request->topic_names)
        WIRE_PUSH(call->arena, delete_topics_response_topic, response->topics)->name = *name;
    ARRAY_EACH (asked, request->topics)
        *WIRE_PUSH(call->arena, delete_topics_response_topic, response->topics) =
            (struct delete_topics_response_topic){.name = asked->name, .topic_id = asked->topic_id};
    ARRAY_EACH (answer, response->topics) {
        struct refusal refusal;
        if (!delete_one(coord, answer, call->arena, &refusal))
            ANSWER_REFUSAL(answer, refusal, call->arena);
    }
}
