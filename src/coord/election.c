/* Who leads a partition. Only a replica that holds everything committed may, unless
 * none is left that is sure to, or an operator orders otherwise. */
#include "coord/internal.h"

/* How far a replica of a leaderless partition goes. */
struct reach {
    struct reach_key {
        struct uuid topic_id;
        int32_t index;
        int32_t broker;
    } key;
    int64_t broker_epoch;
    struct replica_report report;
};

/* NULL unless this run of the broker has told it since the partition lost its leader. */
static const struct replica_report *reach_of(const struct coord *coord,
                                             const struct cluster_topic *topic, int32_t index,
                                             int32_t leader_epoch, int32_t id)
{
    struct reach_key key = {topic->id, index, id};
    const struct reach *reach = table_get(&coord->reaches, SLICE_OF(key));
    const struct cluster_broker *broker = cluster_broker(&coord->cluster, id);
    return reach && broker && broker->state == BROKER_LIVE &&
                   reach->broker_epoch == broker->epoch &&
                   reach->report.leader_epoch == leader_epoch
               ? &reach->report
               : NULL;
}

void election_forget_reaches(struct coord *coord, const struct cluster_topic *topic, int32_t index)
{
    BROKER_SET_EACH (id, topic->partitions.items[index].replicas) {
        struct reach_key key = {topic->id, index, id};
        memory_free(table_remove(&coord->reaches, SLICE_OF(key)));
    }
}

static bool goes_further(const struct replica_report *a, const struct replica_report *b)
{
    bool a_whole = a->condition < REPLICA_DAMAGED;
    if (a_whole != (b->condition < REPLICA_DAMAGED))
        return a_whole;
    /* A log that starts where it ends has no epoch, and is still ahead of one that ends sooner. */
    bool by_epoch = a->last_epoch != b->last_epoch && a->last_epoch >= 0 && b->last_epoch >= 0;
    return by_epoch ? a->last_epoch > b->last_epoch : a->end_offset > b->end_offset;
}

/* The live replica with the longest log, once all of them have said. `worst` bounds its condition.
 */
static int32_t longest(const struct coord *coord, const struct cluster_topic *topic, int32_t index,
                       const struct cluster_partition *partition, enum replica_condition worst)
{
    int32_t winner = NO_BROKER;
    const struct replica_report *best = NULL;
    BROKER_SET_EACH (id, partition->replicas) {
        if (cluster_broker_state(&coord->cluster, id) != BROKER_LIVE)
            continue;
        const struct replica_report *report =
            reach_of(coord, topic, index, partition->leader_epoch, id);
        if (report == NULL)
            return NO_BROKER;
        if (report->condition <= (int)worst && (best == NULL || goes_further(report, best))) {
            best = report;
            winner = id;
        }
    }
    return winner;
}

/* The first replica among `candidates` whose broker is in that state. */
static int32_t first_of(const struct coord *coord, const struct cluster_partition *partition,
                        const struct broker_set *candidates, enum broker_state state)
{
    BROKER_SET_EACH (id, partition->replicas)
        if (broker_set_has(candidates, id) && cluster_broker_state(&coord->cluster, id) == state)
            return id;
    return NO_BROKER;
}

static int32_t choose(const struct coord *coord, const struct cluster_topic *topic, int32_t index,
                      const struct cluster_partition *partition)
{
    int32_t id = first_of(coord, partition, &partition->in_sync, BROKER_LIVE);
    if (id == NO_BROKER)
        id = first_of(coord, partition, &partition->in_sync, BROKER_STOPPING);
    if (id == NO_BROKER && partition->in_sync.count == 0)
        id = first_of(coord, partition, &partition->eligible, BROKER_LIVE);
    if (id != NO_BROKER || partition->in_sync.count + partition->eligible.count > 0)
        return id;

    /* Every replica that had it all may have lost some. The longest log has lost least. */
    BROKER_SET_EACH (suspect, partition->suspects)
        if (cluster_broker_state(&coord->cluster, suspect) != BROKER_LIVE)
            return NO_BROKER;
    if (partition->suspects.count == 0)
        return NO_BROKER;
    return partition->replicas.count == 1
               ? partition->suspects.ids[0]
               : longest(coord, topic, index, partition, REPLICA_SUSPECT);
}

