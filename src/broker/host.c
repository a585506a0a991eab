#include "broker/host.h"

#include "base/clock.h"
#include "base/notice.h"
#include "record/checksum.h"

#define NEWS_WAIT_TICKS BROKER_TICKS(250)
#define LOAD_WAIT_TICKS BROKER_TICKS(2000)
#define COMMIT_WAIT_TICKS BROKER_TICKS(5000)

#define RELOAD_MS SECOND_MS

static const struct host_kind *const kinds[] = {&host_groups, &host_txns};

static void settle(void *owner);

static void settle_soon(struct host *host)
{
    task_defer(&host->settle, host->broker->loop, settle, host);
}

static bool is_serving(const struct host *host)
{
    return host && host->partition && host->state == HOST_SERVING;
}

int32_t hosts_partition_of(const struct cluster_topic *topic, struct slice key)
{
    return (int32_t)(checksum_of(key) % (uint32_t)topic->partitions.count);
}

const struct cluster_topic *hosts_topic(const struct broker *broker, const struct host_kind *kind)
{
    return cluster_topic(&broker->cluster, slice_text(kind->topic));
}

int32_t hosts_leader_of(const struct broker *broker, const struct host_kind *kind, struct slice key)
{
    const struct cluster_topic *topic = hosts_topic(broker, kind);
    return topic ? topic->partitions.items[hosts_partition_of(topic, key)].leader : NO_BROKER;
}

static void inform(struct host *host)
{
    struct shard *shard = host->shard;
    shard->cluster = &host->broker->cluster;
    shard->epoch = host->partition->leader_epoch;
    shard->now_ms = clock_steady_ms();
    shard->wall_ms = clock_wall_ms();
    shard->committed_offset = host->partition->log->committed_offset;
}

struct shard *host_enter(struct host *host)
{
    if (!is_serving(host))
        return NULL;
    inform(host);
    settle_soon(host);
    return host->shard;
}

static void finish(struct ticket *ticket)
{
    list_remove(&ticket->link);
    ticket->host = NULL;
    ticket->done(ticket);
}

static void refuse(struct ticket *ticket, enum kafka_error code)
{
    if (ticket->host)
        shard_forget(&ticket->call);
    /* Who lists all that a broker has would not look elsewhere, but does ask again after a load. */
    if (ticket->call.key.data == NULL && code == KAFKA_NOT_COORDINATOR)
        code = KAFKA_COORDINATOR_LOAD_IN_PROGRESS;
    ticket->kind->shard->refuse(&ticket->call, code);
    finish(ticket);
}

static void hand_over(struct host *host, struct ticket *ticket)
{
    enum kafka_error code = ticket->admit ? ticket->admit(ticket, host->partition) : KAFKA_NONE;
    if (!ticket->reads_only && !leader_has_enough_in_sync(&host->partition->leader))
        code = KAFKA_COORDINATOR_NOT_AVAILABLE;
    if (host->partition->broker->exile.known) /* it would answer with old positions */
        code = KAFKA_NOT_COORDINATOR;
    if (code != KAFKA_NONE) {
        refuse(ticket, code);
        return;
    }
    list_remove(&ticket->link);
    list_append(&host->tickets, &ticket->link);
    ticket->host = host;
    ticket->ticks = 0;
    shard_submit(host_enter(host), &ticket->call);
}

void hosts_submit(struct broker *broker, struct ticket *ticket)
{
    /* A topic that is not known here may have been made a moment ago. */
    const struct cluster_topic *topic = hosts_topic(broker, ticket->kind);
    if (topic && ticket->partition < 0)
        ticket->partition = hosts_partition_of(topic, ticket->call.key);
    const struct cluster_partition *state = cluster_partition(topic, ticket->partition);
    const struct partition *partition = state ? state->local : NULL;
    if (broker->stage >= STAGE_CLOSING || (state && state->leader != broker->identity.broker_id))
        refuse(ticket, KAFKA_NOT_COORDINATOR);
    else if (partition && is_serving(partition->host))
        hand_over(partition->host, ticket);
    else if (ticket->ticks > (state ? LOAD_WAIT_TICKS : NEWS_WAIT_TICKS))
        refuse(ticket, state ? KAFKA_COORDINATOR_LOAD_IN_PROGRESS : KAFKA_NOT_COORDINATOR);
    else if (ticket->link.list == NULL)
        list_append(&broker->waiting_tickets, &ticket->link);
}

void hosts_route_waiting(struct broker *broker)
{
    LIST_EACH (ticket, &broker->waiting_tickets, struct ticket, link)
        hosts_submit(broker, ticket);
}

void hosts_withdraw(struct ticket *ticket)
{
    ticket->call.withdrawn = true;
    if (is_serving(ticket->host))
        shard_withdraw(host_enter(ticket->host), &ticket->call);
}

static void unload(struct host *host, enum kafka_error code)
{
    if (host->shard == NULL)
        return;
    if (host->kind->unloading)
        host->kind->unloading(host);
    while (host->tickets.first)
        refuse(LIST_ITEM(host->tickets.first, struct ticket, link), code);
    shard_free(host->shard);
    host->shard = NULL;
}

static bool append_written(struct host *host)
{
    struct buffer *batches = &host->shard->batches;
    shard_seal(host->shard);
    struct slice rest = buffer_slice(batches);
    for (struct batch batch; host->state == HOST_SERVING && batch_next(&rest, &batch);) {
        assert(batch.base_offset == host->partition->log->end_offset);
        if (partition_append(host->partition, &batch, (uint8_t *)batch.start) != KAFKA_NONE)
            host->state = HOST_FAILED;
    }
    buffer_free(batches);
    return host->state == HOST_SERVING;
}

