#include "client/delivery.h"

#include "base/clock.h"
#include "client/request.h"

/* A request takes more partitions' batches until it is this large. */
#define REQUEST_BYTES MIB

/* A broker that holds none of a producer's records takes any sequence number for
 * its first. If one batch then failed, the next would be stored in its place. So
 * batches go singly until the broker has confirmed one this recently. */
#define CONFIRMATION_LASTS_MS SECOND_MS

struct outgoing {
    struct list_link link;
    struct list_link shipment_link; /* in a list while it is in flight */
    struct delivery_queue *queue;
    struct packer_job packing; /* holds the batch, compressed or not */
    size_t held_bytes;
    struct wire_source source;
};

/* A request in flight. */
struct shipment {
    struct list_link link;
    struct client_node *node;
    struct call *call;
    struct list batches;
};

static bool read_producer_id(void *owner, const void *answer, struct error *error)
{
    struct delivery *delivery = owner;
    const struct init_producer_id_response *response = answer;
    delivery->producer_id = response->producer_id;
    delivery->producer_epoch = response->producer_epoch;
    return call_check_code(response->error_code, SLICE_NULL, error) &&
           (response->producer_epoch >= 0 ||
            error_set(error, ERROR_FAILED, "its epoch is negative"));
}

bool delivery_start(struct delivery *delivery, struct error *error)
{
    struct init_producer_id_request message = {
        .transaction_timeout_ms = INT32_MAX, .producer_id = -1, .producer_epoch = -1};
    struct client_request request = {.api = &init_producer_id_api,
                                     .message = &message,
                                     .read = read_producer_id,
                                     .owner = delivery};
    return delivery->transaction || request_make(delivery->client, &request, error) ||
           error_wrap(error, "cannot get a producer id");
}

void delivery_adopt_id(struct delivery *delivery, int64_t producer_id, int16_t producer_epoch)
{
    assert(delivery->busy.count == 0);
    delivery->producer_id = producer_id;
    delivery->producer_epoch = producer_epoch;
    delivery->id_number++;
}

static struct outgoing *first_batch(const struct delivery_queue *queue)
{
    return LIST_ITEM(queue->batches.first, struct outgoing, link);
}

static void free_batch(struct delivery *delivery, struct outgoing *batch)
{
    delivery->held_bytes -= batch->held_bytes;
    list_remove(&batch->link);
    builder_free(&batch->packing.builder);
    memory_free(batch);
}

static void free_shipment(struct shipment *shipment)
{
    list_remove(&shipment->link);
    call_free(shipment->call);
    memory_free(shipment);
}

void delivery_free(struct delivery *delivery)
{
    packer_free(&delivery->packer, delivery->client->loop);
    LIST_EACH (shipment, &delivery->requests, struct shipment, link) {
        if (!shipment->call->finished) /* the socket's queue points into the batches */
            connection_reset(&shipment->node->data, "closed");
        free_shipment(shipment);
    }
    LIST_EACH (queue, &delivery->busy, struct delivery_queue, link) {
        LIST_EACH (batch, &queue->batches, struct outgoing, link)
            free_batch(delivery, batch);
        route_free(&queue->route);
        list_remove(&queue->link);
    }
    table_free(&delivery->routes);
    delivery->packer = (struct packer){0};
    if (delivery->transaction)
        delivery->transaction->joining.count = 0;
}

static void enter_transaction(struct delivery *delivery, struct delivery_queue *queue)
{
    struct delivery_transaction *transaction = delivery->transaction;
    assert(transaction->number > 0);
    if (queue->id_number != delivery->id_number)
        *queue = (struct delivery_queue){.route.key = queue->route.key,
                                         .id_number = delivery->id_number};
    if (queue->transaction != transaction->number)
        *ARRAY_PUSH(transaction->joining) = queue->route.key;
    queue->transaction = transaction->number;
}

void delivery_add(struct delivery *delivery, struct delivery_queue *queue, struct builder *builder)
{
    if (delivery->transaction)
        enter_transaction(delivery, queue);
    struct outgoing *batch = MEMORY_NEW(struct outgoing);
    batch->queue = queue;
    batch->packing.builder = *builder;
    batch->held_bytes = builder->bytes.capacity + sizeof *batch;
    *builder = (struct builder){0};
    delivery->held_bytes += batch->held_bytes;
    if (queue->batches.count == 0) {
        table_put(&delivery->routes, SLICE_OF(queue->route.key), &queue->route);
        list_append(&delivery->busy, &queue->link);
    }
    list_append(&queue->batches, &batch->link);
    if (delivery->codec != CODEC_NONE)
        packer_submit(&delivery->packer, delivery->client->loop, delivery->codec, &batch->packing);
}

/* Those in flight are always the first of their queue, unless it is recovering. */
static struct outgoing *next_to_send(const struct delivery_queue *queue, int64_t now_ms)
{
    bool confirmed = !queue->recovering && now_ms - queue->confirmed_ms < CONFIRMATION_LASTS_MS;
    if (queue->route.in_flight >= (confirmed ? DELIVERY_IN_FLIGHT_MAX : 1))
        return NULL;
    LIST_EACH (batch, &queue->batches, struct outgoing, link)
        if (batch->shipment_link.list == NULL)
            return batch->packing.pending ? NULL : batch;
    return NULL;
}

