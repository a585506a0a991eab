#include "client/lookup.h"

#include "base/clock.h"
#include "client/request.h"
#include "client/roster.h"
#include "client/route.h"

/* As a time: the end, for a reader of committed transactions. */
#define TIME_STABLE INT64_MIN

struct query {
    struct route route;
    int64_t number; /* a time, or what stands in its place */
    int64_t *result;
    bool settled;
};

struct survey;

/* One kind of request to the leaders: how a query goes into it, and how its response is read. */
struct method {
    const struct wire_api *api;
    void (*add)(const struct survey *survey, struct call *call, const struct query *query);
    bool (*take)(struct survey *survey, const struct client_node *node, const void *reply,
                 struct error *error);
};

struct survey {
    const struct method *method;
    struct client *client;
    struct query *queries;
    int32_t count;
    int32_t unsettled;
    struct table routes;
    enum log_measure measure;
    struct lookup_epoch *epochs; /* if the question is where they end */
    bool at_hand;
    ARRAY(struct call *) calls;
};

/* `numbers` holds what each query asks, and gets the results. */
static void survey_start(struct survey *survey, const struct spans *spans, int64_t *numbers)
{
    survey->count = survey->unsettled = spans->list.count;
    survey->queries = memory_zeroed((size_t)survey->count, sizeof *survey->queries);
    for (int32_t i = 0; i < survey->count; i++) {
        const struct span *span = &spans->list.items[i];
        struct query *query = &survey->queries[i];
        query->route.key = (struct route_key){catalog_get(survey->client, slice_text(span->topic)),
                                              span->partition};
        query->number = numbers[i];
        query->result = &numbers[i];
        numbers[i] = -1;
        table_put(&survey->routes, SLICE_OF(query->route.key), &query->route);
    }
}

static void survey_free(struct survey *survey)
{
    ARRAY_EACH (call, survey->calls)
        call_free(*call);
    ARRAY_FREE(survey->calls);
    for (int32_t i = 0; i < survey->count; i++)
        route_free(&survey->queries[i].route);
    table_free(&survey->routes);
    memory_free(survey->queries);
}

static struct query *find_query(const struct survey *survey, struct slice topic, int32_t index)
{
    struct route *route = route_find(&survey->routes, catalog_get(survey->client, topic), index);
    return route ? CONTAINER_OF(route, struct query, route) : NULL;
}

static void settle(struct survey *survey, struct query *query)
{
    query->settled = true;
    survey->unsettled--;
}

static void add_question(const struct survey *survey, struct call *call, const struct query *query)
{
    struct list_offsets_request *request = call->request;
    bool stable = query->number == TIME_STABLE;
    request->replica_id = -1;
    request->isolation_level = stable ? KAFKA_READ_COMMITTED : KAFKA_READ_UNCOMMITTED;
    request->measure = (int8_t)survey->measure;
    struct slice name = slice_text(query->route.key.topic->name);
    if (request->topics.count == 0 || !slice_equal(ARRAY_LAST(request->topics).name, name))
        WIRE_PUSH(&call->arena, list_offsets_request_topic, request->topics)->name = name;
    *WIRE_PUSH(&call->arena, list_offsets_request_partition,
               ARRAY_LAST(request->topics).partitions) = (struct list_offsets_request_partition){
        (int32_t)query->route.key.index, query->route.leader_epoch,
        stable ? KAFKA_TIME_LATEST : query->number};
}

static void add_deletion(const struct survey *survey, struct call *call, const struct query *query)
{
    struct delete_records_request *request = call->request;
    call->wait_ms = request->timeout_ms = request_timeout_ms(survey->client) / 2;
    struct slice name = slice_text(query->route.key.topic->name);
    if (request->topics.count == 0 || !slice_equal(ARRAY_LAST(request->topics).name, name))
        WIRE_PUSH(&call->arena, delete_records_request_topic, request->topics)->name = name;
    *WIRE_PUSH(&call->arena, delete_records_request_partition,
               ARRAY_LAST(request->topics).partitions) =
        (struct delete_records_request_partition){(int32_t)query->route.key.index, query->number};
}

static void add_epoch(const struct survey *survey, struct call *call, const struct query *query)
{
    struct offset_for_leader_epoch_request *request = call->request;
    request->replica_id = -1;
    struct slice name = slice_text(query->route.key.topic->name);
    if (request->topics.count == 0 || !slice_equal(ARRAY_LAST(request->topics).topic, name))
        WIRE_PUSH(&call->arena, offset_for_leader_epoch_request_topic, request->topics)->topic =
            name;
    *WIRE_PUSH(&call->arena, offset_for_leader_epoch_request_partition,
               ARRAY_LAST(request->topics).partitions) =
        (struct offset_for_leader_epoch_request_partition){
            (int32_t)query->route.key.index, query->route.leader_epoch,
            survey->epochs[query - survey->queries].epoch};
}

