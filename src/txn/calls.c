/* What producers, and the leaders of their partitions, ask of the coordinator. */
#include "base/clock.h"
#include "txn/internal.h"

/* Markers take a flush. Only if a partition is out of reach is the client told to try again. */
#define ENDING_HOLD_MS (2 * SECOND_MS)

#define INIT_FENCED_VERSION 4
#define FENCED_VERSION 2
#define RAISING_END_VERSION 5

static bool is_holder(const struct txn *txn, int64_t id, int16_t epoch)
{
    return id == txn->value.producer_id && epoch == txn->value.producer_epoch;
}

static bool was_holder(const struct txn *txn, int64_t id, int16_t epoch)
{
    return id >= 0 && id == txn->value.last_producer_id && epoch == txn->value.last_producer_epoch;
}

static enum kafka_error check_holder(const struct txn *txn, int64_t id, int16_t epoch)
{
    if (txn == NULL || id < 0 ||
        (id != txn->value.producer_id && id != txn->value.last_producer_id))
        return KAFKA_INVALID_PRODUCER_ID_MAPPING;
    return is_holder(txn, id, epoch) ? KAFKA_NONE : KAFKA_PRODUCER_FENCED;
}

static void hold(struct txn *txn, struct shard_call *call)
{
    if (shard_hold(call, &txn->held, ENDING_HOLD_MS))
        return;
    if (txn->initializer == call)
        txn->initializer = NULL;
    shard_refuse(call, KAFKA_CONCURRENT_TRANSACTIONS);
}

/* Other ids' writes need not hold an answer up. */
static void answer(const struct txn *txn, struct shard_call *call)
{
    shard_answer_as_of(call, txn->serial);
}

/* A deposed coordinator may not know it, and what it last knew can fit a later transaction of the
 * same epoch. It cannot commit, so an answer that rests on no other write waits for this one. */
static void confirm(struct txn *txn)
{
    txn_write(txn);
}

static enum kafka_error check_init(const struct txns *txns, const struct txn *txn,
                                   const struct shard_call *call)
{
    const struct init_producer_id_request *request = call->request;
    int64_t id = request->producer_id;
    if (call->key.size == 0 || call->key.size > SHARD_KEY_MAX_BYTES ||
        (id < 0) != (request->producer_epoch < 0))
        return KAFKA_INVALID_REQUEST;
    if (request->transaction_timeout_ms <= 0 ||
        request->transaction_timeout_ms > txns->shard.cluster->config.transaction_max_timeout_ms)
        return KAFKA_INVALID_TRANSACTION_TIMEOUT;
    if (txn == NULL)
        return txns->by_id.count < TXNS_MAX ? KAFKA_NONE : KAFKA_POLICY_VIOLATION;
    return id < 0 || is_holder(txn, id, request->producer_epoch) ||
                   was_holder(txn, id, request->producer_epoch)
               ? KAFKA_NONE
               : KAFKA_PRODUCER_FENCED;
}

static void start_afresh(struct txn *txn, const struct init_producer_id_request *request)
{
    txn_rotate(txn);
    txn->initializer = NULL;
    txn->value.state = TXN_EMPTY;
    txn->value.start_time_ms = -1;
    txn->value.timeout_ms = request->transaction_timeout_ms;
    txn_write(txn);
}

static void init(struct txns *txns, struct txn *txn, struct shard_call *call)
{
    const struct init_producer_id_request *request = call->request;
    struct init_producer_id_response *response = call->response;
    enum txn_raise raise = request->producer_id < 0 ? RAISE_TO_FENCE : RAISE_FOR_HOLDER;
    enum kafka_error code = check_init(txns, txn, call);
    if (code != KAFKA_NONE) {
        shard_refuse(call, code);
        return;
    }
    if (txn == NULL) {
        txn = txns_add(txns, call->key);
        txn->value.producer_id = txns->next_id(txns->id_owner);
        start_afresh(txn, request);
    } else if (txn->initializer == call) { /* the abort has raised the epoch already */
        start_afresh(txn, request);
    } else if (was_holder(txn, request->producer_id, request->producer_epoch)) {
        /* It has missed the answer, or its transaction has timed out. */
    } else if (txn->value.state == TXN_ONGOING) {
        txn_decide(txn, false, raise);
        txn->initializer = call;
        hold(txn, call);
        return;
    } else {
        txn_raise_epoch(txn, raise);
        start_afresh(txn, request);
    }
    response->producer_id = txn->value.producer_id;
    response->producer_epoch = txn->value.producer_epoch;
    answer(txn, call);
}

