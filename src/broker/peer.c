#include "broker/peer.h"

#include "base/clock.h"
#include "broker/fetch_session.h"
#include "broker/guard.h"
#include "broker/login.h"

#include <stdarg.h>
#include <stdio.h>

/* Past any of these a client is held back, until it has taken its answers. */
#define REQUESTS_MAX 1024
#define HELD_MAX_BYTES (16 * MIB)
#define BACKLOG_MAX_BYTES (8 * MIB)

/* In place of those two, before it has logged in and while memory is short. */
#define RATION_BYTES (16 * KIB)

/* A broker that has not joined its cluster by then sends the client to try another. */
#define JOINING_WAIT_MS SECOND_MS

/* To finish the TLS handshake and log in. */
#define LOGIN_MS (10 * SECOND_MS)

static void pump(void *owner);

void peer_pump_soon(struct peer *peer)
{
    task_defer(&peer->pump, peer->broker->loop, pump, peer);
}

static void complain(struct peer *peer, const char *text)
{
    peer->broker->meters.client_faults++;
    hush_notice_many(&peer->broker->client_faults, "client %s: %s",
                     address_format(&peer->address).text, text);
}

void request_complain(const struct request *request, const char *text, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, text);
    vsnprintf(line, sizeof line, text, arguments);
    va_end(arguments);
    complain(request->peer, line);
}

static void hurry(struct request *request)
{
    request_handler *handler = request->hurry;
    request->hurry = NULL;
    if (handler)
        handler(request);
}

static void free_frame(struct request *request)
{
    if (request->frame)
        request->peer->held_bytes -= request->frame->size;
    memory_free(request->frame);
    request->frame = NULL;
}

static void count_arena(struct request *request)
{
    size_t size = request->arena.size_bytes + request->other_bytes;
    request->peer->arena_bytes += size - request->counted_bytes;
    request->counted_bytes = size;
}

static void free_request(struct request *request)
{
    request->peer->arena_bytes -= request->counted_bytes;
    struct arena arena = request->arena; /* which holds the request itself */
    list_remove(&request->link);
    free_frame(request);
    arena_free(&arena);
}

/* What the client sent before it left is still carried out: with acks=0 it expects that. */
static void close_channel(struct peer *peer)
{
    if (peer->channel)
        channel_flush(peer->channel);
    channel_close(peer->channel);
    peer->channel = NULL;
    list_remove(&peer->account_link);
    quota_leave(peer);
    LIST_EACH (request, &peer->requests, struct request, link)
        hurry(request);
    peer_pump_soon(peer);
}

void peer_evict(struct peer *peer, const char *why)
{
    complain(peer, why);
    peer->evicted = true;
    close_channel(peer);
}

static void send_response(struct peer *peer, struct request *request)
{
    if (request->bare && peer->channel) {
        struct slice token = ((struct sasl_authenticate_response *)request->response)->auth_bytes;
        struct buffer *bytes = &channel_output(peer->channel)->bytes;
        buffer_put_int32(bytes, (int32_t)token.size);
        buffer_append(bytes, token);
        return;
    }
    guard_finish(request);
    /* Encoding is also what hands a response's sources on, or releases them. */
    struct wire_output unwanted = {0};
    message_write_response(peer->channel ? channel_output(peer->channel) : &unwanted,
                           request->handler->api, request->header.version,
                           request->header.correlation_id, request->response);
    if (peer->channel == NULL)
        wire_output_free(&unwanted);
}

static void send_finished(struct peer *peer)
{
    for (struct request *request;
         (request = LIST_ITEM(peer->requests.first, struct request, link)) &&
         request->state == REQUEST_DONE;) {
        bool fatal = request->fatal;
        if (!request->silent)
            send_response(peer, request);
        if (peer->broker->options.times_requests)
            meters_time_request(&peer->broker->meters, request->handler->api,
                                clock_steady_us() - request->arrived_us);
        free_request(request);
        if (fatal)
            close_channel(peer);
    }
}

