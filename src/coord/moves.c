/* Moving replicas. A move adds the new ones, and drops the old only when enough
 * of its target are in sync that the partition is no worse off. It is part of the
 * cluster's state, so it outlives any broker, coordinator or tool. */
#include "coord/internal.h"

static void keep_only(struct cluster_partition *partition, struct broker_set replicas)
{
    partition->replicas = replicas;
    partition->in_sync = broker_set_common(&replicas, &partition->in_sync);
    partition->eligible = broker_set_common(&partition->eligible, &replicas);
    partition->suspects = broker_set_common(&partition->suspects, &replicas);
    partition->joining = broker_set_common(&partition->joining, &replicas);
    partition->adding.count = partition->target.count = 0;
}

static struct broker_set original_replicas(const struct cluster_partition *partition)
{
    return broker_set_minus(&partition->replicas, &partition->adding);
}

/* Those that hold all that is committed, or are the best hope of it. */
static struct broker_set complete_replicas(const struct cluster_partition *partition)
{
    struct broker_set sure = broker_set_union(&partition->in_sync, &partition->eligible);
    return broker_set_union(&sure, &partition->suspects);
}

bool moves_under_way(const struct cluster_topic *topic)
{
    ARRAY_EACH (partition, topic->partitions)
        if (partition->target.count > 0)
            return true;
    return false;
}

void moves_finish_if_ready(struct coord *coord, const struct cluster_topic *topic,
                           struct cluster_partition *partition)
{
    if (partition->target.count == 0 ||
        broker_set_minus(&partition->adding, &partition->in_sync).count > 0)
        return;
    struct broker_set original = original_replicas(partition);
    struct broker_set staying = broker_set_common(&partition->target, &partition->in_sync);
    struct broker_set complete = complete_replicas(partition);
    int32_t before = broker_set_common(&original, &complete).count;
    int32_t needed = MAX(before, cluster_min_in_sync(topic, partition));
    if (staying.count < MIN(needed, partition->target.count))
        return;
    BROKER_SET_EACH (id, staying)
        if (cluster_broker_state(&coord->cluster, id) != BROKER_LIVE)
            return;
    keep_only(partition, partition->target);
}

/* Replaces any move under way, and keeps the new replicas that both want. */
static bool begin(const struct cluster_topic *topic, struct cluster_partition *partition,
                  const struct broker_set *target, struct refusal *refusal)
{
    struct broker_set original = original_replicas(partition);
    struct broker_set replicas = broker_set_union(&original, target);
    struct broker_set dropped = broker_set_minus(&partition->replicas, &replicas);
    struct broker_set complete = complete_replicas(partition);
    int32_t left = broker_set_minus(&complete, &dropped).count;
    if (left < MIN(MIN(complete.count, original.count), cluster_min_in_sync(topic, partition)))
        return refuse(refusal, KAFKA_INVALID_REPLICA_ASSIGNMENT,
                      "without the replicas that the move added, too few would hold all the "
                      "records; bring another back in sync first");
    struct broker_set newcomers = broker_set_minus(&replicas, &partition->replicas);
    keep_only(partition, replicas);
    partition->joining = broker_set_union(&partition->joining, &newcomers);
    partition->adding = broker_set_minus(target, &original);
    partition->target = *target;
    return true;
}

void moves_grow_topics(struct coord *coord)
{
    int32_t live = brokers_live_count(coord);
    struct placement placement = {0};
    EACH_TOPIC (topic, coord) {
        int32_t wanted = MIN(topic->wanted_replicas, live);
        bool begun = false;
        for (int32_t i = 0; i < topic->partitions.count; i++) {
            const struct cluster_partition *partition = &topic->partitions.items[i];
            if (partition->replicas.count >= wanted || partition->leader == NO_BROKER ||
                partition->target.count > 0)
                continue;
            if (placement.loads.count == 0)
                placement_start(&placement, coord);
            if (!begun)
                placement_begin_topic(&placement, topic);
            begun = true;
            struct cluster_partition next = *partition;
            struct broker_set target = next.replicas;
            placement_fill(&placement, coord, &target, wanted);
            if (begin(topic, &next, &target, &(struct refusal){0}))
                election_settle(coord, topic, i, next);
        }
    }
    ARRAY_FREE(placement.loads);
}

static bool alter_one(struct coord *coord, struct cluster_topic *topic,
                      const struct alter_reassignments_request_partition *asked,
                      struct refusal *refusal)
{
    if (cluster_partition(topic, asked->index) == NULL)
        return refuse(refusal, KAFKA_UNKNOWN_TOPIC_OR_PARTITION, "there is no such partition");
    struct cluster_partition next = topic->partitions.items[asked->index];
    struct broker_set original = original_replicas(&next);
    struct broker_set target = original;
    bool cancel = asked->replicas.count == WIRE_NULL_ARRAY;
    if (cancel && next.target.count == 0)
        return refuse(refusal, KAFKA_NO_REASSIGNMENT_IN_PROGRESS, "it is not being moved");
    if ((!cancel &&
         !placement_check(coord, asked->replicas.items, asked->replicas.count, &target, refusal)) ||
        !begin(topic, &next, &target, refusal))
        return false;
    if (cancel)
        keep_only(&next, original);

    /* Whoever takes replicas away does not want them to grow back. */
    int32_t planned = MAX(topic->partitions.items[asked->index].target.count, original.count);
    if (topic->wanted_replicas > target.count && planned > target.count) {
        topic->wanted_replicas = 0;
        coord_record_topic(coord, topic);
    }
    election_settle(coord, topic, asked->index, next);
    return true;
}

void moves_alter(struct coord *coord, const struct coord_call *call)
{
    const struct alter_reassignments_request *request = call->request;
    struct alter_reassignments_response *response = call->response;
    ARRAY_EACH (asked, request->topics) {
        struct alter_reassignments_response_topic *answers =
            WIRE_PUSH(call->arena, alter_reassignments_response_topic, response->topics);
        answers->name = asked->name;
        ARRAY_EACH (partition, asked->partitions) {
            struct alter_reassignments_response_partition *answer =
                WIRE_PUSH(call->arena, alter_reassignments_response_partition, answers->partitions);
            answer->index = partition->index;
            struct refusal refusal;
            if (!alter_one(coord, cluster_topic(&coord->cluster, asked->name), partition, &refusal))
                ANSWER_REFUSAL(answer, refusal, call->arena);
        }
    }
    response->throttled = request->throttle_rate > 0;
    if (response->throttled)
        throttles_impose(coord, request->throttle_rate);
    /* Moves that were refused, or were over at once, leave no throttle behind either. */
    ARRAY_EACH (asked, request->topics)
        throttles_release(coord, cluster_topic(&coord->cluster, asked->name));
}
