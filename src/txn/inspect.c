/* Describing and listing transactions. */
#include "txn/internal.h"

/* The last two are Kafka's alone, and match nothing. */
static const char *const state_names[] = {
    "Empty",          "Ongoing",       "PrepareCommit", "PrepareAbort",
    "CompleteCommit", "CompleteAbort", "Dead",          "PrepareEpochFence",
};

bool txns_is_state(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(state_names); i++)
        if (shard_filter_passes(&name, 1, state_names[i]))
            return true;
    return false;
}

void inspect_transaction(const struct txns *txns, struct shard_call *call)
{
    const struct txn *txn = table_get(&txns->by_id, call->key);
    if (txn == NULL) {
        shard_refuse(call, KAFKA_TRANSACTIONAL_ID_NOT_FOUND);
        return;
    }
    struct describe_transactions_response_transaction *answer = call->response;
    answer->state = slice_text(state_names[txn->value.state]);
    answer->timeout_ms = txn->value.timeout_ms;
    answer->start_time_ms = txn->value.start_time_ms;
    answer->producer_id = txn->value.producer_id;
    answer->producer_epoch = txn->value.producer_epoch;
    WIRE_BORROW(answer->topics, txn->value.topics);
    wire_detach(describe_transactions_response_transaction_type(), answer, call->arena);
    shard_answer(call);
}

void inspect_transactions(const struct txns *txns, struct shard_call *call)
{
    const struct list_transactions_request *request = call->request;
    struct list_transactions_response *response = call->response;
    bool wanted_states[TXN_STATES];
    for (int i = 0; i < TXN_STATES; i++)
        wanted_states[i] =
            shard_filter_passes(request->states.items, request->states.count, state_names[i]);
    struct table wanted_ids = {0};
    ARRAY_EACH (id, request->producer_ids)
        table_put(&wanted_ids, SLICE_OF(*id), id);

    TABLE_EACH (txn, &txns->by_id, struct txn) {
        const struct txn_value *value = &txn->value;
        if (wanted_states[value->state] &&
            (wanted_ids.count == 0 || table_get(&wanted_ids, SLICE_OF(value->producer_id))) &&
            (request->min_duration_ms < 0 ||
             (value->start_time_ms >= 0 &&
              txns->shard.wall_ms - value->start_time_ms > request->min_duration_ms)))
            *WIRE_PUSH(call->arena, list_transactions_response_transaction,
                       response->transactions) = (struct list_transactions_response_transaction){
                arena_copy(call->arena, txn->id), value->producer_id,
                slice_text(state_names[value->state])};
    }
    table_free(&wanted_ids);
    shard_answer(call);
}