static struct call *ask_leader(struct survey *survey, struct client_node *node)
{
    struct call *call = NULL;
    int64_t now_ms = clock_steady_ms();
    for (struct query *query = survey->queries; query < survey->queries + survey->count; query++) {
        struct route *route = &query->route;
        if (query->settled || route->in_flight ||
            route_leader(survey->client, route, now_ms) != node)
            continue;
        call = call ? call : call_create(survey->method->api);
        route_sent(route, node);
        survey->method->add(survey, call, query);
    }
    if (call)
        connection_send(&node->data, call);
    return call;
}

/* `query` may be NULL. */
static bool take_answer(struct survey *survey, const struct client_node *node, struct query *query,
                        int16_t code, int64_t result, struct error *error)
{
    if (query == NULL || query->route.in_flight == 0 || query->route.node != node)
        return true;
    if (call_check_code(code, SLICE_NULL, error)) {
        route_succeeded(&query->route);
        *query->result = result;
        settle(survey, query);
    } else if (error->kind == ERROR_RETRY) {
        route_failed(survey->client, &query->route, error);
    } else {
        return route_blame(&query->route, error);
    }
    return true;
}

static bool take_offsets(struct survey *survey, const struct client_node *node, const void *reply,
                         struct error *error)
{
    const struct list_offsets_response *response = reply;
    ARRAY_EACH (topic, response->topics)
        ARRAY_EACH (answer, topic->partitions)
            if (!take_answer(survey, node, find_query(survey, topic->name, answer->index),
                             answer->error_code,
                             survey->measure == MEASURE_NOTHING ? answer->offset : answer->measured,
                             error))
                return false;
    return true;
}

static bool take_deletions(struct survey *survey, const struct client_node *node, const void *reply,
                           struct error *error)
{
    const struct delete_records_response *response = reply;
    ARRAY_EACH (topic, response->topics)
        ARRAY_EACH (answer, topic->partitions)
            if (!take_answer(survey, node, find_query(survey, topic->name, answer->index),
                             answer->error_code, answer->low_watermark, error))
                return false;
    return true;
}

static bool take_epochs(struct survey *survey, const struct client_node *node, const void *reply,
                        struct error *error)
{
    const struct offset_for_leader_epoch_response *response = reply;
    ARRAY_EACH (topic, response->topics) {
        ARRAY_EACH (answer, topic->partitions) {
            struct query *query = find_query(survey, topic->topic, answer->partition);
            if (!take_answer(survey, node, query, answer->error_code, answer->end_offset, error))
                return false;
            if (query && query->settled)
                survey->epochs[query - survey->queries] =
                    (struct lookup_epoch){answer->leader_epoch, *query->result};
        }
    }
    return true;
}

static const struct method asking_offsets = {&list_offsets_api, add_question, take_offsets};
static const struct method deleting = {&delete_records_api, add_deletion, take_deletions};
static const struct method asking_epochs = {&offset_for_leader_epoch_api, add_epoch, take_epochs};

static bool take_call(struct survey *survey, const struct client_node *node,
                      const struct call *call, struct error *error)
{
    if (call->failed)
        *error = call->error;
    else if (survey->method->take(survey, node, call->response, error))
        error_format(error, ERROR_RETRY, "the broker's answer leaves the partition out");
    if (error->kind != ERROR_RETRY)
        return false;
    for (struct query *query = survey->queries; query < survey->queries + survey->count; query++)
        if (query->route.in_flight > 0 && query->route.node == node)
            route_failed(survey->client, &query->route, error);
    return true;
}

/* Keeps one call going to each broker that has something to tell. */
static bool exchange(struct survey *survey, struct error *error)
{
    for (int32_t i = 0; i < survey->client->nodes.count; i++) {
        struct client_node *node = survey->client->nodes.items[i];
        struct call **call =
            i < survey->calls.count ? &survey->calls.items[i] : ARRAY_PUSH(survey->calls);
        if (*call && !(*call)->finished)
            continue;
        if (*call && !take_call(survey, node, *call, error))
            return false;
        call_free(*call);
        *call = ask_leader(survey, node);
    }
    return true;
}