static bool is_on_short_rations(const struct peer *peer)
{
    return peer->principal.kind == PRINCIPAL_STRANGER || quota_is_tight(peer->broker);
}

static bool is_backed_up(const struct peer *peer)
{
    return peer->channel &&
           channel_backlog_bytes(peer->channel) >
               (size_t)(is_on_short_rations(peer) ? RATION_BYTES : BACKLOG_MAX_BYTES);
}

/* Until it has joined, a broker knows only the rules that it remembers, and a client takes a
 * denial for final. */
static void prepare(struct request *request)
{
    struct peer *peer = request->peer;
    if (peer->broker->stage == STAGE_JOINING && peer->channel)
        return;
    request->state = REQUEST_PREPARING;
    if (request->handler->prepare)
        request->handler->prepare(request);
    else
        request_prepared(request);
}

static bool start_next(struct peer *peer)
{
    struct request *request = peer->next;
    if (request && request->state == REQUEST_ARRIVED)
        prepare(request);
    if (request == NULL || request->state != REQUEST_READY)
        return false;
    if (peer->turn) {
        if (peer->turn->yields_to_others &&
            (peer->turn->handler != request->handler || peer->turn->yields_to_its_like))
            hurry(peer->turn);
        return peer->turn == NULL;
    }
    /* Only its like may follow one that has stepped aside. Another must see what that one did,
     * and its response, which can be large, would pile up unsent. The errands of courier.h are all
     * alike, since they share one function. */
    const struct request *before = LIST_ITEM(request->link.previous, struct request, link);
    if (before && before->handler->handle != request->handler->handle)
        return false;
    enum broker_stage stage = peer->broker->stage;
    if (is_backed_up(peer))
        return false;
    peer->next = LIST_ITEM(request->link.next, struct request, link);
    peer->turn = request;
    request->state = REQUEST_RUNNING;
    if (stage == STAGE_JOINING || stage >= STAGE_CLOSING || peer->evicted)
        request_drop(request, false);
    else if (guard_admit(request))
        request->handler->handle(request);
    count_arena(request);
    if (peer->channel == NULL)
        hurry(request);
    return true;
}

static void serve(struct peer *peer)
{
    do
        send_finished(peer);
    while (start_next(peer));
}

/* With one request under way it must still be heard, to hurry that or to see it leave. */
static bool holds_enough(const struct peer *peer)
{
    if (peer->requests.count <= 1)
        return peer->held_bytes > HELD_MAX_BYTES;
    return peer->requests.count >= REQUESTS_MAX ||
           peer->held_bytes + peer->arena_bytes >
               (size_t)(is_on_short_rations(peer) ? RATION_BYTES : HELD_MAX_BYTES);
}

/* Only ever a task of its own, since it may free the peer. */
static void pump(void *owner)
{
    struct peer *peer = owner;
    peer->heard_us = 0;
    if (peer->share.turns_to_yield > 0) {
        peer->share.turns_to_yield--;
        peer_pump_soon(peer);
        return;
    }
    if (peer->share.stranger_link.list && peer->principal.kind > PRINCIPAL_STRANGER &&
        !quota_welcome(peer))
        peer_evict(peer, "the last connections are kept for the cluster's daemons");
    serve(peer);
    task_cancel(&peer->pump);
    bool ended = peer->channel == NULL && peer->requests.count == 0;
    if (ended) {
        fetch_session_free(peer->fetch_session);
        peer->fetch_session = NULL;
    }
    quota_count(peer); /* if this closes it, another task ends it */

    if (peer->channel) {
        peer->held_back = holds_enough(peer) || is_backed_up(peer) || peer->share.waiting_link.list;
        channel_pause(peer->channel, peer->held_back);
    } else if (ended) {
        task_cancel(&peer->pump);
        login_free(peer->login);
        memory_free(peer->principal.name);
        memory_free(peer->account_name);
        ARRAY_FREE(peer->refused_batches);
        list_remove(&peer->link);
        memory_free(peer);
    }
}

void request_prepared(struct request *request)
{
    request->state = REQUEST_READY;
    peer_pump_soon(request->peer);
}

