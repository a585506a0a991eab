#include "broker/courier.h"

#include "broker/peer.h"
#include "cluster/messages.h"
#include "txn/txns.h"

#define ANSWER_TICKS BROKER_TICKS(5000)
#define IDLE_TICKS BROKER_TICKS(60000)

#define FRAME_MAX_BYTES (16 * MIB)

/* A connection to one broker. */
struct courier {
    struct list_link link;
    int32_t to;
    int64_t epoch; /* of that broker, when it was made */
    bool in_order; /* for requests that clients send too, which would hold the others up */
    struct channel *channel;
    struct list sent;
    int32_t correlation_id;
    int idle_ticks;
};

static void on_request(struct request *request);

static const struct service_entry {
    struct handler handler;
    void (*serve)(struct errand *errand);
} services[] = {
    {{.api = &enlist_api, .handle = on_request}, enlisting_serve},
    {{.api = &mark_api, .handle = on_request}, markers_serve},
    {{.api = &inquire_api, .handle = on_request}, exile_serve},
};

const struct handler *courier_handler(int16_t key)
{
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (services[i].handler.api->key == key)
            return &services[i].handler;
    return NULL;
}

static void serve(struct errand *errand)
{
    ((const struct service_entry *)courier_handler(errand->api->key))->serve(errand);
}

static void deliver(void *owner)
{
    struct errand *errand = owner;
    errand->broker->errands_open--;
    errand->done(errand, errand->answered);
}

static void end(struct errand *errand, bool answered)
{
    errand->answered = answered;
    errand->hurry = NULL;
    list_remove(&errand->link);
    task_defer(&errand->task, errand->broker->loop, deliver, errand);
}

void errand_answer(struct errand *errand)
{
    end(errand, true);
}

static void drop(struct courier *courier)
{
    while (courier->sent.first)
        end(LIST_ITEM(courier->sent.first, struct errand, link), false);
    channel_close(courier->channel);
    list_remove(&courier->link);
    memory_free(courier);
}

static void on_closed(void *owner, const struct error *why)
{
    (void)why; /* those who sent the errands try again */
    drop(owner);
}

static void on_frame(void *owner, struct frame *frame)
{
    struct courier *courier = owner;
    struct cursor cursor = cursor_over(frame_slice(frame));
    int32_t correlation_id = cursor_int32(&cursor);
    LIST_EACH (errand, &courier->sent, struct errand, link) {
        if (errand->correlation_id != correlation_id)
            continue;
        struct error ignored;
        end(errand, security_admits_daemon(&errand->broker->options.security, courier->channel) &&
                        message_read_response(arena_copy(errand->arena, frame_slice(frame)),
                                              errand->api, ERRAND_VERSION, correlation_id,
                                              errand->response, errand->arena, &ignored));
        break;
    }
    memory_free(frame);
}

static struct courier *courier_to(struct broker *broker, const struct cluster_broker *other,
                                  bool in_order)
{
    static const struct channel_events events = {
        .frame = on_frame, .closed = on_closed, .frame_max_bytes = FRAME_MAX_BYTES};
    LIST_EACH (courier, &broker->couriers, struct courier, link)
        if (courier->to == other->id && courier->epoch == other->epoch &&
            courier->in_order == in_order)
            return courier;
    struct courier *courier = MEMORY_NEW(struct courier);
    courier->to = other->id;
    courier->epoch = other->epoch;
    courier->in_order = in_order;
    courier->channel = channel_connect(broker->loop, &other->address, &events, courier);
    channel_secure(courier->channel, broker->options.security.member);
    list_append(&broker->couriers, &courier->link);
    return courier;
}

void courier_send(struct broker *broker, int32_t to, struct errand *errand)
{
    const struct cluster_broker *other = cluster_broker(&broker->cluster, to);
    errand->broker = broker;
    errand->ticks = 0;
    broker->errands_open++;
    if (other == NULL || broker->stage >= STAGE_CLOSING) {
        end(errand, false);
    } else if (to == broker->identity.broker_id) {
        serve(errand);
    } else {
        struct courier *courier =
            courier_to(broker, other, courier_handler(errand->api->key) == NULL);
        courier->idle_ticks = 0;
        errand->correlation_id = courier->correlation_id = courier->correlation_id % INT32_MAX + 1;
        struct request_header header = {0, ERRAND_VERSION, errand->correlation_id,
                                        slice_text("mq-broker")};
        message_write_request(channel_output(courier->channel), errand->api, header,
                              errand->request);
        list_append(&courier->sent, &errand->link);
    }
}

void couriers_tick(struct broker *broker)
{
    LIST_EACH (courier, &broker->couriers, struct courier, link) {
        const struct cluster_broker *other = cluster_broker(&broker->cluster, courier->to);
        bool hopeless = broker->stage >= STAGE_CLOSING || ++courier->idle_ticks > IDLE_TICKS ||
                        !other || other->state == BROKER_DEAD || other->epoch != courier->epoch;
        LIST_EACH (errand, &courier->sent, struct errand, link)
            hopeless |= ++errand->ticks > ANSWER_TICKS;
        if (hopeless)
            drop(courier);
    }
}

struct visit {
    struct errand errand;
    struct request *request;
};

/* Ahead of those before it: one of them can be waiting for what this answer leads to. */
static void send_answer(struct errand *errand, bool answered)
{
    struct request *request = ((struct visit *)errand)->request;
    if (answered && request->peer->channel)
        message_write_response(channel_output(request->peer->channel), errand->api, ERRAND_VERSION,
                               request->header.correlation_id, errand->response);
    request_drop(request, false);
}

static void hurry(struct request *request)
{
    struct errand *errand = request->work;
    if (errand->hurry)
        errand->hurry(errand);
}

static void on_request(struct request *request)
{
    struct visit *visit = request->work = ARENA_NEW(&request->arena, struct visit);
    visit->request = request;
    visit->errand = (struct errand){.api = request->handler->api,
                                    .request = request->body,
                                    .response = request->response,
                                    .arena = &request->arena,
                                    .done = send_answer,
                                    .broker = request->broker};
    wire_detach(request->handler->api->request(), request->body, &request->arena);
    request_step_aside(request);
    request->hurry = hurry;
    request->broker->errands_open++;
    serve(&visit->errand);
}