/* A batch keeps its numbers through every retry: by them the broker knows it again. */
static void number(const struct delivery *delivery, struct outgoing *batch)
{
    struct delivery_queue *queue = batch->queue;
    struct batch *header = &batch->packing.builder.batch;
    int16_t epoch = (int16_t)(delivery->producer_epoch + queue->epoch_steps);
    if (header->producer_epoch == epoch)
        return;
    header->producer_id = delivery->producer_id;
    header->producer_epoch = epoch;
    if (delivery->transaction)
        header->attributes |= BATCH_TRANSACTIONAL;
    header->base_sequence = queue->next_sequence;
    queue->next_sequence = batch_sequence_after(queue->next_sequence, header->record_count);
    struct slice bytes = builder_finish(&batch->packing.builder);
    batch->source = (struct wire_source){.size = bytes.size, .bytes = bytes.data};
}

static struct shipment *start_shipment(struct delivery *delivery, struct client_node *node)
{
    struct shipment *shipment = MEMORY_NEW(struct shipment);
    shipment->node = node;
    shipment->call = call_create(&produce_api);
    struct produce_request *request = shipment->call->request;
    request->transactional_id =
        slice_text(delivery->transaction ? delivery->transaction->id : NULL);
    request->acks = (int16_t)delivery->acks;
    request->timeout_ms = request_timeout_ms(delivery->client);
    list_append(&delivery->requests, &shipment->link);
    return shipment;
}

static void load(struct shipment *shipment, struct outgoing *batch)
{
    struct arena *arena = &shipment->call->arena;
    struct produce_request *request = shipment->call->request;
    struct route *route = &batch->queue->route;
    struct slice name = slice_text(route->key.topic->name);
    struct produce_request_topic *topic = NULL;
    ARRAY_EACH (each, request->topics)
        topic = slice_equal(each->name, name) ? each : topic;
    if (topic == NULL) {
        topic = WIRE_PUSH(arena, produce_request_topic, request->topics);
        topic->name = name;
    }
    *WIRE_PUSH(arena, produce_request_partition, topic->partitions) =
        (struct produce_request_partition){(int32_t)route->key.index, {.source = &batch->source}};

    /* With no acks, a broker can only hang up. A retry asks what the matter is. */
    if (request->acks == KAFKA_ACKS_NONE && batch->queue->recovering)
        request->acks = KAFKA_ACKS_LEADER;
    list_append(&shipment->batches, &batch->shipment_link);
    route_sent(route, shipment->node);
}

/* Sends one request. Partitions that get a turn go to the back of the line. */
static bool ship(struct delivery *delivery, struct client_node *node, int64_t now_ms)
{
    struct shipment *shipment = NULL;
    size_t size_bytes = 0;
    LIST_EACH (queue, &delivery->busy, struct delivery_queue, link) {
        struct outgoing *batch = next_to_send(queue, now_ms);
        if (batch == NULL || route_leader(delivery->client, &queue->route, now_ms) != node)
            continue;
        shipment = shipment ? shipment : start_shipment(delivery, node);
        number(delivery, batch);
        load(shipment, batch);
        size_bytes += batch->source.size;
        if (size_bytes >= REQUEST_BYTES)
            break;
    }
    if (shipment == NULL)
        return false;
    LIST_EACH (batch, &shipment->batches, struct outgoing, shipment_link) {
        list_remove(&batch->queue->link);
        list_append(&delivery->busy, &batch->queue->link);
    }
    const struct produce_request *request = shipment->call->request;
    shipment->call->one_way = request->acks == KAFKA_ACKS_NONE;
    connection_send(&node->data, shipment->call);
    return true;
}

static void acknowledge(struct delivery *delivery, struct outgoing *batch)
{
    struct delivery_queue *queue = batch->queue;
    delivery->acknowledged += batch->packing.builder.batch.record_count;
    free_batch(delivery, batch);
    route_succeeded(&queue->route);
    queue->recovering = false;
    queue->confirmed_ms = clock_steady_ms();
    if (queue->batches.count == 0)
        list_remove(&queue->link);
}

/* Decides what a broker that does not follow our numbering means. The batch was
 * the first unacknowledged one, so neither it nor any later one is stored. */
static bool start_afresh(struct delivery *delivery, struct delivery_queue *queue, int code,
                         struct error *error)
{
    if (code == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER && delivery->acks == KAFKA_ACKS_ALL)
        return error_set(error, ERROR_DATA,
                         "the cluster has lost records that it had acknowledged");
    if (delivery->transaction || delivery->producer_epoch + queue->epoch_steps >= INT16_MAX - 1)
        return false;
    queue->epoch_steps++;
    queue->next_sequence = 0;
    error->kind = ERROR_RETRY;
    return true;
}

