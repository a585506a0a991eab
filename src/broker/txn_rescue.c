/* For an operator: DescribeProducers shows the transactions that are open in a partition, and
 * WriteTxnMarkers aborts one that no coordinator knows of, as after an unclean election. */
#include "broker/consult.h"
#include "broker/courier.h"
#include "txn/txns.h"

static void describe_producer(struct describe_producers_response_producer *answer,
                              const struct producers *producers,
                              const struct known_producer *producer)
{
    const struct transaction_span *open = producers_open_transaction(producers, producer->id);
    answer->producer_id = producer->id;
    answer->producer_epoch = producer->epoch;
    answer->last_timestamp = producer->seen_ms;
    answer->coordinator_epoch = producer->coordinator_epoch;
    answer->transaction_start_offset = open ? open->first_offset : -1;
    if (producer->batch_count > 0) {
        const struct producer_batch *last = &producer->batches[producer->batch_count - 1];
        answer->last_sequence = batch_sequence_after(last->base_sequence, last->last_offset_delta);
    }
}

static enum kafka_error describe_partition(struct request *request, struct slice topic,
                                           struct describe_producers_response_partition *answer)
{
    const struct broker *broker = request->broker;
    struct partition *partition;
    enum kafka_error code = partition_find(broker, cluster_topic(&broker->cluster, topic),
                                           answer->index, -1, true, &partition);
    if (code != KAFKA_NONE)
        return code;
    if (request->arena.size_bytes > SHARD_RESPONSE_MAX_BYTES)
        return KAFKA_POLICY_VIOLATION;
    const struct producers *producers = &partition->log->producers;
    ARRAY_EACH (producer, producers->known)
        describe_producer(
            WIRE_PUSH(&request->arena, describe_producers_response_producer, answer->producers),
            producers, producer);
    return KAFKA_NONE;
}

void txn_rescue_describe_producers(struct request *request)
{
    const struct describe_producers_request *body = request->body;
    struct describe_producers_response *response = request->response;
    ARRAY_EACH (topic, body->topics) {
        struct describe_producers_response_topic *answers =
            WIRE_PUSH(&request->arena, describe_producers_response_topic, response->topics);
        answers->name = topic->name;
        ARRAY_EACH (index, topic->partitions) {
            struct describe_producers_response_partition *answer = WIRE_PUSH(
                &request->arena, describe_producers_response_partition, answers->partitions);
            answer->index = *index;
            answer->error_code = (int16_t)describe_partition(request, topic->name, answer);
        }
    }
    request_respond(request);
}

struct forced {
    struct errand errand;
    struct mark_request order;
    struct mark_response response;
    struct request *request;
    struct write_txn_markers_response_marker *answer;
};

static void count_down(struct request *request)
{
    if (--*(int32_t *)request->work == 0)
        request_respond(request);
}

static void on_forced(struct errand *errand, bool answered)
{
    struct forced *forced = (struct forced *)errand;
    const int16_t *code = forced->response.error_codes.items;
    ARRAY_EACH (topic, forced->answer->topics)
        ARRAY_EACH (partition, topic->partitions)
            partition->error_code = (int16_t)(answered ? *code++ : KAFKA_NOT_LEADER_OR_FOLLOWER);
    count_down(forced->request);
}

static void force_abort(struct request *request,
                        const struct write_txn_markers_request_marker *marker,
                        struct write_txn_markers_response_marker *answer)
{
    struct arena *arena = &request->arena;
    struct forced *forced = ARENA_NEW(arena, struct forced);
    *forced = (struct forced){
        .errand = {.api = &mark_api,
                   .request = &forced->order,
                   .response = &forced->response,
                   .arena = arena,
                   .done = on_forced},
        .order = {.producer_id = marker->producer_id,
                  .producer_epoch = marker->producer_epoch,
                  .coordinator_epoch = marker->coordinator_epoch},
        .request = request,
        .answer = answer,
    };
    ARRAY_EACH (topic, marker->topics)
        ARRAY_EACH (index, topic->partitions)
            *WIRE_PUSH(arena, mark_request_partition, forced->order.partitions) =
                (struct mark_request_partition){topic->name, *index, -1};
    ++*(int32_t *)request->work;
    courier_send(request->broker, request->broker->identity.broker_id, &forced->errand);
}

/* Only a coordinator can know that a transaction is whole, so a commit is refused. */
void txn_rescue_write_markers(struct request *request)
{
    const struct write_txn_markers_request *body = request->body;
    struct write_txn_markers_response *response = request->response;
    if (!consult_limit(request, body->markers.count))
        return;
    int32_t *waiting = request->work = ARENA_NEW(&request->arena, int32_t);
    *waiting = 1; /* for this loop */
    WIRE_FILL(&request->arena, write_txn_markers_response_marker, response->markers,
              body->markers.count);
    for (int32_t i = 0; i < body->markers.count; i++) {
        const struct write_txn_markers_request_marker *marker = &body->markers.items[i];
        struct write_txn_markers_response_marker *answer = &response->markers.items[i];
        answer->producer_id = marker->producer_id;
        SHARD_OUTCOMES(&request->arena, answer->topics, marker->topics, *partition,
                       KAFKA_INVALID_REQUEST);
        if (!marker->committed)
            force_abort(request, marker, answer);
    }
    count_down(request);
}