static bool same(const struct cluster_partition *a, const struct cluster_partition *b)
{
    return a->leader == b->leader && a->leader_epoch == b->leader_epoch &&
           broker_set_equal(&a->replicas, &b->replicas) &&
           broker_set_equal(&a->in_sync, &b->in_sync) &&
           broker_set_equal(&a->eligible, &b->eligible) &&
           broker_set_equal(&a->suspects, &b->suspects) &&
           broker_set_equal(&a->joining, &b->joining) && broker_set_equal(&a->target, &b->target);
}

static void find_leader(struct coord *coord, const struct cluster_topic *topic, int32_t index,
                        struct cluster_partition *next)
{
    if (!broker_set_has(&next->in_sync, next->leader))
        next->leader = choose(coord, topic, index, next);
    if (next->leader != NO_BROKER && next->in_sync.count == 0) {
        broker_set_add(&next->in_sync, next->leader);
        election_forget_reaches(coord, topic, index);
    }
    next->joining = broker_set_minus(&next->joining, &next->in_sync);
}

void election_settle(struct coord *coord, struct cluster_topic *topic, int32_t index,
                     struct cluster_partition next)
{
    struct cluster_partition *partition = &topic->partitions.items[index];
    /* A leader may be all that the move waits for, and the move's end may take it away again. */
    find_leader(coord, topic, index, &next);
    moves_finish_if_ready(coord, topic, &next);
    find_leader(coord, topic, index, &next);
    next.eligible = broker_set_minus(&next.eligible, &next.in_sync);
    next.suspects = broker_set_minus(&next.suspects, &next.in_sync);
    if (next.in_sync.count >= cluster_min_in_sync(topic, &next))
        next.eligible.count = next.suspects.count = 0;
    if (same(partition, &next))
        return;

    /* A replica that is dropped and added again must not be known by its old progress. */
    if (next.leader != partition->leader ||
        broker_set_minus(&partition->replicas, &next.replicas).count > 0)
        next.leader_epoch = partition->leader_epoch + 1;
    next.version = partition->version + 1;
    bool is_new = partition->version < 0;
    coord->elections.all += !is_new && next.leader != partition->leader && next.leader != NO_BROKER;
    bool moved = partition->target.count > 0 && next.target.count == 0;
    *partition = next;
    coord_record_partition(coord, topic, index);
    if (moved)
        throttles_release(coord, topic);
}

void election_settle_topic(struct coord *coord, struct cluster_topic *topic)
{
    for (int32_t i = 0; i < topic->partitions.count; i++)
        election_settle(coord, topic, i, topic->partitions.items[i]);
}

void election_leave_in_sync(const struct cluster_topic *topic, struct cluster_partition *partition,
                            const struct broker_set *leaving)
{
    partition->in_sync = broker_set_minus(&partition->in_sync, leaving);
    if (partition->in_sync.count < cluster_min_in_sync(topic, partition))
        partition->eligible = broker_set_union(&partition->eligible, leaving);
}

void election_disqualify(struct cluster_partition *partition, int32_t broker,
                         enum replica_condition condition)
{
    /* With nothing to copy from, the only replica goes on serving what it can read. */
    bool only = partition->replicas.count - partition->joining.count == 1 &&
                !broker_set_has(&partition->joining, broker);
    if (condition == REPLICA_SOUND || (only && condition == REPLICA_DAMAGED))
        return;
    bool had_all = broker_set_remove(&partition->in_sync, broker);
    had_all |= broker_set_remove(&partition->eligible, broker);
    if (condition == REPLICA_SUSPECT && (had_all || only))
        broker_set_add(&partition->suspects, broker);
    if (condition == REPLICA_SUSPECT)
        return;
    broker_set_remove(&partition->suspects, broker);
    /* It is about to empty its log. A new epoch voids whatever its leader knows or has
     * proposed on the strength of the old one. */
    if (partition->leader != NO_BROKER)
        partition->leader_epoch++;
}

