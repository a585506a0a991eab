#include "client/connection.h"

#include "record/batch.h"
#include "wire/message.h"

#include <errno.h>

/* An answer is late after this, and the watchdog then looks this often. */
#define LATE_MS 100

/* Less than this is not progress, or a byte now and then would hold a tool for ever. */
#define PROGRESS_BYTES 256

/* A fetch gets that on top of one batch of any size. */
#define ANSWER_MAX_BYTES (32 * MIB)

static struct call *first_call(const struct connection *connection)
{
    return LIST_ITEM(connection->calls.first, struct call, link);
}

static void finish(struct call *call, const struct error *failure)
{
    list_remove(&call->link);
    call->finished = true;
    call->failed = failure != NULL;
    if (failure) {
        call->error = *failure;
        call->response = NULL;
    }
    if (call->abandoned)
        call_free(call);
}

static void on_closed(void *owner, const struct error *why)
{
    struct connection *connection = owner;
    struct error failure = connection->refusal ? *connection->refusal : *why;
    memory_free(connection->refusal);
    connection->refusal = NULL;
    call_let_go(&connection->coming_bytes, connection->coming_bytes);
    error_prefix(&failure, "broker %s", address_format(&connection->address).text);
    channel_close(connection->channel);
    connection->channel = NULL;
    connection->queued_bytes = 0;
    connection->overdue_ms = 0;
    timer_stop(&connection->watchdog);
    LIST_EACH (call, &connection->calls, struct call, link)
        finish(call, &failure);
    call_free(connection->versions);
    call_free(connection->login_call);
    connection->versions = connection->login_call = NULL;
    login_exchange_free(&connection->login);
    connection->ready = connection->served = false;
    loop_stop(connection->loop);
}

void connection_reset(struct connection *connection, const char *why)
{
    struct error error;
    error_format(&error, ERROR_RETRY, "%s", why);
    on_closed(connection, &error);
}

static uint64_t sent_bytes(const struct connection *connection)
{
    return connection->queued_bytes - channel_backlog_bytes(connection->channel);
}

static uint64_t traffic(const struct connection *connection)
{
    uint64_t end = first_call(connection)->end_position;
    return (MIN(sent_bytes(connection), end) + channel_partial_bytes(connection->channel)) /
           PROGRESS_BYTES;
}

/* Counts its own rounds and not the clock, so time spent suspended is not held against a broker. */
static void on_watchdog(void *owner)
{
    struct connection *connection = owner;
    if (!connection_busy(connection))
        return;
    uint64_t before = connection->traffic;
    connection->traffic = traffic(connection);
    connection->overdue_ms = connection->traffic == before ? connection->overdue_ms + LATE_MS : 0;
    if (connection->overdue_ms > connection->patience_ms) {
        connection_reset(connection, "no answer");
        return;
    }
    timer_start(&connection->watchdog, connection->loop, LATE_MS, on_watchdog, connection);
    loop_stop(connection->loop);
}

static void watch_first_call(struct connection *connection)
{
    const struct call *call = first_call(connection);
    connection->overdue_ms = 0;
    if (call == NULL) {
        timer_stop(&connection->watchdog);
        return;
    }
    connection->traffic = traffic(connection);
    timer_start(&connection->watchdog, connection->loop, call->wait_ms + LATE_MS, on_watchdog,
                connection);
}

static void write_call(struct connection *connection, struct call *call)
{
    size_t before = channel_backlog_bytes(connection->channel);
    struct wire_output *output = channel_output(connection->channel);
    connection->last_correlation_id = (connection->last_correlation_id + INT64_C(1)) & INT32_MAX;
    struct request_header header = {.version = call->version,
                                    .correlation_id = connection->last_correlation_id,
                                    .client_id = slice_text(program_invocation_short_name)};
    message_write_request(output, call->api, header, call->request);
    if (call->one_way) { /* the answer to the cheapest request stands in for its own */
        header.version = 0;
        message_write_request(output, &api_versions_api, header, &(struct api_versions_request){0});
    }
    call->sent = true;
    call->correlation_id = header.correlation_id;
    connection->queued_bytes += channel_backlog_bytes(connection->channel) - before;
    call->end_position = connection->queued_bytes;
    channel_flush(connection->channel);
}

static void start_call(struct connection *connection, struct call *call)
{
    const struct api_versions_response *offer = connection->versions->response;
    ARRAY_EACH (range, offer->api_keys) {
        call->version = MIN(call->max_version, range->max_version);
        if (range->api_key == call->api->key &&
            call->version >= MAX(call->api->min_version, range->min_version)) {
            write_call(connection, call);
            return;
        }
    }
    struct error error;
    error_format(&error, ERROR_FAILED, "broker %s serves no version of %s that mq speaks",
                 address_format(&connection->address).text, call->api->name);
    finish(call, &error);
    loop_stop(connection->loop);
}

