#include "broker/copier.h"

#include "base/clock.h"
#include "base/notice.h"
#include "broker/copy.h"
#include "net/channel.h"
#include "wire/message.h"

#define FETCH_VERSION 17
#define WAIT_MS 500
#define PARTITION_MAX_BYTES (4 * MIB)
#define RESPONSE_MAX_BYTES (8 * MIB)
#define FRAME_MAX_BYTES (BATCH_MAX_BYTES + 64 * MIB)

/* After a smaller answer the next request waits for the flush, so that one round trip
 * reports it. After a larger one, more is likely waiting, and is copied meanwhile. */
#define OVERLAP_BYTES (256 * KIB)

#define ANSWER_MS (5 * SECOND_MS)

/* By then the coordinator would have replaced a leader that is gone. */
#define COMPLAIN_AFTER_MS (5 * SECOND_MS)

#define SHORTEST_REST_MS 2
#define LONGEST_REST_MS 250

struct copier {
    struct list_link link;
    struct broker *broker;
    int32_t leader;
    struct address address;
    struct channel *channel;
    struct list members;
    struct list changed; /* have something to tell the leader */
    struct list resting;
    ARRAY(struct log_id) forgotten;

    int32_t session_id;
    int32_t session_epoch;
    int32_t correlation_id; /* of the fetch under way */
    bool fetching;
    bool nudged;
    bool syncing; /* the next fetch waits for the store */
    struct task send;
    struct timer timer; /* for the answer, or for the next try to connect */
    struct timer rest;
    int64_t rest_ms;
    int64_t failing_since_ms; /* 0 while the leader answers */
    bool complained;
};

static void send_fetch(void *owner);

static void send_soon(struct copier *copier)
{
    task_defer(&copier->send, copier->broker->loop, send_fetch, copier);
}

static void queue_change(struct partition *partition)
{
    struct following *following = &partition->following;
    if (following->queue_link.list == NULL)
        list_append(&following->copier->changed, &following->queue_link);
    send_soon(following->copier);
}

static void leave_session(struct partition *partition)
{
    struct following *following = &partition->following;
    if (following->in_session)
        *ARRAY_PUSH(following->copier->forgotten) = partition->log->id;
    following->in_session = false;
    list_remove(&following->queue_link);
}

static int64_t next_rest_ms(struct copier *copier)
{
    copier->rest_ms = MIN(MAX(copier->rest_ms * 2, SHORTEST_REST_MS), LONGEST_REST_MS);
    return copier->rest_ms;
}

static void disconnect(struct copier *copier)
{
    channel_close(copier->channel);
    copier->channel = NULL;
    copier->fetching = false;
    copier->session_id = copier->session_epoch = copier->forgotten.count = 0;
    timer_stop(&copier->timer);
    LIST_EACH (partition, &copier->members, struct partition, following.member_link) {
        partition->following.in_session = false;
        queue_change(partition);
    }
}

static void complain(struct copier *copier, const char *why)
{
    if (copier->failing_since_ms == 0)
        copier->failing_since_ms = clock_steady_ms();
    if (copier->complained || clock_steady_ms() - copier->failing_since_ms < COMPLAIN_AFTER_MS)
        return;
    copier->complained = true;
    notice("cannot copy from broker %d at %s: %s; check that it runs, and that this machine can "
           "reach the address that it has as --advertise",
           copier->leader, address_format(&copier->address).text, why);
}

static void reconnect_later(struct copier *copier, const char *why)
{
    complain(copier, why);
    disconnect(copier);
    timer_start(&copier->timer, copier->broker->loop, next_rest_ms(copier), send_fetch, copier);
}

static void on_closed(void *owner, const struct error *why)
{
    reconnect_later(owner, why->message);
}

static void on_silence(void *owner)
{
    reconnect_later(owner, "it does not answer");
}

static void end_rest(void *owner)
{
    struct copier *copier = owner;
    for (struct partition *partition;
         (partition = LIST_SHIFT(&copier->resting, struct partition, following.queue_link));)
        queue_change(partition);
}

static void take_answer(struct copier *copier, struct partition *partition,
                        const struct fetch_response_partition *answer)
{
    struct following *following = &partition->following;
    if (following->copier != copier || !following->in_session)
        return;
    assert(!partition->log->busy && following->told_offset == partition->log->end_offset);
    if (!copy_take_answer(partition, answer)) {
        leave_session(partition);
        list_append(&copier->resting, &following->queue_link);
        if (!timer_running(&copier->rest))
            timer_start(&copier->rest, copier->broker->loop, next_rest_ms(copier), end_rest,
                        copier);
    } else if (partition->log->busy) {
        leave_session(partition);
        partition->was_busy = true;
    } else if (following->distrust) {
        queue_change(partition);
    } else {
        copier_log_changed(partition);
    }
}