/* `error` holds the cause, unless `code` is KAFKA_NONE. */
static bool settle(struct delivery *delivery, struct outgoing *batch, int code, struct error *error)
{
    struct delivery_queue *queue = batch->queue;
    list_remove(&batch->shipment_link);
    if (batch != first_batch(queue)) {
        /* An earlier one failed, which explains any outcome. It will be sent again after that. */
        queue->route.in_flight--;
    } else if (code == KAFKA_NONE || code == KAFKA_DUPLICATE_SEQUENCE_NUMBER) {
        acknowledge(delivery, batch);
    } else {
        bool confused =
            code == KAFKA_UNKNOWN_PRODUCER_ID || code == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER;
        if (confused ? !start_afresh(delivery, queue, code, error) : error->kind != ERROR_RETRY) {
            route_blame(&queue->route, error);
            if (delivery->transaction)
                delivery->transaction->explain(delivery->transaction->owner, code, error);
            return false;
        }
        if (delivery->transaction)
            delivery->transaction->retried = true;
        queue->recovering = true;
        route_failed(delivery->client, &queue->route, error);
    }
    return true;
}

static struct outgoing *find_batch(struct delivery *delivery, struct shipment *shipment,
                                   struct slice topic, int32_t index)
{
    struct route *route =
        route_find(&delivery->routes, catalog_get(delivery->client, topic), index);
    if (route == NULL)
        return NULL;
    struct delivery_queue *queue = CONTAINER_OF(route, struct delivery_queue, route);
    LIST_EACH (batch, &queue->batches, struct outgoing, link)
        if (batch->shipment_link.list == &shipment->batches)
            return batch;
    return NULL;
}

static bool take_response(struct delivery *delivery, struct shipment *shipment,
                          const struct produce_response *response, struct error *error)
{
    ARRAY_EACH (topic, response->topics) {
        ARRAY_EACH (answer, topic->partitions) {
            struct outgoing *batch = find_batch(delivery, shipment, topic->name, answer->index);
            struct slice why = answer->record_errors.count > 0
                                   ? answer->record_errors.items[0].batch_index_error_message
                                   : SLICE_NULL;
            call_check_code(answer->error_code, why.size > 0 ? why : answer->error_message, error);
            if (batch && delivery->transaction && answer->error_code == KAFKA_NONE)
                delivery->transaction->witness =
                    (struct span){.topic = batch->queue->route.key.topic->name,
                                  .partition = answer->index,
                                  .from = answer->base_offset,
                                  .to = answer->base_offset + 1};
            if (batch && !settle(delivery, batch, answer->error_code, error))
                return false;
        }
    }
    return true;
}

static bool take_shipment(struct delivery *delivery, struct shipment *shipment, struct error *error)
{
    const struct call *call = shipment->call;
    if (call->response && !take_response(delivery, shipment, call->response, error))
        return false;
    if (call->failed)
        *error = call->error;
    else if (shipment->batches.count > 0)
        error_format(error, ERROR_RETRY, "the broker's answer leaves the partition out");
    int code = call->one_way && !call->failed ? KAFKA_NONE : KAFKA_NETWORK_EXCEPTION;
    LIST_EACH (batch, &shipment->batches, struct outgoing, shipment_link)
        if (!settle(delivery, batch, code, error))
            return false;
    free_shipment(shipment);
    return true;
}

static bool tend(struct delivery *delivery, int64_t now_ms, struct error *error)
{
    if (delivery->busy.count == 0)
        delivery->stopwatch = (struct stopwatch){0};
    else if (now_ms - delivery->stopwatch.last_ms < CLIENT_TICK_MS / 2)
        return true;
    int64_t elapsed_ms = delivery->busy.count > 0 ? stopwatch_lap(&delivery->stopwatch) : 0;
    bool stalled = false;
    LIST_EACH (queue, &delivery->busy, struct delivery_queue, link) {
        if (!route_tend(delivery->client, &queue->route, elapsed_ms, error))
            return false;
        stalled |= queue->route.stalled_ms > 0;
    }
    if (!stalled)
        client_recovered(delivery->client);
    return true;
}

static bool join_transaction(struct delivery_transaction *transaction, struct error *error)
{
    if (transaction == NULL || transaction->joining.count == 0)
        return true;
    bool joined = transaction->join(transaction->owner, error);
    transaction->joining.count = 0;
    return joined;
}

bool delivery_advance(struct delivery *delivery, struct error *error)
{
    if (!join_transaction(delivery->transaction, error))
        return false;
    int64_t now_ms = clock_steady_ms();
    LIST_EACH (shipment, &delivery->requests, struct shipment, link)
        if (shipment->call->finished && !take_shipment(delivery, shipment, error))
            return false;
    if (!tend(delivery, now_ms, error))
        return false;
    ARRAY_EACH (node, delivery->client->nodes) {
        size_t in_flight = 0;
        LIST_EACH (shipment, &delivery->requests, struct shipment, link)
            in_flight += shipment->node == *node;
        while (in_flight < DELIVERY_IN_FLIGHT_MAX && ship(delivery, *node, now_ms))
            in_flight++;
    }
    return true;
}