static bool read_answer(struct connection *connection, struct call *call, struct error *error)
{
    /* Else the caller would free memory that is still queued for sending. */
    if (!call->sent || sent_bytes(connection) < call->end_position)
        return error_set(error, ERROR_FAILED, "an answer came before its request was sent");
    const struct wire_api *api = call->one_way ? &api_versions_api : call->api;
    void *response = wire_allocate(api->response(), 1, &call->arena);
    call->response = call->one_way ? NULL : response;
    size_t before = call->arena.size_bytes;
    bool read =
        call_hold(&call->held_bytes, call->frame->size, error) &&
        message_read_response(frame_slice(call->frame), api, call->one_way ? 0 : call->version,
                              call->correlation_id, response, &call->arena, error);
    return call_hold(&call->held_bytes, call->arena.size_bytes - before, error) && read;
}

/* After the greeting, or a step of logging in. */
static bool go_on_opening(struct connection *connection, const struct call *answered,
                          struct error *error)
{
    struct call *next;
    if (!login_exchange_step(&connection->login, connection->credentials, connection->channel,
                             answered, &next, error))
        return false;
    call_free(connection->login_call);
    connection->login_call = next;
    connection->ready = next == NULL;
    if (next == NULL) {
        LIST_EACH (waiting, &connection->calls, struct call, link)
            start_call(connection, waiting);
        return true;
    }
    list_prepend(&connection->calls, &next->link);
    start_call(connection, next);
    *error = next->error;
    return !next->failed;
}

static void on_frame(void *owner, struct frame *frame)
{
    struct connection *connection = owner;
    struct call *call = first_call(connection);
    if (call == NULL) {
        memory_free(frame);
        connection_reset(connection, "an answer came to no request");
        return;
    }
    call->frame = frame;
    if (frame->size > CHANNEL_SMALL_BYTES)
        call_let_go(&connection->coming_bytes, frame->size);
    struct error error;
    if (!read_answer(connection, call, &error)) {
        memory_free(frame);
        call->frame = NULL;
        on_closed(connection, &error);
        return;
    }
    connection->served = connection->ready;
    finish(call, NULL);
    if (!connection->ready && !go_on_opening(connection, call, &error)) {
        on_closed(connection, &error);
        return;
    }
    watch_first_call(connection);
    loop_stop(connection->loop);
}

static void on_lost(void *owner, const struct error *why)
{
    struct connection *connection = owner;
    connection->login.hung_up_on = connection->ready && !connection->served;
    on_closed(connection, why);
}

static size_t raise_limit(void *owner, size_t size)
{
    struct connection *connection = owner;
    size_t limit = ANSWER_MAX_BYTES;
    LIST_EACH (call, &connection->calls, struct call, link)
        if (call->sent && call->api == &fetch_api)
            limit = ANSWER_MAX_BYTES + BATCH_MAX_BYTES;
    if (size > limit)
        return limit;
    const struct call *call = first_call(connection);
    struct error error;
    if (call && call->has_room && !call->has_room(call->owner, size))
        error_format(&error, ERROR_RETRY, "there is no room for its answer yet");
    else if (call_hold(&connection->coming_bytes, size, &error))
        return limit;
    if (connection->refusal == NULL)
        connection->refusal = memory_copy(&error, sizeof error);
    return 0;
}

/* Version 0 of the greeting is one that every broker knows, and it tells all that we need. */
static void open_channel(struct connection *connection)
{
    static const struct channel_events events = {.frame = on_frame,
                                                 .closed = on_lost,
                                                 .frame_max_bytes = CHANNEL_SMALL_BYTES,
                                                 .raise_limit = raise_limit};
    connection->channel =
        channel_connect(connection->loop, &connection->address, &events, connection);
    channel_secure(connection->channel,
                   connection->credentials ? connection->credentials->tls : NULL);
    connection->versions = call_create(&api_versions_api);
    list_append(&connection->calls, &connection->versions->link);
    write_call(connection, connection->versions);
}

void connection_send(struct connection *connection, struct call *call)
{
    bool idle = !connection_busy(connection);
    if (connection->channel == NULL)
        open_channel(connection);
    list_append(&connection->calls, &call->link);
    if (connection->ready)
        start_call(connection, call);
    if (idle)
        watch_first_call(connection);
}
