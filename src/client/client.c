#include "client/client.h"

#include "base/clock.h"

/* Short, since a failover should cost a fraction of a second. */
#define BACKOFF_FIRST_MS 5
#define BACKOFF_MAX_MS 200

/* A failover is over before this, and is not worth a warning. */
#define OUTAGE_MS (3 * SECOND_MS)

#define HURRIED_MS (2 * SECOND_MS)

struct client *client_create(const struct client_options *options)
{
    struct client *client = MEMORY_NEW(struct client);
    client->borrows_loop = options->loop != NULL;
    client->loop = options->loop ? options->loop : loop_create();
    client->credentials = credentials_retain(options->credentials);
    client->timeout_ms = options->timeout_ms;
    client->outlast = options->outlast;
    client->warn = options->warn;
    client->wake_at_ms = CLIENT_NO_LIMIT;
    ARRAY_EACH (seed, options->seeds.addresses)
        client_node_at(client, seed);
    return client;
}

struct client *client_create_beside(const struct client *first)
{
    struct client *client = MEMORY_NEW(struct client);
    *client = (struct client){.loop = first->loop,
                              .borrows_loop = true,
                              .credentials = credentials_retain(first->credentials),
                              .timeout_ms = first->timeout_ms,
                              .outlast = first->outlast,
                              .warn = first->warn,
                              .hurried = first->hurried,
                              .wake_at_ms = CLIENT_NO_LIMIT};
    ARRAY_EACH (node, first->nodes)
        client_node_at(client, &(*node)->control.address);
    return client;
}

void client_destroy(struct client *client)
{
    catalog_free(&client->catalog);
    ARRAY_EACH (node, client->nodes) {
        connection_reset(&(*node)->control, "closed");
        connection_reset(&(*node)->data, "closed");
        memory_free(*node);
    }
    ARRAY_FREE(client->nodes);
    if (!client->borrows_loop)
        loop_destroy(client->loop);
    credentials_release(client->credentials);
    memory_free(client);
}

struct client_node *client_node(const struct client *client, int32_t id)
{
    ARRAY_EACH (node, client->nodes)
        if (id >= 0 && (*node)->id == id)
            return *node;
    return NULL;
}

struct client_node *client_node_at(struct client *client, const struct address *address)
{
    ARRAY_EACH (node, client->nodes)
        if (address_equal(&(*node)->control.address, address))
            return *node;
    /* Half the timeout leaves the other half for trying a fresh connection. */
    struct connection connection = {.loop = client->loop,
                                    .address = *address,
                                    .credentials = client->credentials,
                                    .patience_ms = MAX(client->timeout_ms / 2, SECOND_MS)};
    struct client_node *node = MEMORY_NEW(struct client_node);
    *node = (struct client_node){.id = -1, .control = connection, .data = connection};
    *ARRAY_PUSH(client->nodes) = node;
    return node;
}

static void wake(void *owner)
{
    loop_stop(owner);
}

void client_wait(struct client *client, int64_t limit_ms)
{
    if (limit_ms > 0 && client->wake_at_ms != CLIENT_NO_LIMIT)
        limit_ms = MIN(limit_ms, client->wake_at_ms - clock_steady_ms());
    client->wake_at_ms = CLIENT_NO_LIMIT;

    struct task at_once = {0};
    if (limit_ms <= 0)
        task_defer(&at_once, client->loop, wake, client->loop);
    else if (limit_ms != CLIENT_NO_LIMIT)
        timer_start(&client->alarm, client->loop, limit_ms, wake, client->loop);
    loop_run(client->loop);
    task_cancel(&at_once);
    timer_stop(&client->alarm);
    catalog_collect(client);
}

void client_rest(struct client *client, int64_t time_ms)
{
    for (int64_t until_ms = clock_steady_ms() + time_ms; clock_steady_ms() < until_ms;)
        client_wait(client, until_ms - clock_steady_ms());
}

void client_wake_by(struct client *client, int64_t time_ms)
{
    client->wake_at_ms = MIN(client->wake_at_ms, time_ms);
}

int64_t client_backoff_ms(int failures)
{
    return failures <= 0 ? 0 : MIN(BACKOFF_FIRST_MS << MIN(failures - 1, 8), BACKOFF_MAX_MS);
}

bool client_bear(struct client *client, int64_t stalled_ms, struct error *trouble)
{
    if (stalled_ms >= HURRIED_MS && client->hurried && client->hurried())
        return false;
    if (client->outlast && !client->in_outage && stalled_ms >= MIN(client->timeout_ms, OUTAGE_MS)) {
        client->in_outage = true;
        client->warn("%s; waiting for the cluster to come back", trouble->message);
    }
    if (client->outlast || stalled_ms < client->timeout_ms)
        return true;
    trouble->kind = ERROR_RETRY;
    return error_wrap(trouble, "timed out after %g s", (double)client->timeout_ms / SECOND_MS);
}

void client_recovered(struct client *client)
{
    if (client->in_outage)
        client->warn("the cluster is back");
    client->in_outage = false;
}

int64_t stopwatch_lap(struct stopwatch *stopwatch)
{
    int64_t now_ms = clock_steady_ms();
    int64_t lap_ms = stopwatch->last_ms ? MIN(now_ms - stopwatch->last_ms, 5 * CLIENT_TICK_MS) : 0;
    stopwatch->last_ms = now_ms;
    stopwatch->total_ms += lap_ms;
    return lap_ms;
}

bool client_retry(struct client *client, struct retry *retry, struct error *error)
{
    stopwatch_lap(&retry->stopwatch);
    if (error->kind != ERROR_RETRY || !client_bear(client, retry->stopwatch.total_ms, error))
        return false;
    int64_t until_ms = retry->stopwatch.total_ms + client_backoff_ms(++retry->failures);
    for (; retry->stopwatch.total_ms < until_ms; stopwatch_lap(&retry->stopwatch))
        client_wait(client, until_ms - retry->stopwatch.total_ms);
    return true;
}