void request_limit_wait(struct request *request, int64_t timeout_ms, request_handler *handler)
{
    request->hurry = handler;
    request->deadline_ms = clock_steady_ms() + timeout_ms;
}

static void end_turn(struct request *request)
{
    if (request->peer->turn == request)
        request->peer->turn = NULL;
    peer_pump_soon(request->peer);
}

void request_step_aside(struct request *request)
{
    if (request->denied) /* it names things by the frame's bytes */
        wire_detach(request->handler->api->response(), request->denied, &request->arena);
    free_frame(request);
    request->state = REQUEST_WAITING;
    end_turn(request);
}

void request_respond(struct request *request)
{
    request->state = REQUEST_DONE;
    request->hurry = NULL;
    end_turn(request);
}

void request_drop(struct request *request, bool close)
{
    request->silent = true;
    request->fatal = close;
    request_respond(request);
}

static void take_bare_token(struct request *request)
{
    struct sasl_authenticate_request *body = WIRE_NEW(&request->arena, sasl_authenticate_request);
    body->auth_bytes = frame_slice(request->frame);
    request->bare = true;
    request->handler = handlers_find(sasl_authenticate_api.key);
    request->body = body;
    request->response = WIRE_NEW(&request->arena, sasl_authenticate_response);
}

static bool decode(struct request *request, struct error *error)
{
    struct peer *peer = request->peer;
    if (peer->principal.kind == PRINCIPAL_UNSEEN && !principal_identify(peer, error)) {
        buffer_append(&channel_output(peer->channel)->bytes, CHANNEL_TLS_REFUSAL);
        return false;
    }
    if (login_expects_bare_token(peer->login)) {
        take_bare_token(request);
        return true;
    }
    struct cursor cursor = cursor_over(frame_slice(request->frame));
    struct request_header *header = &request->header;
    *header = message_read_header(&cursor);
    if (cursor.failed)
        return error_set(error, ERROR_FAILED, "a request is cut short in its header");
    request->handler = handlers_find(header->key);
    if (request->handler == NULL)
        return error_set(error, ERROR_FAILED, "request type %d is not served", header->key);
    const struct wire_api *api = request->handler->api;
    if (peer->principal.kind == PRINCIPAL_STRANGER && !guard_is_public(api))
        return error_set(error, ERROR_FAILED, "it sent a %s request without logging in", api->name);
    request->response = wire_allocate(api->response(), 1, &request->arena);
    if (header->version < api->min_version || header->version > api->max_version)
        return api == &api_versions_api || /* whose handler names the versions that are */
               error_set(error, ERROR_FAILED, "%s version %d is not served, only %d to %d",
                         api->name, header->version, api->min_version, api->max_version);
    request->body = arena_allocate(&request->arena, 1, api->request()->size);
    return message_read_request(&cursor, api, header->version, request->body, &request->arena,
                                error);
}

static void on_frame(void *owner, struct frame *frame)
{
    struct peer *peer = owner;
    struct arena arena = {0};
    struct request *request = ARENA_NEW(&arena, struct request);
    request->arena = arena;
    request->broker = peer->broker;
    request->peer = peer;
    request->frame = frame;
    if (peer->broker->options.times_requests && peer->heard_us == 0)
        peer->heard_us = clock_steady_us();
    request->arrived_us = peer->heard_us;
    peer->held_bytes += frame->size;
    if (frame->size > CHANNEL_SMALL_BYTES)
        peer->share.coming_bytes -= MIN(peer->share.coming_bytes, frame->size);
    peer->used = true;

    struct error error;
    if (!decode(request, &error)) {
        free_request(request);
        complain(peer, error.message);
        serve(peer); /* answers what came before, where that takes no waiting */
        close_channel(peer);
        return;
    }
    peer->broker->was_busy |= request->handler->api != &fetch_api || frame->size > KIB;
    list_append(&peer->requests, &request->link);
    if (peer->next == NULL)
        peer->next = request;
    prepare(request);
    count_arena(request);
    if (request->state != REQUEST_READY)
        peer_pump_soon(peer);
}

