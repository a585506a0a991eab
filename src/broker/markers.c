/* A leader's part in ending a transaction: it appends the marker, and answers once that is
 * committed. */
#include "base/clock.h"
#include "broker/courier.h"
#include "broker/host.h"
#include "record/marker.h"
#include "txn/txns.h"

struct part {
    struct partition_wait wait;
    struct errand *errand;
    int16_t *code;
};

struct marking {
    struct part *parts;
    int32_t waiting;
};

/* `needed` is whether to append, and stays false where the same has been done before. */
static enum kafka_error check(const struct mark_request *order, const struct producers *producers,
                              bool *needed)
{
    const struct known_producer *producer = producers_find(producers, order->producer_id);
    bool open = producers_open_transaction(producers, order->producer_id) != NULL;
    bool forced = order->serial == 0;
    *needed = open || !forced;
    if (producer == NULL)
        return KAFKA_NONE;
    if (order->coordinator_epoch < producer->coordinator_epoch)
        return KAFKA_TRANSACTION_COORDINATOR_FENCED;
    /* A copy that was delayed, or sent again, must not end the producer's next transaction. */
    if (!forced && order->coordinator_epoch == producer->coordinator_epoch &&
        order->serial <= producer->marker_serial) {
        *needed = false;
        return KAFKA_NONE;
    }
    if (order->producer_epoch == producer->epoch)
        return order->raised && open ? KAFKA_CONCURRENT_TRANSACTIONS : KAFKA_NONE;
    return order->producer_epoch < producer->epoch || forced ? KAFKA_INVALID_PRODUCER_EPOCH
                                                             : KAFKA_NONE;
}

static enum kafka_error append(struct partition *partition, const struct mark_request *order)
{
    struct producers *producers = &partition->log->producers;
    struct marker marker = {order->committed, order->coordinator_epoch};
    /* An operator's word must not lock the real coordinator out. */
    if (order->serial == 0)
        marker.coordinator_epoch = producers_find(producers, order->producer_id)->coordinator_epoch;
    struct builder builder = {0};
    marker_build(&builder, marker, order->producer_id, order->producer_epoch, clock_wall_ms());
    enum kafka_error code = partition->host
                                ? host_append(partition->host, &builder.batch, builder.bytes.data)
                                : partition_append(partition, &builder.batch, builder.bytes.data);
    builder_free(&builder);
    if (code == KAFKA_NONE)
        producers_note_marker(producers, order->producer_id, order->serial);
    return code;
}

static void count_down(struct errand *errand)
{
    if (--((struct marking *)errand->work)->waiting == 0)
        errand_answer(errand);
}

static void on_committed(struct partition_wait *wait, enum kafka_error code)
{
    struct part *part = (struct part *)wait;
    *part->code = (int16_t)code;
    count_down(part->errand);
}

static enum kafka_error mark(struct part *part, const struct mark_request_partition *target)
{
    struct errand *errand = part->errand;
    const struct broker *broker = errand->broker;
    struct partition *partition;
    bool needed;
    enum kafka_error code = partition_find(broker, cluster_topic(&broker->cluster, target->topic),
                                           target->index, target->leader_epoch, false, &partition);
    if (code != KAFKA_NONE)
        return code;
    if (!leader_has_enough_in_sync(&partition->leader))
        return KAFKA_NOT_ENOUGH_REPLICAS;
    /* Positions that the shard has only just taken can open the producer's next transaction. */
    if (partition->host && !host_catch_up(partition->host))
        return KAFKA_COORDINATOR_LOAD_IN_PROGRESS;
    if ((code = check(errand->request, &partition->log->producers, &needed)) != KAFKA_NONE ||
        (needed && (code = append(partition, errand->request)) != KAFKA_NONE))
        return code;
    part->wait =
        (struct partition_wait){.offset = partition->log->end_offset, .done = on_committed};
    ((struct marking *)errand->work)->waiting +=
        partition_await(partition, WAIT_COMMITTED, &part->wait);
    return KAFKA_NONE;
}

static void give_up(struct errand *errand)
{
    const struct mark_request *order = errand->request;
    for (int32_t i = 0; i < order->partitions.count; i++)
        partition_give_up(&((struct marking *)errand->work)->parts[i].wait);
}

void markers_serve(struct errand *errand)
{
    const struct mark_request *order = errand->request;
    struct mark_response *response = errand->response;
    size_t count = (size_t)order->partitions.count;
    struct marking *marking = errand->work = ARENA_NEW(errand->arena, struct marking);
    marking->parts = arena_allocate(errand->arena, count, sizeof *marking->parts);
    marking->waiting = 1; /* for this loop */
    response->error_codes.items = arena_allocate(errand->arena, count, sizeof(int16_t));
    response->error_codes.count = order->partitions.count;
    errand->hurry = give_up;
    for (size_t i = 0; i < count; i++) {
        struct part *part = &marking->parts[i];
        *part = (struct part){.errand = errand, .code = &response->error_codes.items[i]};
        *part->code = (int16_t)(order->producer_id < 0 || order->producer_epoch < 0
                                    ? KAFKA_INVALID_REQUEST
                                    : mark(part, &order->partitions.items[i]));
    }
    count_down(errand);
}
