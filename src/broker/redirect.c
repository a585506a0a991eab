#include "broker/redirect.h"

static void add_endpoint(struct request *request, int32_t id, wire_array *endpoints)
{
    for (int32_t i = 0; i < endpoints->count; i++)
        if (((const struct node_endpoint *)endpoints->items)[i].node_id == id)
            return;
    struct broker_record record =
        cluster_broker_record(cluster_broker(&request->broker->cluster, id));
    endpoints->items = wire_make_room(endpoints->items, &endpoints->count, &endpoints->capacity,
                                      sizeof(struct node_endpoint), &request->arena);
    struct node_endpoint *added = (struct node_endpoint *)endpoints->items + endpoints->count - 1;
    *added = (struct node_endpoint){record.id, record.host, record.port, record.rack};
    wire_detach(node_endpoint_type(), added, &request->arena);
}

void redirect(struct request *request, const struct cluster_topic *topic, int32_t index, int code,
              struct current_leader *leader, wire_array *endpoints)
{
    const struct broker *broker = request->broker;
    const struct cluster_partition *state = cluster_partition(topic, index);
    if (state == NULL || cluster_broker_state(&broker->cluster, state->leader) == BROKER_DEAD)
        return;
    /* One that is stopping, or still opening the log, must not call the client straight back. */
    bool elsewhere = state->leader != broker->identity.broker_id;
    if (code == KAFKA_FENCED_LEADER_EPOCH || (code == KAFKA_NOT_LEADER_OR_FOLLOWER && elsewhere)) {
        *leader = (struct current_leader){state->leader, state->leader_epoch};
        add_endpoint(request, state->leader, endpoints);
    }
}