static void on_synced(void *owner)
{
    struct copier *copier = owner;
    copier->syncing = false;
    send_soon(copier);
}

static void take_response(struct copier *copier, const struct fetch_response *response, size_t size)
{
    bool unflushed = false;
    bool trimmed = false;
    if (copier->complained)
        notice("copying from broker %d again", copier->leader);
    copier->complained = false;
    copier->failing_since_ms = 0;
    ARRAY_EACH (answers, response->topics) {
        const struct cluster_topic *topic =
            cluster_topic_by_id(&copier->broker->cluster, answers->topic_id);
        ARRAY_EACH (answer, answers->partitions) {
            const struct cluster_partition *state = cluster_partition(topic, answer->index);
            struct partition *partition = state ? state->local : NULL;
            if (answer->throttled)
                throttle_spend(copier->broker, THROTTLE_FOLLOWER,
                               (int64_t)answer->records.bytes.size);
            if (partition == NULL)
                continue;
            int64_t start_offset = partition->log->start_offset;
            take_answer(copier, partition, answer);
            unflushed |= log_safe_offset(partition->log) < partition->log->end_offset;
            trimmed |= partition->log->start_offset != start_offset;
        }
    }
    if (copier->resting.count == 0)
        copier->rest_ms /= 2;
    /* Deleted records must not come back, so a new start is reported only once it lasts. */
    copier->syncing = trimmed || (unflushed && size < OVERLAP_BYTES);
    if (copier->syncing)
        store_sync(copier->broker->store, on_synced, copier);
    send_soon(copier);
}

static void on_frame(void *owner, struct frame *frame)
{
    struct copier *copier = owner;
    struct cursor cursor = cursor_over(frame_slice(frame));
    if (!copier->fetching || cursor_int32(&cursor) != copier->correlation_id) {
        memory_free(frame); /* the answer to a nudge */
        return;
    }
    struct arena arena = {0};
    struct fetch_response response;
    struct error error;
    copier->fetching = false;
    copier->broker->was_busy |= frame->size > KIB;
    bool genuine = copier->session_id != 0 ||
                   security_admits_daemon(&copier->broker->options.security, copier->channel);
    if (genuine &&
        message_read_response(frame_slice(frame), &fetch_api, FETCH_VERSION, copier->correlation_id,
                              &response, &arena, &error) &&
        response.error_code == KAFKA_NONE && response.session_id != 0) {
        copier->session_id = response.session_id;
        copier->session_epoch = copier->session_epoch % INT32_MAX + 1;
        take_response(copier, &response, frame->size);
    } else {
        reconnect_later(copier, genuine ? "it refuses the request" : SECURITY_NO_DAEMON);
    }
    arena_free(&arena);
    memory_free(frame);
}

static void add_partition(struct fetch_request *request, struct partition *partition,
                          struct arena *arena)
{
    const struct log *log = partition->log;
    struct following *following = &partition->following;
    if (request->topics.count == 0 ||
        !uuid_equal(ARRAY_LAST(request->topics).topic_id, log->id.topic_id))
        WIRE_PUSH(arena, fetch_request_topic, request->topics)->topic_id = log->id.topic_id;
    following->in_session = true;
    *WIRE_PUSH(arena, fetch_request_partition, ARRAY_LAST(request->topics).partitions) =
        (struct fetch_request_partition){
            .partition = partition->index,
            .current_leader_epoch = partition->leader_epoch,
            .fetch_offset = following->told_offset = log->end_offset,
            .last_fetched_epoch = log_last_epoch(log),
            .log_start_offset = following->told_start_offset = log->start_offset,
            .partition_max_bytes = PARTITION_MAX_BYTES,
            .safe_offset = following->told_safe_offset = log_safe_offset(log),
            .distrust = following->distrust,
        };
}

