#include "client/member.h"

#include "base/clock.h"

/* A member hears of a rebalance only in answer to a heartbeat, and the others wait for it. */
#define PULSE_MS 100

/* Room for what happens between a look at the lease and acting on it. */
#define LEASE_MS (MEMBER_SESSION_MS - SECOND_MS)

/* New partitions are noticed within this. */
#define CATALOG_AGE_MS (5 * SECOND_MS)

bool member_open(struct member *member, struct client *client, const char *group,
                 struct error *error)
{
    member->coordinator = member->aside =
        (struct coordinator){.client = client, .kind = COORDINATOR_GROUP, .key = group};
    member->generation = -1;
    member->sweep.own = &member->seat;
    return seat_take(&member->seat, client, group, error);
}

void member_close(struct member *member)
{
    member_end_session(member);
    if (member->joined)
        groups_remove(&member->coordinator, slice_text(member->seat.instance_id));
    coordinator_free(&member->coordinator);
    coordinator_free(&member->aside);
    seat_leave(&member->seat);
    memory_free(member->id);
}

static void take_heartbeat(struct member *member)
{
    struct call *call = member->heartbeat;
    if (call == NULL || !call->finished)
        return;
    const struct heartbeat_response *response = call->response;
    struct error why = call->error;
    int code = call->failed ? KAFKA_NETWORK_EXCEPTION : response->error_code;
    if (code == KAFKA_NONE || code == KAFKA_REBALANCE_IN_PROGRESS)
        member->lease_end_ms = member->heartbeat_sent_ms + LEASE_MS;
    else if (call->failed || (!call_check_code(code, SLICE_NULL, &why) && why.kind == ERROR_RETRY))
        coordinator_forget(&member->coordinator, &why);
    else
        member->state = MEMBER_OUT;
    if (code == KAFKA_REBALANCE_IN_PROGRESS)
        member_recall(member);
    call_free(call);
    member->heartbeat = NULL;
}

static void on_pulse(void *owner)
{
    struct member *member = owner;
    struct coordinator *coordinator = &member->coordinator;
    take_heartbeat(member);
    if (member->state == MEMBER_OUT) {
        loop_stop(coordinator->client->loop);
        return;
    }
    timer_start(&member->pulse, coordinator->client->loop, PULSE_MS, on_pulse, member);
    if (!coordinator_advance(coordinator, connection_slow(&coordinator->connection)) ||
        member->heartbeat)
        return;
    member->heartbeat = call_create(&heartbeat_api);
    member->heartbeat_sent_ms = clock_steady_ms();
    *(struct heartbeat_request *)member->heartbeat->request =
        (struct heartbeat_request){slice_text(coordinator->key), member->generation,
                                   slice_text(member->id), slice_text(member->seat.instance_id)};
    connection_send(&coordinator->connection, member->heartbeat);
}

void member_begin_session(struct member *member, int64_t since_ms)
{
    member->state = MEMBER_STABLE;
    member->lease_end_ms = since_ms + LEASE_MS;
    timer_start(&member->pulse, member->coordinator.client->loop, PULSE_MS, on_pulse, member);
}

void member_end_session(struct member *member)
{
    member->state = MEMBER_OUT;
    timer_stop(&member->pulse);
    call_free(member->heartbeat);
    member->heartbeat = NULL;
}

bool member_confirm(struct member *member, struct error *error)
{
    struct coordinator *coordinator = &member->coordinator;
    struct client *client = coordinator->client;
    struct stopwatch stopwatch = {0};
    for (take_heartbeat(member);
         member->state != MEMBER_OUT && clock_steady_ms() >= member->lease_end_ms;
         take_heartbeat(member)) {
        stopwatch_lap(&stopwatch);
        error_format(error, ERROR_RETRY, "group %s: %s", coordinator->key,
                     coordinator->known ? "no answer from its coordinator"
                                        : coordinator->trouble.message);
        if (!client_bear(client, stopwatch.total_ms, error))
            return false;
        client_wait(client, CLIENT_TICK_MS);
    }
    catalog_keep_fresh(client, CATALOG_AGE_MS);
    if (client->catalog.partition_total > member->partition_total)
        member_recall(member);
    return true;
}

bool member_commit(struct member *member, const struct bookmarks *bookmarks, struct error *error)
{
    if (member->state == MEMBER_OUT)
        return true;
    struct bookmarks_committer committer = {.generation = member->generation,
                                            .member_id = member->id,
                                            .instance_id = member->seat.instance_id};
    bool done = bookmarks_commit(&member->coordinator, &committer, bookmarks, error);
    if (committer.refused)
        member->state = MEMBER_OUT;
    /* A new generation keeps the lost try from arriving late and moving the position back. */
    else if (committer.uncertain)
        member_recall(member);
    return done || committer.refused;
}
