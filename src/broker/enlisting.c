#include "broker/enlisting.h"

#include "broker/courier.h"
#include "broker/host.h"
#include "txn/txns.h"

struct inquiry {
    struct errand errand;
    struct enlist_request question;
    struct enlist_response answer;
    struct request *request;
    request_handler *then;
};

struct inquiry *inquiry_create(struct request *request, struct slice transactional_id, bool adds)
{
    struct inquiry *inquiry = ARENA_NEW(&request->arena, struct inquiry);
    inquiry->question.transactional_id = transactional_id;
    inquiry->question.adds = adds;
    inquiry->request = request;
    return inquiry;
}

static bool is_open(const struct partition *partition, int64_t producer_id, int16_t epoch)
{
    const struct producers *producers = &partition->log->producers;
    const struct known_producer *producer = producers_find(producers, producer_id);
    return producer && producer->epoch == epoch &&
           producers_open_transaction(producers, producer_id);
}

void inquiry_include(struct inquiry *inquiry, struct enlistment *enlistment,
                     const struct partition *partition, int64_t producer_id, int16_t producer_epoch)
{
    struct enlist_request *question = &inquiry->question;
    struct arena *arena = &inquiry->request->arena;
    if (is_open(partition, producer_id, producer_epoch))
        return;
    *enlistment = (struct enlistment){inquiry, partition->topic->id, partition->leader_epoch};
    if (question->topics.count == 0) {
        question->producer_id = producer_id;
        question->producer_epoch = producer_epoch;
    }
    struct slice name = slice_text(partition->topic->name);
    if (question->topics.count == 0 || !slice_equal(ARRAY_LAST(question->topics).name, name))
        WIRE_PUSH(arena, topic_partitions, question->topics)->name = arena_copy(arena, name);
    WIRE_PUSH_VALUE(arena, ARRAY_LAST(question->topics).partitions, partition->index);
}

static void on_answer(struct errand *errand, bool answered)
{
    struct inquiry *inquiry = (struct inquiry *)errand;
    if (!answered)
        inquiry->answer.error_code = KAFKA_COORDINATOR_NOT_AVAILABLE;
    inquiry->then(inquiry->request);
}

void inquiry_send(struct inquiry *inquiry, request_handler *then)
{
    struct request *request = inquiry->request;
    if (inquiry->question.topics.count == 0) {
        then(request);
        return;
    }
    inquiry->then = then;
    inquiry->errand = (struct errand){.api = &enlist_api,
                                      .request = &inquiry->question,
                                      .response = &inquiry->answer,
                                      .arena = &request->arena,
                                      .done = on_answer};
    courier_send(request->broker,
                 hosts_leader_of(request->broker, &host_txns, inquiry->question.transactional_id),
                 &inquiry->errand);
}

enum kafka_error enlistment_check(const struct enlistment *enlistment,
                                  const struct partition *partition, int64_t producer_id,
                                  int16_t producer_epoch)
{
    const struct known_producer *producer = producers_find(&partition->log->producers, producer_id);
    const struct inquiry *inquiry = enlistment->inquiry;
    if (producer && producer->epoch > producer_epoch)
        return KAFKA_INVALID_PRODUCER_EPOCH;
    if (inquiry == NULL)
        return is_open(partition, producer_id, producer_epoch) ? KAFKA_NONE
                                                               : KAFKA_COORDINATOR_NOT_AVAILABLE;
    const struct enlist_response *answer = &inquiry->answer;
    if (inquiry->question.producer_id != producer_id ||
        inquiry->question.producer_epoch != producer_epoch)
        return KAFKA_INVALID_TXN_STATE;
    if (answer->error_code == KAFKA_PRODUCER_FENCED)
        return KAFKA_INVALID_PRODUCER_EPOCH;
    if (answer->error_code != KAFKA_NONE)
        return kafka_error_retriable(answer->error_code) ? KAFKA_COORDINATOR_NOT_AVAILABLE
                                                         : (enum kafka_error)answer->error_code;
    bool out_of_date = enlistment->leader_epoch != partition->leader_epoch ||
                       !uuid_equal(enlistment->topic_id, partition->topic->id) ||
                       (producer && (producer->marker_serial > answer->serial ||
                                     producer->coordinator_epoch > answer->coordinator_epoch));
    return out_of_date ? KAFKA_COORDINATOR_NOT_AVAILABLE : KAFKA_NONE;
}

struct served {
    struct ticket ticket;
    struct errand *errand;
};

static void on_served(struct ticket *ticket)
{
    errand_answer(((struct served *)ticket)->errand);
}

void enlisting_serve(struct errand *errand)
{
    const struct enlist_request *question = errand->request;
    struct served *served = ARENA_NEW(errand->arena, struct served);
    served->errand = errand;
    served->ticket = (struct ticket){
        .call = {.api = &enlist_api,
                 .key = question->transactional_id,
                 .request = question,
                 .response = errand->response,
                 .arena = errand->arena},
        .kind = &host_txns,
        .partition = -1,
        .reads_only = !question->adds,
        .done = on_served,
    };
    hosts_submit(errand->broker, &served->ticket);
}
