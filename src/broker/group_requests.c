/* The requests for consumer groups. src/group decides them. */
#include "broker/consult.h"
#include "broker/principal.h"
#include "group/groups.h"

#define BATCHED_FETCH_VERSION 8

/* A commit of up to this size is copied, so that the next request can start meanwhile. */
#define PIPELINED_MAX_BYTES (32 * KIB)

const struct host_kind host_groups = {.topic = CLUSTER_OFFSETS_TOPIC, .shard = &groups_kind};

void group_requests_handle(struct request *request)
{
    consult_by_first_field(request, &host_groups);
}

void group_requests_heartbeat(struct request *request)
{
    const struct heartbeat_request *body = request->body;
    consult_add(request, &host_groups, body->group_id)->reads_only = true;
    request->yields_to_others = request->yields_to_its_like = true;
    consult_start(request, request_respond);
}

void group_requests_commit(struct request *request)
{
    if (request->frame->size <= PIPELINED_MAX_BYTES) {
        wire_detach(offset_commit_request_type(), request->body, &request->arena);
        request->header.client_id = SLICE_NULL;
        request_step_aside(request);
    }
    group_requests_handle(request);
}

static struct ticket *add_item(struct request *request, struct slice group, void *item)
{
    struct ticket *ticket = consult_add(request, &host_groups, group);
    ticket->call.response = item;
    ticket->reads_only = request->handler->api != &delete_groups_api;
    return ticket;
}

static void finish_fetch(struct request *request)
{
    struct offset_fetch_response *response = request->response;
    if (request->header.version < BATCHED_FETCH_VERSION) {
        response->error_code = response->groups.items[0].error_code;
        WIRE_BORROW(response->topics, response->groups.items[0].topics);
    }
    request_respond(request);
}

void group_requests_fetch(struct request *request)
{
    struct offset_fetch_request *body = request->body;
    struct offset_fetch_response *response = request->response;
    struct arena *arena = &request->arena;
    if (request->header.version < BATCHED_FETCH_VERSION) {
        struct offset_fetch_request_group *only =
            WIRE_PUSH(arena, offset_fetch_request_group, body->groups);
        only->group_id = body->group_id;
        WIRE_BORROW(only->topics, body->topics);
    }
    if (!consult_limit(request, body->groups.count))
        return;
    WIRE_FILL(arena, offset_fetch_response_group, response->groups, body->groups.count);
    for (int32_t i = 0; i < body->groups.count; i++) {
        struct groups_fetch *fetch = ARENA_NEW(arena, struct groups_fetch);
        *fetch = (struct groups_fetch){body, &body->groups.items[i]};
        response->groups.items[i].group_id = fetch->group->group_id;
        add_item(request, fetch->group->group_id, &response->groups.items[i])->call.request = fetch;
    }
    consult_start(request, finish_fetch);
}

static void finish_describe(struct request *request)
{
    const struct describe_groups_request *body = request->body;
    ARRAY_EACH (group, ((struct describe_groups_response *)request->response)->groups)
        if (body->include_authorized_operations && group->error_code == KAFKA_NONE)
            group->authorized_operations =
                principal_operations(request, ACL_GROUP, group->group_id);
    request_respond(request);
}

void group_requests_describe(struct request *request)
{
    const struct describe_groups_request *body = request->body;
    struct describe_groups_response *response = request->response;
    if (!consult_limit(request, body->groups.count))
        return;
    WIRE_FILL(&request->arena, describe_groups_response_group, response->groups,
              body->groups.count);
    for (int32_t i = 0; i < body->groups.count; i++) {
        response->groups.items[i].group_id = body->groups.items[i];
        add_item(request, body->groups.items[i], &response->groups.items[i]);
    }
    consult_start(request, finish_describe);
}

void group_requests_delete(struct request *request)
{
    const struct delete_groups_request *body = request->body;
    struct delete_groups_response *response = request->response;
    if (!consult_limit(request, body->groups.count))
        return;
    WIRE_FILL(&request->arena, delete_groups_response_result, response->results,
              body->groups.count);
    for (int32_t i = 0; i < body->groups.count; i++) {
        response->results.items[i].group_id = body->groups.items[i];
        add_item(request, body->groups.items[i], &response->results.items[i]);
    }
    consult_start(request, request_respond);
}

void group_requests_list(struct request *request)
{
    consult_add_all(request, &host_groups);
    consult_start(request, request_respond);
}
