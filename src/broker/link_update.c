/* Telling the coordinator of partitions: leaders' proposals for their in-sync sets,
 * and the state of replicas that are harmed or have no leader. One update is under
 * way at a time, and takes along all that has come up since the last. */
#include "broker/link_state.h"
#include "broker/partition.h"

#include <assert.h>

static_assert((int)LOG_SUSPECT == REPLICA_SUSPECT && (int)LOG_DAMAGED == REPLICA_DAMAGED &&
                  (int)LOG_LOST == REPLICA_LOST,
              "a log's health is its replica's condition");

static struct replica_report report_on(const struct log *log, int32_t leader_epoch)
{
    return (struct replica_report){log->id.topic_id, log->id.partition,   (int8_t)log->health,
                                   leader_epoch,     log_last_epoch(log), log->end_offset};
}

void link_report_unsound(const struct broker *broker, struct register_request *request,
                         struct arena *arena)
{
    size_t position = 0;
    for (const struct log *log; (log = store_next(broker->store, &position));)
        if (log->health != LOG_HEALTHY)
            WIRE_PUSH_VALUE(arena, request->replicas, report_on(log, -1));
}

static void add_proposal(struct update_request *request, const struct partition *partition,
                         struct arena *arena)
{
    const struct leader *leader = &partition->leader;
    struct proposal *proposal = WIRE_PUSH(arena, proposal, request->proposals);
    *proposal = (struct proposal){
        partition->topic->id, partition->index, leader->version, leader->epoch, {0}};
    BROKER_SET_EACH (id, leader->proposed) {
        const struct follower_progress *follower = leader_follower(leader, id);
        *WIRE_PUSH(arena, proposal_member, proposal->in_sync) =
            (struct proposal_member){id, follower ? follower->proposed_epoch : -1};
    }
}

static struct partition *find(const struct broker *broker, struct uuid topic_id, int32_t index)
{
    const struct cluster_partition *state =
        cluster_partition(cluster_topic_by_id(&broker->cluster, topic_id), index);
    return state ? state->local : NULL;
}

static void send_updates(void *owner);

/* With no answer, a proposal may still be accepted. It stands, and is sent again. */
static void on_answer(struct link_call *call, bool answered)
{
    struct link *link = CONTAINER_OF(call, struct link, update_call);
    const struct update_request *request = call->request;
    link->updating = false;
    for (int32_t i = 0; answered && i < request->proposals.count; i++) {
        const struct proposal *proposal = &request->proposals.items[i];
        struct partition *partition = find(link->broker, proposal->topic_id, proposal->index);
        if (partition)
            partition_proposal_answered(partition, proposal->leader_epoch, proposal->version);
    }
    for (int32_t i = 0; answered && i < request->replicas.count; i++) {
        const struct replica_report *report = &request->replicas.items[i];
        struct partition *partition = find(link->broker, report->topic_id, report->index);
        if (partition && report->condition >= REPLICA_DAMAGED)
            partition_harm_acknowledged(partition);
    }
    arena_free(&link->update_arena);
    if (answered)
        task_defer(&link->send_updates, link->broker->loop, send_updates, link);
}

static void send_updates(void *owner)
{
    struct link *link = owner;
    if (link->updating || link->updates.count == 0 || !link_is_up(link))
        return;
    struct arena *arena = &link->update_arena;
    struct update_request *request = WIRE_NEW(arena, update_request);
    for (struct partition *partition;
         (partition = LIST_SHIFT(&link->updates, struct partition, update_link));) {
        if (partition->leader.proposed.count > 0)
            add_proposal(request, partition, arena);
        if (partition_needs_report(partition))
            WIRE_PUSH_VALUE(arena, request->replicas,
                            report_on(partition->log, partition_state(partition)->leader_epoch));
    }
    link->updating = true;
    link->update_call = (struct link_call){.api = &update_api,
                                           .version = LINK_VERSION,
                                           .request = request,
                                           .response = WIRE_NEW(arena, update_response),
                                           .arena = arena,
                                           .done = on_answer};
    link_call(link, &link->update_call);
}

void link_send_update(struct link *link, struct partition *partition)
{
    if (partition->update_link.list == NULL)
        list_append(&link->updates, &partition->update_link);
    if (!link->closed)
        task_defer(&link->send_updates, link->broker->loop, send_updates, link);
}

void link_resend_updates(struct link *link)
{
    LIST_EACH (partition, &link->broker->partitions, struct partition, link)
        if (partition->leader.proposed.count > 0 || partition_needs_report(partition))
            link_send_update(link, partition);
}
