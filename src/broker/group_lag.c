#include "broker/group_lag.h"

#include "broker/courier.h"
#include "broker/host.h"
#include "group/groups.h"

#include <stdlib.h>

_Static_assert(ERRAND_VERSION == 1, "the oldest ListOffsets that a broker serves is sent as one");

struct partition_end {
    const struct cluster_partition *state; /* its key, and not to be followed later */
    int64_t offset;                        /* -1 if it is not known */
};

/* A group's position in one partition. */
struct standing {
    struct slice group;
    const char *topic; /* the same pointer for the same topic */
    int64_t offset;
    const struct partition_end *end;
};

/* What one other broker is asked. */
struct inquiry {
    struct errand errand;
    struct reckoning *reckoning;
    int32_t broker;
    struct list_offsets_request request;
    ARRAY(struct partition_end *) ends; /* in the request's order */
};

struct reckoning {
    struct broker *broker;
    struct metrics *page;
    loop_callback *done;
    void *owner;

    struct arena arena;
    struct table ends;
    struct table topics; /* copies of their names, by those */
    ARRAY(struct standing) standings;
    ARRAY(struct inquiry) inquiries;
    int32_t awaited;
    int64_t groups;
    struct slice group; /* being visited */
};

static void inquire(struct reckoning *reckoning, const char *topic, int32_t index,
                    struct partition_end *end)
{
    struct inquiry *inquiry = NULL;
    ARRAY_EACH (each, reckoning->inquiries)
        if (each->broker == end->state->leader)
            inquiry = each;
    if (inquiry == NULL) {
        inquiry = ARRAY_PUSH(reckoning->inquiries);
        *inquiry = (struct inquiry){
            .reckoning = reckoning, .broker = end->state->leader, .request.replica_id = -1};
    }
    struct arena *arena = &reckoning->arena;
    struct list_offsets_request *request = &inquiry->request;
    if (request->topics.count == 0 || !slice_is(ARRAY_LAST(request->topics).name, topic))
        WIRE_PUSH(arena, list_offsets_request_topic, request->topics)->name = slice_text(topic);
    *WIRE_PUSH(arena, list_offsets_request_partition, ARRAY_LAST(request->topics).partitions) =
        (struct list_offsets_request_partition){index, -1, KAFKA_TIME_LATEST};
    *ARRAY_PUSH(inquiry->ends) = end;
}

static const struct partition_end *end_of(struct reckoning *reckoning, const char *topic,
                                          int32_t index, const struct cluster_partition *state)
{
    struct partition_end wanted = {state, -1};
    struct slice key = slice_make(&wanted, offsetof(struct partition_end, offset));
    struct partition_end *end = table_get(&reckoning->ends, key);
    if (end)
        return end;
    end = ARENA_NEW(&reckoning->arena, struct partition_end);
    *end = wanted;
    table_put(&reckoning->ends, slice_make(end, key.size), end);
    const struct partition *local = state->local;
    int32_t self = reckoning->broker->identity.broker_id;
    if (local && broker_set_has(&state->in_sync, self))
        end->offset = local->log->committed_offset;
    else if (state->leader != NO_BROKER && state->leader != self)
        inquire(reckoning, topic, index, end);
    return end;
}

static void visit_group(void *owner, struct slice name, size_t members)
{
    struct reckoning *reckoning = owner;
    reckoning->groups++;
    reckoning->group = arena_copy(&reckoning->arena, name);
    if (metrics_may_name(reckoning->page)) {
        metrics_label(reckoning->page, "group", name);
        metrics_value(reckoning->page, (int64_t)members);
    }
}

static void visit_position(void *owner, struct uuid topic_id, int32_t index, int64_t offset)
{
    struct reckoning *reckoning = owner;
    const struct cluster_topic *topic = cluster_topic_by_id(&reckoning->broker->cluster, topic_id);
    const struct cluster_partition *state = cluster_partition(topic, index);
    if (state == NULL)
        return;
    const char *name = table_get(&reckoning->topics, slice_text(topic->name));
    if (name == NULL) {
        struct slice copy = arena_copy(&reckoning->arena, slice_text(topic->name));
        name = (const char *)copy.data;
        table_put(&reckoning->topics, copy, (void *)name);
    }
    const struct partition_end *end = end_of(reckoning, name, index, state);
    *ARRAY_PUSH(reckoning->standings) = (struct standing){reckoning->group, name, offset, end};
}