static bool tend(struct survey *survey, int64_t elapsed_ms, struct error *error)
{
    for (struct query *query = survey->queries; query < survey->queries + survey->count; query++) {
        struct route *route = &query->route;
        if (query->settled)
            continue;
        bool hopeful = route_tend(survey->client, route, elapsed_ms, error);
        if (!hopeful && !survey->at_hand)
            return false;
        if (survey->at_hand &&
            (!hopeful || route->stalled_ms > request_at_hand_ms(survey->client) ||
             route_partition(route)->leader_id < 0)) {
            route->in_flight = 0;
            settle(survey, query);
        }
    }
    return true;
}

static bool survey_run(struct client *client, const struct spans *spans, struct survey survey,
                       int64_t *numbers, struct error *error)
{
    survey.client = client;
    struct stopwatch stopwatch = {0};
    survey_start(&survey, spans, numbers);
    bool sound;
    while ((sound = exchange(&survey, error) && tend(&survey, stopwatch_lap(&stopwatch), error)) &&
           survey.unsettled > 0)
        client_wait(client, CLIENT_TICK_MS);
    survey_free(&survey);
    return sound;
}

static bool look_up_time(struct client *client, const struct spans *spans, int64_t time_ms,
                         bool at_hand, int64_t *offsets, struct error *error)
{
    for (int32_t i = 0; i < spans->list.count; i++)
        offsets[i] = time_ms;
    return survey_run(client, spans, (struct survey){&asking_offsets, .at_hand = at_hand}, offsets,
                      error);
}

bool lookup_offsets(struct client *client, const struct spans *spans, int64_t time_ms,
                    int64_t *offsets, struct error *error)
{
    return look_up_time(client, spans, time_ms, false, offsets, error);
}

bool lookup_offsets_at_hand(struct client *client, const struct spans *spans, int64_t time_ms,
                            int64_t *offsets, struct error *error)
{
    return look_up_time(client, spans, time_ms, true, offsets, error);
}

bool lookup_stable_offsets_at_hand(struct client *client, const struct spans *spans,
                                   int64_t *offsets, struct error *error)
{
    return look_up_time(client, spans, TIME_STABLE, true, offsets, error);
}

bool lookup_epoch_ends(struct client *client, const struct spans *spans, struct lookup_epoch *ends,
                       struct error *error)
{
    int64_t *offsets = memory_zeroed((size_t)spans->list.count, sizeof *offsets);
    for (int32_t i = 0; i < spans->list.count; i++)
        ends[i].offset = -1;
    struct survey survey = {&asking_epochs, .epochs = ends, .at_hand = true};
    bool found = survey_run(client, spans, survey, offsets, error);
    memory_free(offsets);
    return found;
}

bool lookup_measure(struct client *client, const struct spans *spans, enum log_measure measure,
                    int64_t *numbers, struct error *error)
{
    return survey_run(client, spans, (struct survey){&asking_offsets, .measure = measure}, numbers,
                      error);
}

bool lookup_delete_before(struct client *client, const struct spans *spans, struct error *error)
{
    int64_t *starts = memory_zeroed((size_t)spans->list.count, sizeof *starts);
    for (int32_t i = 0; i < spans->list.count; i++)
        starts[i] = spans->list.items[i].to;
    bool deleted = survey_run(client, spans, (struct survey){.method = &deleting}, starts, error);
    memory_free(starts);
    return deleted;
}

static struct call *ask_sizes(const struct survey *survey, struct client_node *node)
{
    struct call *call = NULL;
    for (struct query *query = survey->queries; query < survey->queries + survey->count; query++) {
        if (node->id < 0 || route_partition(&query->route)->leader_id != node->id)
            continue;
        call = call ? call : call_create(&describe_log_dirs_api);
        roster_ask_size(call, query->route.key.topic->name, (int32_t)query->route.key.index);
    }
    if (call)
        connection_send(&node->control, call);
    return call;
}

static void take_sizes(const struct survey *survey,
                       const struct describe_log_dirs_response *response)
{
    ARRAY_EACH (directory, response->results) {
        ARRAY_EACH (topic, directory->topics) {
            ARRAY_EACH (answer, topic->partitions) {
                struct query *query = find_query(survey, topic->name, answer->index);
                if (query && !answer->is_future_key)
                    *query->result = answer->partition_size;
            }
        }
    }
}

void lookup_sizes(struct client *client, const struct spans *spans, int64_t *sizes_bytes)
{
    struct survey survey = {.client = client};
    survey_start(&survey, spans, sizes_bytes);
    ARRAY_EACH (node, client->nodes) {
        struct call *call = ask_sizes(&survey, *node);
        *ARRAY_PUSH(survey.calls) = call;
    }
    request_await_all(client, survey.calls.items, survey.calls.count, request_at_hand_ms(client));
    ARRAY_EACH (call, survey.calls)
        if (*call && (*call)->response)
            take_sizes(&survey, (*call)->response);
    survey_free(&survey);
}
