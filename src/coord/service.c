#include "coord/service.h"

#include "base/clock.h"
#include "base/hush.h"
#include "base/notice.h"
#include "cluster/keeper.h"
#include "coord/coord.h"
#include "wire/message.h"

/* How often the lease is renewed, or tried for. */
#define HOLD_MS 400

/* A connection has this long to register. */
#define STRANGER_MS (30 * SECOND_MS)

/* Of those that have not. The oldest makes way for a new one, so a crowd keeps no broker out. */
#define STRANGERS_MAX 256

struct session {
    struct list_link link;
    struct list_link stranger_link; /* until it has shown that it is a daemon */
    struct service *service;
    struct channel *channel;
    int32_t broker; /* NO_BROKER until it has registered */
    int64_t heard_ms;
    struct list held; /* what must wait until a change is stored */
};

struct held_frame {
    struct list_link link;
    int64_t change_number;
    struct buffer bytes;
};

struct service {
    struct loop *loop;
    struct service_options options;
    struct list sessions;
    struct list strangers;
    struct timer tick;

    bool active; /* else `coord` is empty, or a job is loading it */
    struct coord coord;
    struct keeper keeper;
    int64_t changes_made;
    int64_t changes_stored;
    struct elections elections;
    struct histogram request_times;
    struct hush refusals;

    struct hold {
        bool running;
        bool loads;
        bool succeeded;
        int64_t began_ms;
        int64_t lease_ms;
        struct error error;
    } hold;
    int64_t lease_until_ms;
    bool complained;

    loop_callback *stopped; /* set while stopping */
    void *stopped_owner;
    bool failed;
};

static void close_session(struct session *session)
{
    for (struct held_frame *held; (held = LIST_SHIFT(&session->held, struct held_frame, link));) {
        buffer_free(&held->bytes);
        memory_free(held);
    }
    list_remove(&session->link);
    list_remove(&session->stranger_link);
    channel_close(session->channel);
    memory_free(session);
}

static void release_held(struct session *session)
{
    LIST_EACH (held, &session->held, struct held_frame, link) {
        if (held->change_number > session->service->changes_stored)
            return;
        buffer_append(&channel_output(session->channel)->bytes, buffer_slice(&held->bytes));
        list_remove(&held->link);
        buffer_free(&held->bytes);
        memory_free(held);
    }
}

static void send_when_stored(struct session *session, const struct wire_output *frame)
{
    struct held_frame *held = MEMORY_NEW(struct held_frame);
    held->change_number = session->service->changes_made;
    buffer_append(&held->bytes, buffer_slice(&frame->bytes));
    list_append(&session->held, &held->link);
    release_held(session);
}

/* Stores and pushes what the last event changed. `sender` is left open for its answer. */
static void publish(struct service *service, const struct session *sender)
{
    struct coord *coord = &service->coord;
    for (size_t at = 0; at < coord->news.size; at += strlen((char *)coord->news.data + at) + 1)
        notice("%s", (char *)coord->news.data + at);
    coord->news.size = 0;
    service->elections.all += coord->elections.all;
    service->elections.unclean += coord->elections.unclean;
    coord->elections = (struct elections){0};

    const struct cluster_change *change = coord_take_change(coord);
    struct wire_output push = {0};
    if (change) {
        service->changes_made++;
        keeper_write(&service->keeper, change);
        message_write_response(&push, &push_api, LINK_VERSION, LINK_PUSH_ID,
                               &(struct push_response){*change});
    }
    LIST_EACH (session, &service->sessions, struct session, link) {
        if (session->broker == NO_BROKER)
            continue;
        /* A broker that was given up for dead must register again. */
        if (session != sender &&
            (coord->mode != COORD_ACTIVE ||
             cluster_broker_state(&coord->cluster, session->broker) == BROKER_DEAD))
            close_session(session);
        else if (change)
            send_when_stored(session, &push);
    }
    wire_output_free(&push);
}

static void register_session(struct session *session, const struct register_request *request,
                             struct register_response *response, struct arena *arena)
{
    struct service *service = session->service;
    if (!service->active) {
        response->error_code = KAFKA_NOT_CONTROLLER;
        response->error_message = slice_text("the coordinator is standing by");
        return;
    }
    coord_advance(&service->coord, clock_steady_ms());
    coord_register(&service->coord, request, response, arena);
    bool admitted = response->error_code == KAFKA_NONE;

    /* Whatever is still on its way over the broker's old connection must not count. */
    LIST_EACH (other, &service->sessions, struct session, link)
        if (admitted && other->broker == response->broker_id)
            close_session(other);
    publish(service, session);
    if (admitted) {
        service->options.recover = false;
        session->broker = response->broker_id;
        response->state = cluster_snapshot(&service->coord.cluster, arena);
    }
}

