/* The requests that change the cluster. Any broker takes them, and the coordinator decides. */
#include "broker/forward.h"

#include "base/clock.h"
#include "broker/describe_configs.h"
#include "broker/link.h"
#include "wire/refusal.h"

/* Long enough for a standby coordinator to take over. */
#define SHORTEST_WAIT_MS (5 * SECOND_MS)
#define LONGEST_WAIT_MS (25 * SECOND_MS)

struct forward {
    struct link_call call;
    struct request *request;
    forward_callback *done;
    bool answered;
    struct task after_opening;
};

static void finish(void *owner)
{
    struct forward *forward = owner;
    link_cancel(&forward->call);
    task_cancel(&forward->after_opening);
    forward->request->hurry = NULL;
    forward->done(forward->request, forward->answered ? forward->call.response : NULL);
}

static void give_up(struct request *request)
{
    finish(request->forward);
}

static void on_answer(struct link_call *call, bool answered)
{
    struct forward *forward = (struct forward *)call;
    struct broker *broker = forward->request->broker;
    forward->answered = answered;
    if (!answered || broker->partitions_opening == 0) {
        finish(forward);
        return;
    }
    /* The client's next move is to write, and being refused would cost it a back-off. */
    forward->after_opening = (struct task){.run = finish, .owner = forward};
    list_append(&broker->after_opening, &forward->after_opening.link);
    request_limit_wait(forward->request, SECOND_MS, give_up);
}

void forward_call(struct request *request, const struct wire_api *api, int16_t version,
                  const void *body, int64_t timeout_ms, forward_callback *done)
{
    struct forward *forward = request->forward = ARENA_NEW(&request->arena, struct forward);
    forward->request = request;
    forward->done = done;
    forward->call =
        (struct link_call){.api = api,
                           .version = version,
                           .request = body,
                           .response = wire_allocate(api->response(), 1, &request->arena),
                           .arena = &request->arena,
                           .done = on_answer};
    request_limit_wait(request, timeout_ms, give_up);
    link_call(request->broker->link, &forward->call);
}

/* The client's own limit, in the requests that have one. */
static int64_t timeout_of(const struct request *request)
{
    const struct wire_type *type = request->handler->api->request();
    int32_t timeout_ms = LONGEST_WAIT_MS;
    for (size_t i = 0; i < type->field_count; i++)
        if (strcmp(type->fields[i].name, "timeout_ms") == 0)
            memcpy(&timeout_ms, (char *)request->body + type->fields[i].offset, sizeof timeout_ms);
    return MIN(MAX(timeout_ms, SHORTEST_WAIT_MS), LONGEST_WAIT_MS);
}

static void relay(struct request *request, void *response)
{
    if (response)
        request->response = response;
    else
        refusal_fill(request->handler->api, request->body, request->response,
                     KAFKA_REQUEST_TIMED_OUT, "the cluster's coordinator does not answer",
                     &request->arena);
    if (request->handler->api == &create_topics_api)
        describe_created_topics(request);
    request_respond(request);
}

void forward_handle(struct request *request)
{
    forward_call(request, request->handler->api, request->header.version, request->body,
                 timeout_of(request), relay);
}
