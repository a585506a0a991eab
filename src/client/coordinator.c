#include "client/coordinator.h"

#include "base/clock.h"

/* How long a question may stay open before another broker is asked, and how often a doubt is. */
#define ASK_AGAIN_MS 250

/* Later versions ask about several keys at once, and tell no more. */
#define SINGLE_KEY_VERSION 3

static void drop_question(struct coordinator *coordinator)
{
    call_free(coordinator->question);
    coordinator->question = NULL;
}

void coordinator_free(struct coordinator *coordinator)
{
    drop_question(coordinator);
    if (coordinator->connection.loop)
        connection_reset(&coordinator->connection, "closed");
}

void coordinator_forget(struct coordinator *coordinator, const struct error *why)
{
    coordinator->known = false;
    coordinator->trouble = *why;
    coordinator->ask_at_ms = clock_steady_ms() + client_backoff_ms(coordinator->failures++);
}

static void take_answer(struct coordinator *coordinator, const struct call *call)
{
    const struct find_coordinator_response *response = call->response;
    struct error why = call->error;
    if (call->failed || !call_check_code(response->error_code, SLICE_NULL, &why)) {
        if (!coordinator->known)
            coordinator_forget(coordinator, &why);
        return;
    }
    struct address address = address_make(response->host, response->port);
    struct connection *connection = &coordinator->connection;
    if (!address_equal(&address, &connection->address)) {
        connection->loop = coordinator->client->loop;
        connection_reset(connection, "another broker has become the coordinator");
        connection->address = address;
        connection->credentials = coordinator->client->credentials;
        connection->patience_ms =
            client_node_at(coordinator->client, &address)->control.patience_ms;
    }
    coordinator->known = true;
    coordinator->failures = 0;
}

/* First the broker that is known to be alive, then each in turn. */
static struct client_node *choose_node(struct coordinator *coordinator)
{
    struct client *client = coordinator->client;
    if (coordinator->next_node++ == 0 && client->catalog.informant)
        return client->catalog.informant;
    for (int32_t i = 0; i < client->nodes.count; i++, coordinator->next_node++) {
        struct client_node *node =
            client->nodes.items[coordinator->next_node % client->nodes.count];
        if (!connection_slow(&node->control))
            return node;
    }
    return NULL;
}

static void ask(struct coordinator *coordinator)
{
    struct client_node *node = choose_node(coordinator);
    coordinator->ask_at_ms = clock_steady_ms() + ASK_AGAIN_MS;
    if (node == NULL)
        return;
    if (coordinator->failures == 0)
        error_format(&coordinator->trouble, ERROR_RETRY, "broker %s: no answer",
                     address_format(&node->control.address).text);
    drop_question(coordinator);
    struct call *call = coordinator->question = call_create(&find_coordinator_api);
    call->max_version = SINGLE_KEY_VERSION;
    struct find_coordinator_request *request = call->request;
    request->key = arena_copy(&call->arena, slice_text(coordinator->key));
    request->key_type = (int8_t)coordinator->kind;
    connection_send(&node->control, call);
}

bool coordinator_advance(struct coordinator *coordinator, bool doubt)
{
    if (coordinator->question && coordinator->question->finished) {
        take_answer(coordinator, coordinator->question);
        drop_question(coordinator);
    }
    if (coordinator->known && !doubt)
        return true;
    if (clock_steady_ms() >= coordinator->ask_at_ms)
        ask(coordinator);
    client_wake_by(coordinator->client, coordinator->ask_at_ms);
    return coordinator->known;
}

static bool await_known(struct coordinator *coordinator, struct stopwatch *stopwatch,
                        struct error *error)
{
    for (stopwatch_lap(stopwatch); !coordinator_advance(coordinator, false);
         stopwatch_lap(stopwatch)) {
        *error = coordinator->trouble;
        if (error->kind != ERROR_RETRY ||
            !client_bear(coordinator->client, stopwatch->total_ms, error))
            return false;
        client_wait(coordinator->client, CLIENT_TICK_MS);
    }
    return true;
}

static bool try_once(struct coordinator *coordinator, struct client_request *request,
                     struct stopwatch *stopwatch, struct error *error)
{
    struct client *client = coordinator->client;
    struct call *call = request_start(client, request, &coordinator->connection);
    int64_t doubt_at_ms = request->slow ? clock_steady_ms() + ASK_AGAIN_MS : INT64_MAX;
    for (stopwatch_lap(stopwatch); !call->finished; stopwatch_lap(stopwatch)) {
        if (request->meanwhile && !request->meanwhile(request->owner, stopwatch->total_ms, error)) {
            connection_reset(&coordinator->connection, "closed");
            call_free(call);
            return false;
        }
        if (!client->outlast && stopwatch->total_ms > client->timeout_ms + CLIENT_TICK_MS) {
            connection_reset(&coordinator->connection, "no answer");
            break;
        }
        client_wait(client, call->finished ? 0 : CLIENT_TICK_MS);
        coordinator_advance(coordinator, connection_slow(&coordinator->connection) ||
                                             clock_steady_ms() > doubt_at_ms);
    }
    return request_finish(request, call, error);
}

bool coordinator_request(struct coordinator *coordinator, struct client_request *request,
                         struct error *error)
{
    struct client *client = coordinator->client;
    if (client->catalog.informant == NULL && !catalog_load(client, CATALOG_NAMED, error))
        return false;
    struct retry retry = {0};
    do {
        if (!await_known(coordinator, &retry.stopwatch, error))
            return false;
        if (try_once(coordinator, request, &retry.stopwatch, error))
            return true;
        if (error->kind == ERROR_RETRY)
            coordinator_forget(coordinator, error);
    } while (client_retry(client, &retry, error));
    return false;
}