/* Returns whether any was new. */
static bool add_all(struct txn *txn, const struct topic_partitions *topics, int32_t count)
{
    bool added = false;
    for (int32_t i = 0; i < count; i++)
        ARRAY_EACH (index, topics[i].partitions)
            added |= txn_add_partition(txn, topics[i].name, *index);
    if (added)
        txn_write_ongoing(txn);
    return added;
}

static enum kafka_error check_partition(const struct cluster *cluster, struct slice topic,
                                        int32_t index, bool *failed)
{
    enum kafka_error code = cluster_topic_is_internal(topic) ? KAFKA_INVALID_TOPIC
                            : cluster_partition(cluster_topic(cluster, topic), index)
                                ? KAFKA_NONE
                                : KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    *failed |= code != KAFKA_NONE;
    return code;
}

static bool is_full(const struct txns *txns)
{
    return txns->enlisted_count >= TXNS_PARTITIONS_MAX;
}

static void add_partitions(struct txns *txns, struct txn *txn, struct shard_call *call)
{
    const struct add_partitions_to_txn_request *request = call->request;
    struct add_partitions_to_txn_response *response = call->response;
    enum kafka_error code = check_holder(txn, request->producer_id, request->producer_epoch);
    if (code != KAFKA_NONE || is_full(txns)) {
        shard_refuse(call, code != KAFKA_NONE ? code : KAFKA_POLICY_VIOLATION);
        return;
    }
    bool failed = false;
    SHARD_OUTCOMES(call->arena, response->topics, request->topics, *partition,
                   check_partition(txns->shard.cluster, topic->name, *partition, &failed));
    ARRAY_EACH (topic, response->topics)
        ARRAY_EACH (partition, topic->partitions)
            if (failed && partition->error_code == KAFKA_NONE)
                partition->error_code = KAFKA_OPERATION_NOT_ATTEMPTED;
    if (!failed && !add_all(txn, request->topics.items, request->topics.count))
        confirm(txn);
    answer(txn, call);
}

static enum kafka_error check_enlisting(const struct txn *txn, const struct enlist_request *request)
{
    const struct cluster *cluster = txn->txns->shard.cluster;
    ARRAY_EACH (topic, request->topics) {
        ARRAY_EACH (index, topic->partitions) {
            /* Markers go only to partitions that are known here. */
            if (!cluster_partition(cluster_topic(cluster, topic->name), *index))
                return KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
            if ((!request->adds || is_full(txn->txns)) &&
                !txn_has_partition(txn, topic->name, *index))
                return request->adds ? KAFKA_POLICY_VIOLATION : KAFKA_INVALID_TXN_STATE;
        }
    }
    return KAFKA_NONE;
}

static bool are_watched(const struct txn *txn, const struct enlist_request *request)
{
    ARRAY_EACH (topic, request->topics)
        ARRAY_EACH (index, topic->partitions)
            if (!txn_is_watched(txn, topic->name, *index))
                return false;
    return true;
}

static void enlist(struct txn *txn, struct shard_call *call)
{
    const struct enlist_request *request = call->request;
    enum kafka_error code = check_holder(txn, request->producer_id, request->producer_epoch);
    if (code != KAFKA_NONE || (code = check_enlisting(txn, request)) != KAFKA_NONE) {
        if (code == KAFKA_INVALID_TXN_STATE)
            confirm(txn);
        shard_refuse(call, code);
        return;
    }
    /* Asked first, since the Ongoing record ends the watch. See txns.h. */
    bool watched = are_watched(txn, request);
    int64_t decision_serial = txn->serial;
    add_all(txn, request->topics.items, request->topics.count);
    *(struct enlist_response *)call->response =
        (struct enlist_response){KAFKA_NONE, call->shard->epoch, txn->serial};
    shard_answer_as_of(call, watched ? decision_serial : txn->serial);
}