bool host_catch_up(struct host *host)
{
    return host_enter(host) && append_written(host);
}

enum kafka_error host_append(struct host *host, struct batch *batch, uint8_t *bytes)
{
    if (!host_catch_up(host))
        return KAFKA_COORDINATOR_LOAD_IN_PROGRESS;
    enum kafka_error code = partition_append(host->partition, batch, bytes);
    if (code == KAFKA_NONE)
        shard_replay(host->shard, batch);
    return code;
}

static void wake_at(struct host *host, int64_t at_ms)
{
    if (at_ms == ALARM_NEVER || (timer_running(&host->timer) && host->timer_ms <= at_ms))
        return;
    host->timer_ms = at_ms;
    timer_start(&host->timer, host->broker->loop, MAX(at_ms - clock_steady_ms(), 1), settle, host);
}

static void serve(struct host *host)
{
    struct shard *shard = host->shard;
    inform(host);
    shard_run(shard);
    if (!append_written(host))
        return;
    if (host->kind->settled)
        host->kind->settled(host);
    for (struct shard_call *call; is_serving(host) && (call = shard_give_back(shard));)
        finish(CONTAINER_OF(call, struct ticket, call));
    wake_at(host, alarms_next_ms(&shard->alarms));
}

static bool replay(void *owner, const struct batch *batch)
{
    return shard_replay(((struct host *)owner)->shard, batch);
}

static void load_on(struct host *host)
{
    if (!log_walk(host->partition->log, &host->walk))
        return;
    host->state = HOST_SERVING;
    host->complained = false;
    host_enter(host);
    if (host->kind->loaded)
        host->kind->loaded(host);
    shard_resume(host->shard, host->partition->log->end_offset);
    hosts_route_waiting(host->broker);
}

static void on_segment_loaded(void *owner)
{
    struct host *host = owner;
    enum log_outcome outcome = host->walk.outcome;
    if (host->partition && (outcome == LOG_OK || outcome == LOG_CHANGED)) {
        load_on(host);
        return;
    }
    /* Going on without a record would bring back the position or transaction before it. */
    if (host->partition && outcome == LOG_UNREADABLE && !host->complained)
        notice(
            "%s-%d cannot be read at offset %lld; its coordinator is out of service "
            "until another replica restores it; with none, stop the broker and run mq-log repair",
            host->kind->topic, host->partition->index, (long long)host->walk.offset);
    host->complained = true;
    host->state = HOST_FAILED;
    settle_soon(host);
}

/* Until all that the log holds is committed, the state that it gives could still be lost. */
static void load_if_committed(struct host *host)
{
    const struct log *log = host->partition->log;
    if (log->committed_offset < log->end_offset || timer_running(&host->timer))
        return;
    host->state = HOST_LOADING;
    host->shard = shard_create(host->kind->shard);
    host->walk = (struct log_walk){.visit = replay, .done = on_segment_loaded, .owner = host};
    load_on(host);
}

static void settle(void *owner)
{
    struct host *host = owner;
    if (host->state == HOST_LOADING) /* a worker has the shard */
        return;
    if (host->partition == NULL) {
        unload(host, KAFKA_NOT_COORDINATOR);
        hosts_route_waiting(host->broker);
        timer_stop(&host->timer);
        task_cancel(&host->settle);
        list_remove(&host->link);
        memory_free(host);
        return;
    }
    if (host->state == HOST_WAITING)
        load_if_committed(host);
    else if (host->state == HOST_SERVING)
        serve(host);
    if (host->state == HOST_FAILED) {
        unload(host, KAFKA_COORDINATOR_NOT_AVAILABLE);
        host->state = HOST_WAITING;
        timer_start(&host->timer, host->broker->loop, RELOAD_MS, settle, host);
    }
}

static void on_partition_changed(struct partition_watch *watch, enum partition_event event)
{
    struct host *host = CONTAINER_OF(watch, struct host, watch);
    if (event == EVENT_ROLE) {
        host->partition->host = NULL;
        host->partition = NULL;
    }
    if (event != EVENT_APPENDED)
        settle_soon(host);
}

void hosts_lead(struct partition *partition)
{
    for (size_t i = 0; i < COUNT_OF(kinds) && partition->host == NULL; i++) {
        if (strcmp(partition->topic->name, kinds[i]->topic) != 0)
            continue;
        struct host *host = partition->host = MEMORY_NEW(struct host);
        host->broker = partition->broker;
        host->kind = kinds[i];
        host->partition = partition;
        host->watch.changed = on_partition_changed;
        list_append(&partition->watches, &host->watch.link);
        list_append(&host->broker->hosts, &host->link);
        settle_soon(host);
    }
}

void hosts_topic_deleted(struct broker *broker)
{
    LIST_EACH (host, &broker->hosts, struct host, link)
        if (host_enter(host))
            host->shard->review_due = true;
}

void hosts_tick(struct broker *broker)
{
    LIST_EACH (ticket, &broker->waiting_tickets, struct ticket, link)
        ticket->ticks++;
    hosts_route_waiting(broker);
    LIST_EACH (host, &broker->hosts, struct host, link)
        if (is_serving(host))
            LIST_EACH (ticket, &host->shard->answered, struct ticket, call.link)
                if (++ticket->ticks > COMMIT_WAIT_TICKS)
                    refuse(ticket, KAFKA_COORDINATOR_NOT_AVAILABLE);
}
