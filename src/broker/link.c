/* Connecting to the coordinator, registering, heartbeats and calls. */
#include "base/clock.h"
#include "base/notice.h"
#include "broker/link_state.h"
#include "coord/service.h"
#include "wire/message.h"

#define BEAT_MS 250

/* A coordinator answers each beat, so one that is silent for this long is frozen or cut off. */
#define SILENCE_MS 1500

/* A broker that was held up for this long may have been given up for dead. It waits as long again
 * to find out. */
#define HELD_UP_MS SECOND_MS

#define RETRY_MS 50
#define SLOWEST_RETRY_MS 250

/* A restart or a failover of the coordinator is over before this, and is not worth a line. */
#define COMPLAIN_AFTER_MS (2 * SECOND_MS)

static int32_t send_request(struct link *link, const struct wire_api *api, int16_t version,
                            const void *request)
{
    link->last_correlation_id = link->last_correlation_id % INT32_MAX + 1;
    struct request_header header = {api->key, version, link->last_correlation_id, slice_text("mq")};
    message_write_request(channel_output(link->channel), api, header, request);
    return header.correlation_id;
}

static void send_registration(struct link *link)
{
    const struct broker *broker = link->broker;
    const struct cluster *cluster = &broker->cluster;
    int32_t id = broker->identity.broker_id >= 0 ? broker->identity.broker_id : broker->options.id;
    const struct cluster_broker *self = cluster_broker(cluster, id);
    struct arena arena = {0};
    struct register_request request = {
        .broker = {.id = id,
                   .epoch = self ? self->epoch : -1,
                   .directory_id = broker->identity.directory_id,
                   .process_id = broker->process_id,
                   .host = slice_text(broker->address.host),
                   .port = broker->address.port,
                   .rack = slice_text(broker->options.rack)},
        .registered_before = link->registered_before,
        .cluster_id = broker->identity.cluster_id,
        .known_version = cluster->version,
        .known_run = cluster_run_of(cluster, cluster->version),
        .lost_journal = broker->identity.lost_journal,
    };
    link_report_unsound(broker, &request, &arena);
    if (link->wants_state)
        request.state = cluster_snapshot(cluster, &arena);
    link->register_id = send_request(link, &register_api, LINK_VERSION, &request);
    arena_free(&arena);
}

static void on_closed(void *owner, const struct error *why)
{
    link_lost(owner, why);
}

static bool was_held_up(const struct link *link)
{
    return clock_steady_ms() - link->beat_ms >= HELD_UP_MS;
}

static void note_beat(struct link *link)
{
    if (was_held_up(link)) {
        link->doubt_until_ms = clock_steady_ms() + HELD_UP_MS;
        link->doubt_id = link->last_correlation_id % INT32_MAX + 1;
    }
    link->beat_ms = clock_steady_ms();
}

bool link_may_be_behind(const struct link *link)
{
    return link->broker->service == NULL &&
           (was_held_up(link) || clock_steady_ms() < link->doubt_until_ms);
}

/* A large state may need a longer wait for the registration's answer. But while a standby may be
 * taking over from a frozen coordinator, a long wait there would get this broker given up. */
static int64_t patience_ms(const struct link *link)
{
    int tries_each = link->broker->options.coordinators.addresses.count > 1 ? 4 : 1;
    return SILENCE_MS * (link->status == LINK_UP ? 1 : 1 + link->silences / tries_each % 4);
}

static void beat(void *owner)
{
    struct link *link = owner;
    int64_t now_ms = clock_steady_ms();
    /* If this process was held up itself, the answers are waiting to be read. */
    if (now_ms - link->beat_ms > 2 * BEAT_MS)
        link->heard_ms = now_ms;
    note_beat(link);
    if (now_ms - link->heard_ms > patience_ms(link) && link->broker->service == NULL) {
        struct error why;
        error_set(&why, ERROR_RETRY, "it does not answer");
        link->silences++;
        link_lost(link, &why);
        return;
    }
    if (link->admitted)
        send_request(link, &beat_api, LINK_VERSION, &(struct beat_request){link->handing_over});
    timer_start(&link->timer, link->broker->loop, BEAT_MS, beat, link);
}

static struct channel *open_channel(struct link *link)
{
    static const struct channel_events events = {
        .frame = link_receive, .closed = on_closed, .frame_max_bytes = LINK_FRAME_MAX_BYTES};
    struct broker *broker = link->broker;
    if (broker->service == NULL) {
        struct channel *channel = channel_connect(
            broker->loop, &broker->options.coordinators.addresses.items[link->coordinator], &events,
            link);
        channel_secure(channel, broker->options.security.member);
        return channel;
    }
    struct channel *ends[2];
    struct error why;
    if (!channel_pair(broker->loop, ends, &why)) {
        link_lost(link, &why);
        return NULL;
    }
    service_accept(broker->service, ends[0]);
    channel_start(ends[1], &events, link);
    return ends[1];
}

static void try_again(void *owner)
{
    link_connect(owner);
}

