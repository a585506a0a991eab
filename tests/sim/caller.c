#include "sim/caller.h"

#include "wire/message.h"

#define USUAL_TIMEOUT_MS (30 * SECOND_MS)

struct call {
    struct list_link link;
    const struct wire_api *api;
    struct request_header header;
    caller_answer *done;
    void *owner;
};

struct own_call {
    struct pending pending;
    struct caller caller;
};

static void move_calls(struct list *from, struct list *to)
{
    for (struct list_link *link; (link = list_shift(from));)
        list_append(to, link);
}

void caller_hang_up(struct caller *caller)
{
    if (caller->channel)
        channel_flush(caller->channel);
    channel_close(caller->channel);
    caller->channel = NULL;
    timer_stop(&caller->timer);
    struct list ended = {0}; /* since `done` may send again */
    move_calls(&caller->calls, &ended);
    for (struct call *call; (call = LIST_SHIFT(&ended, struct call, link));) {
        call->done(call->owner, NULL);
        memory_free(call);
    }
}

static void on_timeout(void *owner)
{
    caller_hang_up(owner);
}

static void on_closed(void *owner, const struct error *why)
{
    CHECK_EQUAL(why->kind, ERROR_RETRY);
    caller_hang_up(owner);
}

static void watch_oldest(struct caller *caller)
{
    timer_stop(&caller->timer);
    if (caller->calls.count > 0)
        timer_start(&caller->timer, fleet.loop,
                    caller->timeout_ms ? caller->timeout_ms : USUAL_TIMEOUT_MS, on_timeout, caller);
}

static void on_frame(void *owner, struct frame *frame)
{
    struct caller *caller = owner;
    struct call *call = LIST_SHIFT(&caller->calls, struct call, link);
    CHECK(call != NULL);
    watch_oldest(caller);
    struct arena arena = {0};
    struct error error;
    void *response = wire_allocate(call->api->response(), 1, &arena);
    CHECK_OK(message_read_response(frame_slice(frame), call->api, call->header.version,
                                   call->header.correlation_id, response, &arena, &error));
    call->done(call->owner, response);
    arena_free(&arena);
    memory_free(call);
    memory_free(frame);
}

void caller_send(struct caller *caller, int32_t broker, const struct wire_api *api,
                 const void *request, caller_answer *done, void *owner)
{
    static const struct channel_events events = {
        .frame = on_frame, .closed = on_closed, .frame_max_bytes = GIB};
    while (caller->channel && caller->broker != broker)
        caller_hang_up(caller);
    caller->broker = broker;
    if (caller->channel == NULL)
        caller->channel =
            channel_connect(fleet.loop, &fleet_broker(broker)->options.listen, &events, caller);
    struct request_header header = {api->key,
                                    (int16_t)(caller->version ? caller->version : api->max_version),
                                    ++caller->correlation_id, slice_text("sim")};
    message_write_request(channel_output(caller->channel), api, header, request);
    if (done == NULL)
        return;
    struct call *call = MEMORY_NEW(struct call);
    *call = (struct call){.api = api, .header = header, .done = done, .owner = owner};
    list_append(&caller->calls, &call->link);
    if (caller->calls.count == 1)
        watch_oldest(caller);
}

static void keep_answer(void *owner, const void *response)
{
    struct own_call *own = owner;
    const struct wire_type *type = own->pending.api->response();
    own->pending.ended = true;
    if (response) {
        own->pending.response =
            memcpy(arena_allocate(&fleet.arena, 1, type->size), response, type->size);
        wire_detach(type, own->pending.response, &fleet.arena);
    }
    caller_hang_up(&own->caller);
}

struct pending *caller_start(struct caller *caller, int32_t broker, const struct wire_api *api,
                             const void *request)
{
    struct own_call *own = ARENA_NEW(&fleet.arena, struct own_call);
    own->pending.api = api;
    caller_send(caller ? caller : &own->caller, broker, api, request, keep_answer, own);
    return &own->pending;
}

void *caller_await(struct pending *pending)
{
    AWAIT(pending->ended);
    return pending->response;
}

void *caller_ask(int32_t broker, const struct wire_api *api, const void *request)
{
    void *response = caller_await(caller_start(NULL, broker, api, request));
    if (response == NULL)
        FAIL("broker %d did not answer %s", broker, api->name);
    return response;
}