/* Any order will do that brings together the standings of one group on one topic. */
static int compare_standings(const void *left, const void *right)
{
    const struct standing *a = left;
    const struct standing *b = right;
    bool same_group = a->group.data == b->group.data;
    uintptr_t first = same_group ? (uintptr_t)a->topic : (uintptr_t)a->group.data;
    uintptr_t second = same_group ? (uintptr_t)b->topic : (uintptr_t)b->group.data;
    return (first > second) - (first < second);
}

/* A sum that lacks a partition would look like progress, so it is left out. */
static void report_lags(struct reckoning *reckoning)
{
    struct metrics *page = reckoning->page;
    if (reckoning->standings.count > 1)
        qsort(reckoning->standings.items, (size_t)reckoning->standings.count,
              sizeof(struct standing), compare_standings);
    metrics_family(page, METRICS_GAUGE, "mq_group_lag_records",
                   "Offsets beyond a group's positions in a topic.");
    int64_t greatest = 0;
    int64_t lag = 0;
    bool known = true;
    ARRAY_EACH (standing, reckoning->standings) {
        known &= standing->end->offset >= 0;
        if (standing->end->offset > standing->offset &&
            __builtin_add_overflow(lag, standing->end->offset - standing->offset, &lag))
            lag = INT64_MAX;
        if (standing < &ARRAY_LAST(reckoning->standings) &&
            compare_standings(standing, standing + 1) == 0)
            continue;
        if (known && metrics_may_name(page)) {
            metrics_label(page, "group", standing->group);
            metrics_label(page, "topic", slice_text(standing->topic));
            metrics_value(page, lag);
        }
        greatest = MAX(greatest, lag);
        lag = 0;
        known = true;
    }
    metrics_gauge(page, "mq_greatest_lag_records", "The greatest lag of a group in a topic.",
                  greatest);
    metrics_gauge(page, "mq_groups", "Groups that this broker coordinates.", reckoning->groups);
}

static void count_down(struct reckoning *reckoning)
{
    if (--reckoning->awaited > 0)
        return;
    report_lags(reckoning);
    reckoning->done(reckoning->owner);
    ARRAY_EACH (inquiry, reckoning->inquiries)
        ARRAY_FREE(inquiry->ends);
    ARRAY_FREE(reckoning->inquiries);
    ARRAY_FREE(reckoning->standings);
    table_free(&reckoning->ends);
    table_free(&reckoning->topics);
    arena_free(&reckoning->arena);
    memory_free(reckoning);
}

static void take_ends(struct inquiry *inquiry, const struct list_offsets_response *response)
{
    int32_t next = 0;
    ARRAY_EACH (topic, response->topics)
        ARRAY_EACH (answer, topic->partitions)
            if (next < inquiry->ends.count)
                inquiry->ends.items[next++]->offset =
                    answer->error_code == KAFKA_NONE ? answer->offset : -1;
}

static void on_answer(struct errand *errand, bool answered)
{
    struct inquiry *inquiry = CONTAINER_OF(errand, struct inquiry, errand);
    if (answered)
        take_ends(inquiry, errand->response);
    count_down(inquiry->reckoning);
}

void group_lag_report(struct broker *broker, struct metrics *page, loop_callback *done, void *owner)
{
    struct reckoning *reckoning = MEMORY_NEW(struct reckoning);
    *reckoning = (struct reckoning){.broker = broker, .page = page, .done = done, .owner = owner};
    metrics_family(page, METRICS_GAUGE, "mq_group_members", "A group's members.");
    LIST_EACH (host, &broker->hosts, struct host, link)
        if (host->kind == &host_groups && host_enter(host))
            groups_visit(host->shard,
                         &(struct groups_visitor){visit_group, visit_position, reckoning});

    reckoning->awaited = reckoning->inquiries.count + 1;
    ARRAY_EACH (inquiry, reckoning->inquiries) {
        inquiry->errand =
            (struct errand){.api = &list_offsets_api,
                            .request = &inquiry->request,
                            .response = WIRE_NEW(&reckoning->arena, list_offsets_response),
                            .arena = &reckoning->arena,
                            .done = on_answer};
        courier_send(broker, inquiry->broker, &inquiry->errand);
    }
    count_down(reckoning);
}
