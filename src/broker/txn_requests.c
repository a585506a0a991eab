/* The requests for producer ids and transactions. src/txn decides them. */
#include "broker/consult.h"
#include "broker/enlisting.h"
#include "txn/txns.h"

/* A broker's epoch names its block of producer ids, so it needs to ask nobody for one.
 * Half is kept for transactional ids, whose number and lifetime are limited. */
#define PRODUCER_ID_BLOCK (INT64_C(1) << 32)

#define ABORTABLE_COMMIT_VERSION 4
#define ADDING_COMMIT_VERSION 5

int64_t broker_take_producer_id(struct broker *broker)
{
    return broker->epoch * PRODUCER_ID_BLOCK + broker->producer_ids_given++;
}

void txn_requests_handle(struct request *request)
{
    consult_by_first_field(request, &host_txns);
}

void txn_requests_init(struct request *request)
{
    const struct init_producer_id_request *body = request->body;
    struct init_producer_id_response *response = request->response;
    if (body->transactional_id.data) {
        txn_requests_handle(request);
        return;
    }
    if ((body->producer_id < 0) != (body->producer_epoch < 0)) {
        response->error_code = KAFKA_INVALID_REQUEST;
    } else if (request->broker->producer_ids_given < PRODUCER_ID_BLOCK / 2) {
        response->producer_id = broker_take_producer_id(request->broker);
        response->producer_epoch = 0;
    } else {
        response->error_code = KAFKA_COORDINATOR_LOAD_IN_PROGRESS;
    }
    request_respond(request);
}

static void finish_adding_offsets(struct request *request)
{
    const struct enlist_response *answer = request->work;
    ((struct add_offsets_to_txn_response *)request->response)->error_code = txns_code_for(
        request->handler->api, request->header.version, (enum kafka_error)answer->error_code);
    request_respond(request);
}

static void add_offsets(struct request *request, void *unused)
{
    (void)unused;
    const struct add_offsets_to_txn_request *body = request->body;
    const struct cluster_topic *topic = hosts_topic(request->broker, &host_groups);
    struct arena *arena = &request->arena;
    struct enlist_response *answer = request->work = WIRE_NEW(arena, enlist_response);
    if (topic == NULL) {
        answer->error_code = KAFKA_COORDINATOR_NOT_AVAILABLE;
        finish_adding_offsets(request);
        return;
    }
    struct enlist_request *question = WIRE_NEW(arena, enlist_request);
    *question = (struct enlist_request){body->transactional_id, body->producer_id,
                                        body->producer_epoch, .adds = true};
    struct topic_partitions *added = WIRE_PUSH(arena, topic_partitions, question->topics);
    added->name = slice_text(host_groups.topic);
    WIRE_PUSH_VALUE(arena, added->partitions, hosts_partition_of(topic, body->group_id));
    struct shard_call *call = &consult_add(request, &host_txns, body->transactional_id)->call;
    call->api = &enlist_api;
    call->request = question;
    call->response = answer;
    consult_start(request, finish_adding_offsets);
}

void txn_requests_add_offsets(struct request *request)
{
    consult_make_topic(request, &host_groups, add_offsets);
}

static enum kafka_error admit_offsets(struct ticket *ticket, const struct partition *partition)
{
    const struct txn_offset_commit_request *body = ticket->call.request;
    enum kafka_error code =
        enlistment_check(ticket->owner, partition, body->producer_id, body->producer_epoch);
    return code == KAFKA_INVALID_TXN_STATE && ticket->call.version >= ABORTABLE_COMMIT_VERSION
               ? KAFKA_TRANSACTION_ABORTABLE
               : code;
}

static void commit_offsets(struct request *request)
{
    const struct txn_offset_commit_request *body = request->body;
    struct ticket *ticket = consult_add(request, &host_groups, body->group_id);
    ticket->admit = admit_offsets;
    ticket->owner = request->work;
    consult_start(request, request_respond);
}

void txn_requests_commit_offsets(struct request *request)
{
    const struct txn_offset_commit_request *body = request->body;
    const struct cluster_topic *topic = hosts_topic(request->broker, &host_groups);
    struct enlistment *enlistment = request->work = ARENA_NEW(&request->arena, struct enlistment);
    struct inquiry *inquiry = inquiry_create(request, body->transactional_id,
                                             request->header.version >= ADDING_COMMIT_VERSION);
    struct partition *partition;
    if (topic && partition_find(request->broker, topic, hosts_partition_of(topic, body->group_id),
                                -1, false, &partition) == KAFKA_NONE)
        inquiry_include(inquiry, enlistment, partition, body->producer_id, body->producer_epoch);
    inquiry_send(inquiry, commit_offsets);
}

void txn_requests_describe(struct request *request)
{
    const struct describe_transactions_request *body = request->body;
    struct describe_transactions_response *response = request->response;
    if (!consult_limit(request, body->transactional_ids.count))
        return;
    WIRE_FILL(&request->arena, describe_transactions_response_transaction, response->transactions,
              body->transactional_ids.count);
    for (int32_t i = 0; i < body->transactional_ids.count; i++) {
        struct ticket *ticket = consult_add(request, &host_txns, body->transactional_ids.items[i]);
        ticket->reads_only = true;
        ticket->call.response = &response->transactions.items[i];
        response->transactions.items[i].transactional_id = ticket->call.key;
    }
    consult_start(request, request_respond);
}

void txn_requests_list(struct request *request)
{
    const struct list_transactions_request *body = request->body;
    struct list_transactions_response *response = request->response;
    ARRAY_EACH (state, body->states)
        if (!txns_is_state(*state))
            WIRE_PUSH_VALUE(&request->arena, response->unknown_states, *state);
    consult_add_all(request, &host_txns);
    consult_start(request, request_respond);
}
