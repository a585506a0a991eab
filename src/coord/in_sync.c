/* Leaders propose changes to their in-sync sets, and only the coordinator makes them. */
#include "coord/internal.h"

static enum kafka_error consider(struct coord *coord, int32_t leader,
                                 const struct proposal *proposal, struct broker_set *laggards)
{
    struct cluster_topic *topic = cluster_topic_by_id(&coord->cluster, proposal->topic_id);
    const struct cluster_partition *partition = cluster_partition(topic, proposal->index);
    if (partition == NULL)
        return KAFKA_UNKNOWN_TOPIC_ID;
    if (partition->leader != leader || partition->leader_epoch != proposal->leader_epoch)
        return KAFKA_FENCED_LEADER_EPOCH;
    if (partition->version != proposal->version)
        return KAFKA_INVALID_UPDATE_VERSION;

    struct broker_set wanted = {0};
    ARRAY_EACH (member, proposal->in_sync) {
        if (!broker_set_has(&partition->replicas, member->id))
            return KAFKA_INVALID_REQUEST;
        /* One that is stopping, or has restarted since it fetched, may not hold what it did. */
        const struct cluster_broker *broker = cluster_broker(&coord->cluster, member->id);
        if (!broker_set_has(&partition->in_sync, member->id) &&
            (!broker || broker->state != BROKER_LIVE || broker->epoch != member->broker_epoch))
            return KAFKA_INELIGIBLE_REPLICA;
        broker_set_add(&wanted, member->id);
    }
    if (!broker_set_has(&wanted, leader))
        return KAFKA_INVALID_REQUEST;

    struct cluster_partition next = *partition;
    struct broker_set leaving = broker_set_minus(&partition->in_sync, &wanted);
    *laggards = broker_set_union(laggards, &leaving);
    next.in_sync = broker_set_common(&partition->replicas, &wanted);
    election_leave_in_sync(topic, &next, &leaving);
    election_settle(coord, topic, proposal->index, next);
    return KAFKA_NONE;
}

void in_sync_update(struct coord *coord, const struct coord_call *call)
{
    const struct update_request *request = call->request;
    struct update_response *response = call->response;
    ARRAY_EACH (report, request->replicas)
        election_take_report(coord, call->broker, report);
    struct broker_set laggards = {0};
    ARRAY_EACH (proposal, request->proposals)
        WIRE_PUSH_VALUE(call->arena, response->error_codes,
                        (int16_t)consider(coord, call->broker, proposal, &laggards));
    health_note_laggards(coord, call->broker, &laggards);
}