static enum kafka_error decide(struct txn *txn, const struct end_txn_request *request, bool raises)
{
    enum txn_state outcome = request->committed ? TXN_COMPLETE_COMMIT : TXN_COMPLETE_ABORT;
    bool as_asked = txn && txn->value.state == (int8_t)outcome;
    if (raises && as_asked && was_holder(txn, request->producer_id, request->producer_epoch))
        return KAFKA_NONE;
    enum kafka_error code = check_holder(txn, request->producer_id, request->producer_epoch);
    if (code != KAFKA_NONE)
        return code;
    /* A client that leaves the adding to the brokers cannot know whether a transaction has begun,
     * and the new epoch stops a batch that is still on its way. */
    if (txn->value.state == TXN_ONGOING || (raises && !request->committed)) {
        txn_decide(txn, request->committed, raises ? RAISE_FOR_HOLDER : RAISE_NONE);
        return KAFKA_NONE;
    }
    confirm(txn);
    return as_asked && !raises ? KAFKA_NONE : KAFKA_INVALID_TXN_STATE;
}

static void end(struct txn *txn, struct shard_call *call)
{
    struct end_txn_response *response = call->response;
    enum kafka_error code = decide(txn, call->request, call->version >= RAISING_END_VERSION);
    if (code != KAFKA_NONE) {
        shard_refuse(call, code);
        return;
    }
    bool rotating = txn->value.next_producer_id >= 0;
    response->producer_id = rotating ? txn->value.next_producer_id : txn->value.producer_id;
    response->producer_epoch = (int16_t)(rotating ? 0 : txn->value.producer_epoch);
    answer(txn, call);
}

void txns_handle(struct shard *shard, struct shard_call *call)
{
    struct txns *txns = (struct txns *)shard;
    struct txn *txn = table_get(&txns->by_id, call->key);
    if (call->api == &describe_transactions_api)
        inspect_transaction(txns, call);
    else if (call->api == &list_transactions_api)
        inspect_transactions(txns, call);
    else if (txn && txn_is_ending(txn))
        hold(txn, call);
    else if (call->api == &init_producer_id_api)
        init(txns, txn, call);
    else if (call->api == &add_partitions_to_txn_api)
        add_partitions(txns, txn, call);
    else if (call->api == &enlist_api)
        enlist(txn, call);
    else
        end(txn, call);
}

int16_t txns_code_for(const struct wire_api *api, int16_t version, enum kafka_error code)
{
    int16_t since = api == &init_producer_id_api ? INIT_FENCED_VERSION : FENCED_VERSION;
    bool too_old = code == KAFKA_PRODUCER_FENCED && api != &enlist_api && version < since;
    return (int16_t)(too_old ? KAFKA_INVALID_PRODUCER_EPOCH : code);
}

void txns_refuse(struct shard_call *call, enum kafka_error error)
{
    const struct wire_api *api = call->api;
    void *response = call->response;
    int16_t code = txns_code_for(api, call->version, error);
    if (api == &init_producer_id_api)
        *(struct init_producer_id_response *)response = (struct init_producer_id_response){
            .error_code = code, .producer_id = -1, .producer_epoch = -1};
    else if (api == &add_partitions_to_txn_api)
        SHARD_OUTCOMES(call->arena, ((struct add_partitions_to_txn_response *)response)->topics,
                       ((const struct add_partitions_to_txn_request *)call->request)->topics,
                       *partition, code);
    else if (api == &enlist_api)
        *(struct enlist_response *)response = (struct enlist_response){.error_code = code};
    else if (api == &end_txn_api)
        *(struct end_txn_response *)response =
            (struct end_txn_response){.error_code = code, .producer_id = -1, .producer_epoch = -1};
    else if (api == &describe_transactions_api)
        *(struct describe_transactions_response_transaction *)response =
            (struct describe_transactions_response_transaction){.error_code = code,
                                                                .transactional_id = call->key};
    else
        *(struct list_transactions_response *)response =
            (struct list_transactions_response){.error_code = code};
}