void link_connect(struct link *link)
{
    note_beat(link);
    /* What it claims to know must include all that it has been sent. */
    if (link->inbox.count > 0) {
        timer_start(&link->timer, link->broker->loop, 1, try_again, link);
        return;
    }
    if (link->channel == NULL && (link->channel = open_channel(link)) == NULL)
        return;
    link->status = LINK_REGISTERING;
    link->heard_ms = clock_steady_ms();
    send_registration(link);
    timer_start(&link->timer, link->broker->loop, BEAT_MS, beat, link);
}

static void end_calls(struct list *calls)
{
    for (struct link_call *call; (call = LIST_SHIFT(calls, struct link_call, link));)
        call->done(call, false);
}

static void drop_channel(struct link *link)
{
    channel_close(link->channel);
    link->channel = NULL;
    link->status = LINK_DOWN;
    link->admitted = link->wants_state = false;
    timer_stop(&link->timer);
    link_forget_answers(link);
    end_calls(&link->sent);
}

static void complain(struct link *link, const char *why, bool at_once)
{
    const struct broker *broker = link->broker;
    if (link->down_since_ms == 0)
        link->down_since_ms = clock_steady_ms();
    if (at_once ? strcmp(why, link->complaint.message) == 0
                : link->complaint.message[0] ||
                      clock_steady_ms() - link->down_since_ms < COMPLAIN_AFTER_MS)
        return;
    error_set(&link->complaint, ERROR_RETRY, "%s", why);
    const struct address *address = broker->options.coordinators.addresses.items;
    notice("cannot use the coordinator%s%s: %s; %s", address ? " at " : "",
           address ? address_format(&address[link->coordinator]).text : "", why,
           broker->stage == STAGE_JOINING ? "waiting for it. Start it, or check --coord"
                                          : "leaders go on serving meanwhile, but nothing fails "
                                            "over until a coordinator is back");
}

void link_lost(struct link *link, const struct error *why)
{
    bool was_up = link->status == LINK_UP;
    drop_channel(link);
    complain(link, why->message, false);
    int32_t count = MAX(link->broker->options.coordinators.addresses.count, 1);
    link->coordinator = (link->coordinator + 1) % count;
    link->failures = was_up ? 0 : link->failures + 1;
    int64_t delay_ms = link->failures < count ? 0 : MIN(link->failures * 10, SLOWEST_RETRY_MS);
    timer_start(&link->timer, link->broker->loop, delay_ms / count, try_again, link);
}

/* Whether waiting cannot help. A broker that serves goes on, since the fault may be the
 * coordinator's. */
static bool is_final(struct link *link, int16_t code)
{
    const struct broker *broker = link->broker;
    if (code != KAFKA_DUPLICATE_BROKER_REGISTRATION) {
        link->refused_since_ms = 0;
        return broker->stage == STAGE_JOINING &&
               (code != KAFKA_STALE_BROKER_EPOCH || broker->service != NULL);
    }
    /* The other may be dead, and not yet known to be. */
    if (link->refused_since_ms == 0)
        link->refused_since_ms = clock_steady_ms();
    return clock_steady_ms() - link->refused_since_ms >
           broker->cluster.config.broker_session_timeout_ms + SECOND_MS;
}

void link_refused(struct link *link, const struct register_response *response)
{
    struct error why;
    error_set(&why, ERROR_FAILED, "%.*s", SLICE_PRINT(response->error_message));
    if (response->error_code == KAFKA_COORDINATOR_LOAD_IN_PROGRESS) {
        complain(link, why.message, false);
        link->wants_state = response->wants_state;
        timer_start(&link->timer, link->broker->loop, RETRY_MS, try_again, link);
    } else if (response->error_code == KAFKA_NOT_CONTROLLER) {
        link_lost(link, &why);
    } else if (is_final(link, response->error_code)) {
        drop_channel(link);
        error_wrap(&why, "cannot join the cluster");
        broker_fail(link->broker, &why);
    } else {
        complain(link, why.message, true);
        link_lost(link, &why);
    }
}

static void send_call(struct link *link, struct link_call *call)
{
    call->correlation_id = send_request(link, call->api, call->version, call->request);
    list_append(&link->sent, &call->link);
}

void link_came_up(struct link *link)
{
    link->status = LINK_UP;
    link->refused_since_ms = link->down_since_ms = link->doubt_until_ms = 0;
    link->silences = 0;
    if (link->complaint.message[0])
        notice("the coordinator is there now");
    link->complaint.message[0] = '\0';
    for (struct link_call *call; (call = LIST_SHIFT(&link->unsent, struct link_call, link));)
        send_call(link, call);
    link_resend_updates(link);
}

bool link_is_up(const struct link *link)
{
    return link->status == LINK_UP;
}

void link_call(struct link *link, struct link_call *call)
{
    if (link_is_up(link))
        send_call(link, call);
    else
        list_append(&link->unsent, &call->link);
}

void link_cancel(struct link_call *call)
{
    list_remove(&call->link);
}

bool link_hand_over(struct link *link)
{
    link->handing_over = true;
    if (link_is_up(link))
        beat(link);
    return link_is_up(link);
}

void link_disconnect(struct link *link)
{
    link->closed = true;
    drop_channel(link);
    end_calls(&link->unsent);
    task_cancel(&link->send_updates);
}