void election_take_report(struct coord *coord, int32_t broker, const struct replica_report *report)
{
    struct cluster_topic *topic = cluster_topic_by_id(&coord->cluster, report->topic_id);
    const struct cluster_partition *partition = cluster_partition(topic, report->index);
    if (partition == NULL || !broker_set_has(&partition->replicas, broker))
        return;
    if (partition->leader == NO_BROKER) {
        struct reach *reach = MEMORY_NEW(struct reach);
        *reach = (struct reach){{topic->id, report->index, broker},
                                cluster_broker(&coord->cluster, broker)->epoch,
                                *report};
        memory_free(table_remove(&coord->reaches, SLICE_OF(reach->key)));
        table_put(&coord->reaches, SLICE_OF(reach->key), reach);
    }
    struct cluster_partition next = *partition;
    election_disqualify(&next, broker, (enum replica_condition)report->condition);
    election_settle(coord, topic, report->index, next);
}

static enum kafka_error prefer(struct coord *coord, struct cluster_topic *topic, int32_t index)
{
    struct cluster_partition next = topic->partitions.items[index];
    int32_t preferred = next.replicas.ids[0];
    if (next.leader == preferred)
        return KAFKA_ELECTION_NOT_NEEDED;
    if (!broker_set_has(&next.in_sync, preferred) ||
        cluster_broker_state(&coord->cluster, preferred) != BROKER_LIVE)
        return KAFKA_PREFERRED_LEADER_NOT_AVAILABLE;
    next.leader = preferred;
    election_settle(coord, topic, index, next);
    return KAFKA_NONE;
}

void election_prefer_all(struct coord *coord)
{
    EACH_TOPIC (topic, coord)
        for (int32_t i = 0; i < topic->partitions.count; i++)
            prefer(coord, topic, i);
}

static enum kafka_error elect_unclean(struct coord *coord, struct cluster_topic *topic,
                                      int32_t index)
{
    struct cluster_partition next = topic->partitions.items[index];
    if (next.leader != NO_BROKER)
        return KAFKA_ELECTION_NOT_NEEDED;
    next.leader = longest(coord, topic, index, &next, REPLICA_LOST);
    if (next.leader == NO_BROKER)
        return KAFKA_ELIGIBLE_LEADERS_NOT_AVAILABLE;
    coord_tell(coord, "broker %d leads %s-%d by an unclean election; committed records may be lost",
               next.leader, topic->name, index);
    coord->elections.unclean++;
    election_forget_reaches(coord, topic, index);
    next.in_sync = (struct broker_set){1, {next.leader}};
    next.eligible.count = next.suspects.count = 0;
    election_settle(coord, topic, index, next);
    return KAFKA_NONE;
}

static void elect_one(struct coord *coord, const struct coord_call *call,
                      struct elect_leaders_response_topic *answers, int32_t index)
{
    const struct elect_leaders_request *request = call->request;
    struct cluster_topic *topic = cluster_topic(&coord->cluster, answers->topic);
    enum kafka_error code =
        !cluster_partition(topic, index)                  ? KAFKA_UNKNOWN_TOPIC_OR_PARTITION
        : request->election_type == KAFKA_ELECT_PREFERRED ? prefer(coord, topic, index)
        : request->election_type == KAFKA_ELECT_UNCLEAN   ? elect_unclean(coord, topic, index)
                                                          : KAFKA_INVALID_REQUEST;
    if (code == KAFKA_ELECTION_NOT_NEEDED && request->topics.count == WIRE_NULL_ARRAY)
        return;
    *WIRE_PUSH(call->arena, elect_leaders_response_partition, answers->partitions) =
        (struct elect_leaders_response_partition){
            index, (int16_t)code, slice_text(code == KAFKA_NONE ? NULL : kafka_error_text(code))};
}

void election_elect_leaders(struct coord *coord, const struct coord_call *call)
{
    const struct elect_leaders_request *request = call->request;
    struct elect_leaders_response *response = call->response;
    ARRAY_EACH (asked, request->topics) {
        struct elect_leaders_response_topic *answers =
            WIRE_PUSH(call->arena, elect_leaders_response_topic, response->topics);
        answers->topic = asked->topic;
        ARRAY_EACH (index, asked->partitions)
            elect_one(coord, call, answers, *index);
    }
    if (request->topics.count != WIRE_NULL_ARRAY)
        return;
    EACH_TOPIC (topic, coord) {
        struct elect_leaders_response_topic answers = {.topic = slice_text(topic->name)};
        for (int32_t i = 0; i < topic->partitions.count; i++)
            elect_one(coord, call, &answers, i);
        if (answers.partitions.count > 0)
            WIRE_PUSH_VALUE(call->arena, response->topics, answers);
    }
}