static bool handle(struct session *session, struct slice frame, struct arena *arena,
                   struct error *error)
{
    struct service *service = session->service;
    struct cursor cursor = cursor_over(frame);
    struct request_header header = message_read_header(&cursor);
    if (session->broker == NO_BROKER &&
        !security_admits_daemon(&service->options.security, session->channel))
        return error_set(error, ERROR_FAILED, SECURITY_NO_DAEMON);
    list_remove(&session->stranger_link);
    const struct coord_route *route = session->broker == NO_BROKER ? NULL : coord_route(header.key);
    const struct wire_api *api = session->broker == NO_BROKER ? &register_api
                                 : route                      ? route->api
                                                              : NULL;
    if (api == NULL || header.key != api->key || header.version < api->min_version ||
        header.version > api->max_version)
        return error_set(error, ERROR_FAILED,
                         "request %d, version %d, is not a broker's; clients connect to brokers",
                         header.key, header.version);
    void *request = wire_allocate(api->request(), 1, arena);
    void *response = wire_allocate(api->response(), 1, arena);
    if (!message_read_request(&cursor, api, header.version, request, arena, error))
        return false;

    int64_t changes_before = service->changes_made;
    if (route) {
        coord_advance(&service->coord, clock_steady_ms());
        route->handle(&service->coord, &(struct coord_call){session->broker, header.version,
                                                            request, response, arena});
        publish(service, session);
    } else {
        register_session(session, request, response, arena);
    }
    /* A slow store must not make the brokers think that the coordinator is gone. */
    if (api == &beat_api && service->changes_made == changes_before) {
        message_write_response(channel_output(session->channel), api, header.version,
                               header.correlation_id, response);
        return true;
    }
    struct wire_output answer = {0};
    message_write_response(&answer, api, header.version, header.correlation_id, response);
    send_when_stored(session, &answer);
    wire_output_free(&answer);
    return true;
}

static void on_closed(void *owner, const struct error *why)
{
    struct session *session = owner;
    struct service *service = session->service;
    if (why->kind != ERROR_RETRY)
        hush_notice_many(&service->refusals, "closed the connection from %s: %s",
                         address_format(channel_peer(session->channel)).text, why->message);
    if (session->broker != NO_BROKER) {
        coord_advance(&service->coord, clock_steady_ms());
        coord_disconnected(&service->coord, session->broker);
    }
    close_session(session);
}

static void on_frame(void *owner, struct frame *frame)
{
    struct session *session = owner;
    struct arena arena = {0};
    struct error error;
    struct service *service = session->service;
    int64_t began_us = clock_steady_us();
    session->heard_ms = clock_steady_ms();
    if (!handle(session, frame_slice(frame), &arena, &error))
        on_closed(session, &error);
    histogram_add(&service->request_times, clock_steady_us() - began_us);
    arena_free(&arena);
    memory_free(frame);
}

static size_t raise_limit(void *owner, size_t size)
{
    (void)size;
    const struct session *session = owner;
    return security_admits_daemon(&session->service->options.security, session->channel)
               ? LINK_FRAME_MAX_BYTES
               : SECURITY_STRANGER_MAX_BYTES;
}

void service_accept(void *owner, struct channel *channel)
{
    static const struct channel_events events = {.frame = on_frame,
                                                 .closed = on_closed,
                                                 .frame_max_bytes = SECURITY_STRANGER_MAX_BYTES,
                                                 .raise_limit = raise_limit};
    struct service *service = owner;
    if (service->strangers.count >= STRANGERS_MAX)
        close_session(LIST_ITEM(service->strangers.first, struct session, stranger_link));
    struct session *session = MEMORY_NEW(struct session);
    *session = (struct session){
        .service = service, .channel = channel, .broker = NO_BROKER, .heard_ms = clock_steady_ms()};
    list_append(&service->sessions, &session->link);
    list_append(&service->strangers, &session->stranger_link);
    channel_secure(channel, service->options.security.server);
    channel_prove(channel);
    channel_start(channel, &events, session);
}

static void finish_stopping(struct service *service)
{
    if (!service->stopped || service->hold.running || !keeper_idle(&service->keeper))
        return;
    coord_free(&service->coord);
    service->options.store->close(service->options.store);
    service->stopped(service->stopped_owner);
    memory_free(service);
}

/* What is in memory may never have been stored, so it is read anew before it is used again. */
static void stand_by(struct service *service)
{
    service->active = false;
    LIST_EACH (session, &service->sessions, struct session, link)
        close_session(session);
}

static void store_failed(struct service *service, const struct error *error)
{
    if (error->kind != ERROR_RETRY && !error_is_disk_full(error)) {
        stand_by(service);
        if (!service->failed && !service->stopped)
            service->options.failed(service->options.owner, error);
        service->failed = true;
    } else if (!service->complained) {
        notice("%s; the cluster cannot change until its store is back", error->message);
        service->complained = true;
    }
}

static void on_written(void *owner, int count, const struct error *failure)
{
    struct service *service = owner;
    service->changes_stored += count;
    if (failure) {
        stand_by(service);
        store_failed(service, failure);
    } else if (service->complained) {
        notice("the store takes changes again");
        service->complained = false;
    }
    LIST_EACH (session, &service->sessions, struct session, link)
        release_held(session);
    finish_stopping(service);
}

/* The time is taken here, since the job may have waited behind a long write. */
static bool renew(struct state_store *store, struct hold *hold)
{
    hold->began_ms = clock_steady_ms();
    hold->lease_ms = INT32_MAX;
    return store->hold == NULL || store->hold(store, &hold->lease_ms, &hold->error);
}