static void write_fetch(struct copier *copier)
{
    struct broker *broker = copier->broker;
    struct arena arena = {0};
    struct fetch_request *request = WIRE_NEW(&arena, fetch_request);
    request->replica_state =
        (struct fetch_request_replica_state){broker->identity.broker_id, broker->epoch};
    request->allowance_bytes = throttle_allowance(broker, THROTTLE_FOLLOWER);
    request->max_wait_ms = request->allowance_bytes > 0
                               ? WAIT_MS
                               : (int32_t)throttle_wait_ms(broker, THROTTLE_FOLLOWER, WAIT_MS);
    request->min_bytes = 1;
    request->max_bytes = RESPONSE_MAX_BYTES;
    request->session_id = copier->session_id;
    request->session_epoch = copier->session_epoch;
    ARRAY_EACH (id, copier->forgotten) {
        struct fetch_request_forgotten_topic *topic =
            WIRE_PUSH(&arena, fetch_request_forgotten_topic, request->forgotten_topics);
        topic->topic_id = id->topic_id;
        WIRE_PUSH_VALUE(&arena, topic->partitions, id->partition);
    }
    copier->forgotten.count = 0;
    for (struct partition *partition;
         (partition = LIST_SHIFT(&copier->changed, struct partition, following.queue_link));)
        if (!partition->log->busy)
            add_partition(request, partition, &arena);

    copier->correlation_id = copier->correlation_id % INT32_MAX + 1;
    struct request_header header = {0, FETCH_VERSION, copier->correlation_id,
                                    slice_text("mq-follower")};
    message_write_request(channel_output(copier->channel), &fetch_api, header, request);
    arena_free(&arena);
    copier->fetching = true;
    copier->nudged = false;
    timer_start(&copier->timer, broker->loop, WAIT_MS + ANSWER_MS, on_silence, copier);
}

static void free_copier(struct copier *copier)
{
    disconnect(copier);
    timer_stop(&copier->rest);
    task_cancel(&copier->send);
    list_remove(&copier->link);
    ARRAY_FREE(copier->forgotten);
    memory_free(copier);
}

static void send_fetch(void *owner)
{
    static const struct channel_events events = {
        .frame = on_frame, .closed = on_closed, .frame_max_bytes = FRAME_MAX_BYTES};
    struct copier *copier = owner;
    const struct cluster_broker *leader = cluster_broker(&copier->broker->cluster, copier->leader);
    if (copier->syncing)
        return;
    if (copier->members.count == 0) {
        free_copier(copier);
        return;
    }
    if (copier->channel == NULL) {
        if (timer_running(&copier->timer) || leader == NULL)
            return;
        copier->address = leader->address;
        copier->channel = channel_connect(copier->broker->loop, &copier->address, &events, copier);
        channel_secure(copier->channel, copier->broker->options.security.member);
    }
    if (!copier->fetching) {
        write_fetch(copier);
    } else if (copier->changed.count > 0 && !copier->nudged) {
        /* A fetch that waits at the leader is answered as soon as another request stands behind it.
         */
        message_write_request(channel_output(copier->channel), &api_versions_api,
                              (struct request_header){0}, &(struct api_versions_request){0});
        copier->nudged = true;
    }
}

static struct copier *copier_for(struct broker *broker, int32_t leader)
{
    LIST_EACH (copier, &broker->copiers, struct copier, link)
        if (copier->leader == leader)
            return copier;
    struct copier *copier = MEMORY_NEW(struct copier);
    copier->broker = broker;
    copier->leader = leader;
    list_append(&broker->copiers, &copier->link);
    return copier;
}

void copier_follow(struct partition *partition, int32_t leader)
{
    struct following *following = &partition->following;
    if (following->copier)
        return;
    *following = (struct following){.copier = copier_for(partition->broker, leader)};
    list_append(&following->copier->members, &following->member_link);
    following->copier->rest_ms = 0;
    queue_change(partition);
}

void copier_leave(struct partition *partition)
{
    struct following *following = &partition->following;
    if (following->copier == NULL)
        return;
    leave_session(partition);
    list_remove(&following->member_link);
    send_soon(following->copier);
    following->copier = NULL;
}

void copier_log_changed(struct partition *partition)
{
    const struct following *following = &partition->following;
    const struct log *log = partition->log;
    if (following->copier && !log->busy &&
        (!following->in_session || following->told_offset != log->end_offset ||
         following->told_safe_offset != log_safe_offset(log) ||
         following->told_start_offset != log->start_offset))
        queue_change(partition);
}

void copiers_restart(struct broker *broker)
{
    LIST_EACH (copier, &broker->copiers, struct copier, link)
        disconnect(copier);
}

void copiers_check_addresses(struct broker *broker)
{
    LIST_EACH (copier, &broker->copiers, struct copier, link) {
        const struct cluster_broker *leader = cluster_broker(&broker->cluster, copier->leader);
        if (leader &&
            (copier->channel == NULL || !address_equal(&leader->address, &copier->address)))
            disconnect(copier);
    }
}

void copiers_free(struct broker *broker)
{
    LIST_EACH (copier, &broker->copiers, struct copier, link)
        free_copier(copier);
}
