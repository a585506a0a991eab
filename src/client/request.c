#include "client/request.h"

#include "base/clock.h"

/* How long a change may take to reach every broker before we stop waiting for that. */
#define SPREAD_MS (2 * SECOND_MS)

int32_t request_timeout_ms(const struct client *client)
{
    return (int32_t)MIN(client->timeout_ms, INT32_MAX);
}

int64_t request_at_hand_ms(const struct client *client)
{
    return MIN(2 * SECOND_MS, client->timeout_ms);
}

struct call *request_start(struct client *client, const struct client_request *request,
                           struct connection *connection)
{
    struct call *call = call_create(request->api);
    memcpy(call->request, request->message, request->api->request()->size);
    call->wait_ms = request->slow ? client->timeout_ms : 0;
    if (request->max_version > 0)
        call->max_version = request->max_version;
    connection_send(connection, call);
    return call;
}

bool request_finish(struct client_request *request, struct call *call, struct error *error)
{
    request->uncertain |= call->failed && call->sent;
    if (call->failed)
        *error = call->error;
    bool done = !call->failed && request->read(request->owner, call->response, error);
    call_free(call);
    return done;
}

/* A broker that is silent on a change and answers a plain question is waiting itself. */
static void blame_silence(struct client *client, struct client_node *node, struct error *error)
{
    struct call *call = call_create(&metadata_api);
    connection_send(&node->control, call);
    request_await_all(client, &call, 1, request_at_hand_ms(client));
    if (call->response)
        error_format(error, ERROR_RETRY,
                     "broker %s is up, but the cluster's coordinator does not answer it",
                     address_format(&node->control.address).text);
    call_free(call);
}

static bool try_node(struct client *client, struct client_node *node,
                     struct client_request *request, struct retry *retry, struct error *error)
{
    struct call *call = request_start(client, request, &node->control);
    int64_t limit_ms = client->timeout_ms + (client->outlast ? retry->stopwatch.total_ms : 0);
    bool overdue = false;
    for (stopwatch_lap(&retry->stopwatch); !call->finished; stopwatch_lap(&retry->stopwatch)) {
        overdue = retry->stopwatch.total_ms > limit_ms + CLIENT_TICK_MS;
        if (overdue)
            connection_reset(&node->control, "no answer");
        else
            client_wait(client, CLIENT_TICK_MS);
    }
    bool unanswered_change = overdue && request->slow && call->sent;
    bool done = request_finish(request, call, error);
    if (unanswered_change)
        blame_silence(client, node, error);
    return done;
}

bool request_make(struct client *client, struct client_request *request, struct error *error)
{
    struct catalog *catalog = &client->catalog;
    if (catalog->informant == NULL && !catalog_load(client, CATALOG_NAMED, error))
        return false;
    struct retry retry = {0};
    do {
        /* The informant is known to be alive. Before Kafka 4, only the controller made changes. */
        struct client_node *controller = client_node(client, catalog->controller_id);
        bool second_choice = controller && retry.failures % 2 == 1;
        struct client_node *node = request->node   ? request->node
                                   : second_choice ? controller
                                                   : catalog->informant;
        if (try_node(client, node, request, &retry, error))
            return true;
        if (error->kind == ERROR_RETRY)
            catalog_refresh(client);
    } while (client_retry(client, &retry, error));
    return false;
}

void request_await_all(struct client *client, struct call *const *calls, int32_t count,
                       int64_t limit_ms)
{
    struct stopwatch stopwatch = {0};
    for (int32_t i = 0; i < count; i++) {
        while (calls[i] && !calls[i]->finished && stopwatch.total_ms < limit_ms) {
            client_wait(client, CLIENT_TICK_MS);
            stopwatch_lap(&stopwatch);
        }
    }
}

void request_await_spread(struct client *client, const struct wire_api *api, const void *question,
                          bool (*shows)(const void *wanted, const void *response),
                          const void *wanted)
{
    struct client_request request = {.api = api, .message = question};
    int64_t deadline_ms = clock_steady_ms() + MIN(SPREAD_MS, client->timeout_ms);
    for (int32_t i = 0; i < client->nodes.count && clock_steady_ms() < deadline_ms;) {
        struct client_node *node = client->nodes.items[i];
        if (node->id < 0) {
            i++;
            continue;
        }
        struct call *call = request_start(client, &request, &node->control);
        request_await_all(client, &call, 1, SPREAD_MS / 4);
        if (call->response == NULL || shows(wanted, call->response))
            i++;
        else
            client_wait(client, client_backoff_ms(1));
        call_free(call);
    }
}