static void hold_store(void *owner)
{
    struct service *service = owner;
    struct hold *hold = &service->hold;
    struct state_store *store = service->options.store;
    hold->succeeded = renew(store, hold);
    if (!hold->succeeded || hold->lease_ms == 0 || !hold->loads)
        return;
    hold->succeeded =
        keeper_load(store, &service->coord.cluster, &service->keeper.piled_bytes, &hold->error) &&
        renew(store, hold);
    if (!hold->succeeded && hold->error.kind == ERROR_DATA) {
        struct error damage = hold->error;
        error_format(&hold->error, ERROR_DATA,
                     "%s; %s, and start with --recover to rebuild it from the brokers",
                     damage.message, store->hold ? "choose a new --etcd-prefix" : "move it away");
    }
}

static void after_hold(void *owner)
{
    struct service *service = owner;
    struct hold *hold = &service->hold;
    hold->running = false;
    if (!hold->succeeded)
        store_failed(service, &hold->error);
    else
        service->lease_until_ms = hold->began_ms + hold->lease_ms;
    if (hold->succeeded && hold->lease_ms > 0 && hold->loads && !service->stopped) {
        service->active = true;
        coord_start(&service->coord, clock_steady_ms());
        if (service->options.store->hold) {
            notice("this coordinator is the active one now");
            service->complained = false;
        }
    }
    finish_stopping(service);
}

static void prepare_hold(struct service *service)
{
    service->hold =
        (struct hold){.running = true, .loads = !service->active, .began_ms = clock_steady_ms()};
    if (!service->hold.loads)
        return;
    coord_free(&service->coord);
    coord_init(&service->coord, service->options.settings, service->options.recover);
}

static void tick(void *owner)
{
    struct service *service = owner;
    int64_t now_ms = clock_steady_ms();
    bool shared = service->options.store->hold != NULL;
    timer_start(&service->tick, service->loop, COORD_TICK_MS, tick, service);
    /* A store that is busy keeps the lease up by itself, and fails if it cannot. */
    if (service->active && shared && !service->hold.running && now_ms >= service->lease_until_ms) {
        notice("lost the lease; standing by. If no other coordinator takes over, check etcd");
        stand_by(service);
    }
    if (service->active) {
        coord_advance(&service->coord, now_ms);
        coord_tick(&service->coord);
        publish(service, NULL);
    }
    LIST_EACH (session, &service->sessions, struct session, link)
        if (session->broker == NO_BROKER && now_ms - session->heard_ms > STRANGER_MS)
            close_session(session);

    bool needs_hold = service->active ? shared : keeper_idle(&service->keeper) && !service->failed;
    if (needs_hold && !service->hold.running && now_ms - service->hold.began_ms >= HOLD_MS) {
        prepare_hold(service);
        job_submit(service->loop, LANE_METADATA, hold_store, after_hold, service);
    }
}

struct service *service_start(struct loop *loop, const struct service_options *options,
                              struct error *error)
{
    struct service *service = MEMORY_NEW(struct service);
    service->loop = loop;
    service->options = *options;
    service->hold.began_ms = clock_steady_ms() - HOLD_MS;
    service->keeper = (struct keeper){.loop = loop,
                                      .store = options->store,
                                      .cluster = &service->coord.cluster,
                                      .written = on_written,
                                      .owner = service};
    if (options->store->hold == NULL) {
        prepare_hold(service);
        hold_store(service);
        if (!service->hold.succeeded) {
            *error = service->hold.error;
            coord_free(&service->coord);
            options->store->close(options->store);
            memory_free(service);
            return NULL;
        }
        after_hold(service);
    }
    tick(service);
    return service;
}

const struct cluster *service_cluster(const struct service *service)
{
    return service->active && service->coord.mode == COORD_ACTIVE ? &service->coord.cluster : NULL;
}

void service_report(const struct service *service, struct metrics *page)
{
    metrics_gauge(page, "mq_coordinator_active", "Whether this coordinator makes the decisions.",
                  service_cluster(service) != NULL);
    metrics_counter(page, "mq_elections_total", "Times that a partition got another leader.",
                    service->elections.all);
    metrics_counter(page, "mq_unclean_elections_total", "Those that may have lost records.",
                    service->elections.unclean);
    metrics_counter(page, "mq_coordinator_changes_total", "Changes made to the cluster's state.",
                    service->changes_made);
    metrics_family(page, METRICS_HISTOGRAM, "mq_coordinator_request_duration_seconds",
                   "How long it took to decide on a broker's request.");
    metrics_histogram(page, &service->request_times);
    metrics_family(page, METRICS_HISTOGRAM, "mq_coordinator_flush_duration_seconds",
                   "How long its file or etcd took over each write.");
    metrics_histogram(page, &service->keeper.write_times);
}

void service_stop(struct service *service, loop_callback *done, void *owner)
{
    service->stopped = done;
    service->stopped_owner = owner;
    timer_stop(&service->tick);
    stand_by(service);
    finish_stopping(service);
}