static void on_closed(void *owner, const struct error *why)
{
    struct peer *peer = owner;
    if (why->kind != ERROR_RETRY)
        complain(peer, why->message);
    else if (channel_in_frame(peer->channel))
        complain(peer, "the connection ended in the middle of a request");
    close_channel(peer);
}

static void on_drained(void *owner)
{
    struct peer *peer = owner;
    peer->drained = true;
    if (peer->held_back || peer->share.total_bytes > CHANNEL_SMALL_BYTES)
        peer_pump_soon(peer);
}

static size_t raise_limit(void *owner, size_t size)
{
    (void)size;
    struct peer *peer = owner;
    bool known =
        peer->principal.kind != PRINCIPAL_UNSEEN || principal_identify(peer, &(struct error){0});
    return known && peer->principal.kind != PRINCIPAL_STRANGER
               ? (size_t)peer->broker->config.socket_request_max_bytes
               : SECURITY_STRANGER_MAX_BYTES;
}

void peer_start(struct peer *peer)
{
    struct broker *broker = peer->broker;
    size_t small_bytes =
        (size_t)MIN(SECURITY_STRANGER_MAX_BYTES, broker->config.socket_request_max_bytes);
    broker->client_events = (struct channel_events){.frame = on_frame,
                                                    .closed = on_closed,
                                                    .drained = on_drained,
                                                    .frame_max_bytes = small_bytes,
                                                    .raise_limit = raise_limit,
                                                    .has_room = quota_has_room};
    channel_start(peer->channel, &broker->client_events, peer);
}

void peer_accept(void *owner, struct channel *channel)
{
    struct broker *broker = owner;
    struct peer *peer = MEMORY_NEW(struct peer);
    peer->broker = broker;
    peer->channel = channel;
    peer->address = *channel_peer(channel);
    peer->active_ms = clock_steady_ms();
    channel_secure(channel, broker->options.security.server);
    struct channel_proof proof = channel_prove(channel);
    peer->near = proof.trusted && broker->config.local_accounts;
    if (!quota_admit(peer)) {
        channel_close(channel);
        memory_free(peer);
        return;
    }
    list_append(&broker->peers, &peer->link);
    if (proof.has_account && !proof.trusted && broker->config.local_accounts)
        accounts_name(peer);
    else
        peer_start(peer);
}

void peers_tick(struct broker *broker, int64_t now_ms)
{
    bool joining = broker->stage == STAGE_JOINING;
    int64_t idle_max_ms = joining ? JOINING_WAIT_MS : broker->config.connections_max_idle_ms;
    LIST_EACH (peer, &broker->peers, struct peer, link) {
        LIST_EACH (request, &peer->requests, struct request, link)
            if (request->deadline_ms > 0 && now_ms >= request->deadline_ms)
                hurry(request);
        bool stranger = peer->principal.kind <= PRINCIPAL_STRANGER &&
                        (peer->principal.kind == PRINCIPAL_STRANGER || !peer->near);
        /* Answers that it does not take keep memory, so asking is not use. */
        bool behind = peer->channel && channel_backlog_bytes(peer->channel) > 0;
        if (!stranger && (peer->drained || (!behind && (peer->used || peer->turn))))
            peer->active_ms = now_ms;
        peer->used = peer->drained = false;
        if (peer->channel &&
            now_ms - peer->active_ms > (stranger ? MIN(idle_max_ms, LOGIN_MS) : idle_max_ms))
            close_channel(peer);
    }
    quota_tick(broker, now_ms);
}

void peers_review(struct broker *broker)
{
    LIST_EACH (peer, &broker->peers, struct peer, link)
        if (peer->channel && !principal_review(peer))
            close_channel(peer);
}

void peers_resume(struct broker *broker)
{
    LIST_EACH (peer, &broker->peers, struct peer, link)
        peer_pump_soon(peer);
}

void peers_close_all(struct broker *broker)
{
    accounts_close(&broker->accounts);
    LIST_EACH (peer, &broker->peers, struct peer, link) {
        send_finished(peer);
        close_channel(peer);
    }
}
