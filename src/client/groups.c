#include "client/groups.h"

#include "base/clock.h"

#include <stdlib.h>

#define REMOVAL_MS SECOND_MS

void group_view_free(struct group_view *view)
{
    bookmarks_free(&view->bookmarks);
    arena_free(&view->arena);
}

void group_views_free(struct group_views *views)
{
    ARRAY_EACH (view, views->list)
        group_view_free(view);
    ARRAY_FREE(views->list);
}

static bool read_description(void *owner, const void *answer, struct error *error)
{
    struct group_view *view = owner;
    const struct describe_groups_response *response = answer;
    if (response->groups.count != 1)
        return error_set(error, ERROR_FAILED, "the broker's answer leaves the group out");
    view->described = response->groups.items[0];
    int code = view->described.error_code;
    if (code == KAFKA_GROUP_ID_NOT_FOUND)
        view->described.state = slice_text("Dead");
    wire_detach(describe_groups_response_group_type(), &view->described, &view->arena);
    return code == KAFKA_GROUP_ID_NOT_FOUND || call_check_code(code, SLICE_NULL, error);
}

bool groups_describe(struct coordinator *group, struct group_view *view, struct error *error)
{
    struct slice name = slice_text(group->key);
    struct describe_groups_request message = {.groups = {.items = &name, .count = 1}};
    struct client_request request = {
        .api = &describe_groups_api, .message = &message, .read = read_description, .owner = view};
    return coordinator_request(group, &request, error) || error_wrap(error, "group %s", group->key);
}

static bool await_call(struct client *client, struct call *call, struct error *error)
{
    request_await_all(client, &call, 1, client->timeout_ms);
    if (call->failed)
        *error = call->error;
    return call->finished ? !call->failed : error_set(error, ERROR_RETRY, "no answer");
}

/* All the questions go out before the first answer is read. */
static bool survey_listed(struct client *client, struct client_node *node,
                          const struct list_groups_response *listed, struct group_views *views,
                          struct error *error)
{
    ARRAY(struct call *) calls = {0};
    ARRAY_EACH (group, listed->groups) {
        struct call *call = call_create(&describe_groups_api);
        struct describe_groups_request *request = call->request;
        struct slice name = arena_copy(&call->arena, group->group_id);
        WIRE_PUSH_VALUE(&call->arena, request->groups, name);
        *ARRAY_PUSH(calls) = call;
        *ARRAY_PUSH(calls) = bookmarks_ask_all(name);
    }
    ARRAY_EACH (call, calls)
        connection_send(&node->control, *call);
    bool sound = true;
    for (int32_t i = 0; sound && i < calls.count; i += 2) {
        struct call **pair = &calls.items[i];
        struct group_view *view = ARRAY_PUSH(views->list);
        sound = await_call(client, pair[0], error) && await_call(client, pair[1], error) &&
                read_description(view, pair[0]->response, error) &&
                bookmarks_read_all(&view->bookmarks, pair[1]->response, error);
        /* Kafka's newer kinds of group are listed, but not described. */
        struct slice listed_state = listed->groups.items[i / 2].state;
        if (slice_is(view->described.state, "Dead") && listed_state.size > 0) {
            view->described.state = arena_copy(&view->arena, listed_state);
            view->described.members.count = WIRE_NULL_ARRAY;
        }
    }
    ARRAY_EACH (call, calls)
        call_free(*call);
    ARRAY_FREE(calls);
    return sound;
}

static bool survey_broker(struct client *client, struct client_node *node,
                          struct group_views *views, struct error *error)
{
    struct call *call = call_create(&list_groups_api);
    connection_send(&node->control, call);
    bool sound = await_call(client, call, error);
    const struct list_groups_response *response = call->response;
    sound = sound && call_check_code(response->error_code, SLICE_NULL, error) &&
            survey_listed(client, node, response, views, error);
    call_free(call);
    return sound;
}

static int compare_views(const void *left, const void *right)
{
    const struct group_view *a = left;
    const struct group_view *b = right;
    return strcmp((const char *)a->described.group_id.data,
                  (const char *)b->described.group_id.data);
}

bool groups_survey(struct client *client, struct group_views *views, struct error *error)
{
    struct retry retry = {0};
    bool sound;
    do {
        group_views_free(views);
        if (!catalog_load(client, CATALOG_NAMED, error))
            return false;
        sound = true;
        for (int32_t i = 0; sound && i < client->nodes.count; i++)
            if (client->nodes.items[i]->listed)
                sound = survey_broker(client, client->nodes.items[i], views, error);
    } while (!sound && client_retry(client, &retry, error));
    if (sound && views->list.count > 1)
        qsort(views->list.items, (size_t)views->list.count, sizeof *views->list.items,
              compare_views);
    return sound || error_wrap(error, "cannot list the groups");
}

void groups_remove(struct coordinator *group, struct slice instance_id)
{
    if (group->connection.loop == NULL)
        return;
    struct call *call = call_create(&leave_group_api);
    struct leave_group_request *request = call->request;
    request->group_id = slice_text(group->key);
    WIRE_PUSH(&call->arena, leave_group_request_member, request->members)->instance_id =
        instance_id;
    connection_send(&group->connection, call);
    request_await_all(group->client, &call, 1, REMOVAL_MS);
    call_free(call);
}

void groups_sweep(struct coordinator *group, const struct groups_sweep *sweep)
{
    struct group_view view = {0};
    struct error ignored;
    if (!groups_describe(group, &view, &ignored))
        view.described.members.count = 0;
    ARRAY_EACH (member, view.described.members) {
        struct seat seat;
        if (!seat_take_from(&seat, group->client, group->key, member->instance_id, sweep->own))
            continue;
        if (sweep->found_dead && seat.fd >= 0)
            sweep->found_dead(sweep->owner, &seat);
        groups_remove(group, member->instance_id);
        seat_leave(&seat);
    }
    group_view_free(&view);
}

static bool read_deletion(void *owner, const void *answer, struct error *error)
{
    const struct client_request *request = owner;
    const struct delete_groups_response *response = answer;
    ARRAY_EACH (result, response->results)
        if (!(request->uncertain && result->error_code == KAFKA_GROUP_ID_NOT_FOUND) &&
            !call_check_code(result->error_code, SLICE_NULL, error))
            return false;
    return true;
}

bool groups_delete(struct coordinator *group, struct error *error)
{
    struct slice name = slice_text(group->key);
    struct delete_groups_request message = {.groups = {.items = &name, .count = 1}};
    struct client_request request = {
        .api = &delete_groups_api, .message = &message, .read = read_deletion, .owner = &request};
    return coordinator_request(group, &request, error) || error_wrap(error, "group %s", group->key);
}
