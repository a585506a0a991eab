#include "client/fetcher.h"

#include "base/clock.h"

#include <inttypes.h>

/* Large enough to hide a round trip, and small enough to be read while it is in the cache. */
#define FETCH_BYTES (2 * MIB)
#define SAMPLE_BYTES (32 * KIB)

/* Room for the largest batch that mq takes by default while the one before it is read. */
#define HELD_MAX_BYTES (34 * MIB)

/* Answers can be larger than they were taken to be. One that would go past this is turned away,
 * and asked for again when there is room. */
#define COMING_MAX_BYTES (64 * MIB)

/* More than honest answers make. Beyond it each partition gets one, and the rest is fetched again.
 */
#define PARCELS_MAX 65536

/* While answers are full, a fetch names only a few partitions, which are known to have more. Those
 * that were quiet or in trouble wait no longer than this. */
#define NAME_ALL_MS 100

/* How long a broker holds a fetch that finds nothing. A frozen one is noticed only after this. */
#define FETCH_WAIT_MS 500

/* From this version on, a fetch names topics by their ids. */
#define TOPIC_ID_VERSION 13

struct fetch {
    struct parcel_store store;
    struct fetcher *fetcher;
    struct call *call;
    struct list partitions; /* those not yet answered for */
    size_t held_bytes;
    size_t turned_away_bytes;
    size_t record_bytes;
    size_t fruitful_count; /* partitions that those came from */
};

void fetcher_add(struct fetcher *fetcher, const struct span *span)
{
    struct fetcher_partition *partition = MEMORY_NEW(struct fetcher_partition);
    *partition = (struct fetcher_partition){
        .route.key = {catalog_get(fetcher->client, slice_text(span->topic)), span->partition},
        .span = *span,
        .last_epoch = span->follows_epoch ? span->epoch : -1,
        .open_offset = -1,
        .cut_back_to = -1};
    table_put(&fetcher->routes, SLICE_OF(partition->route.key), &partition->route);
    list_append(&fetcher->partitions, &partition->link);
    fetcher_review(fetcher, partition);
}

static void remove_partition(struct fetcher *fetcher, struct fetcher_partition *partition)
{
    table_remove(&fetcher->routes, SLICE_OF(partition->route.key));
    list_remove(&partition->link);
    list_remove(&partition->fetch_link);
    route_free(&partition->route);
    memory_free(partition);
}

void fetcher_review(struct fetcher *fetcher, struct fetcher_partition *partition)
{
    if (partition->span.from >= partition->span.to)
        remove_partition(fetcher, partition);
}

static void release_fetch(struct parcel_store *store)
{
    struct fetch *fetch = CONTAINER_OF(store, struct fetch, store);
    fetch->fetcher->held_bytes -= fetch->held_bytes;
    call_free(fetch->call);
    memory_free(fetch);
}

void fetcher_free(struct fetcher *fetcher)
{
    LIST_EACH (parcel, &fetcher->parcels, struct parcel, link)
        parcel_free(parcel);
    LIST_EACH (partition, &fetcher->partitions, struct fetcher_partition, link)
        remove_partition(fetcher, partition);
    for (int32_t i = 0; i < fetcher->lines.count; i++) {
        struct fetch *fetch = fetcher->lines.items[i].fetch;
        if (fetch && !fetch->call->finished) /* or the next request would wait behind it */
            connection_reset(&fetcher->client->nodes.items[i]->data, "closed");
        if (fetch)
            parcel_store_drop(&fetch->store);
    }
    ARRAY_FREE(fetcher->lines);
    table_free(&fetcher->routes);
}

struct parcel *fetcher_take(struct fetcher *fetcher)
{
    struct parcel *parcel = LIST_SHIFT(&fetcher->parcels, struct parcel, link);
    fetcher->waiting_bytes -= parcel ? parcel->batches.size : 0;
    return parcel;
}

static bool make_room(void *owner, size_t size)
{
    struct fetch *fetch = owner;
    struct fetcher *fetcher = fetch->fetcher;
    if (fetcher->held_bytes + size > COMING_MAX_BYTES && fetcher->held_bytes >= FETCH_BYTES) {
        fetch->turned_away_bytes = size;
        return false;
    }
    fetch->held_bytes += size;
    fetcher->held_bytes += size;
    return true;
}

static struct fetch *start_fetch(struct fetcher *fetcher)
{
    struct fetch *fetch = MEMORY_NEW(struct fetch);
    *fetch = (struct fetch){
        .store = {1, release_fetch}, .fetcher = fetcher, .call = call_create(&fetch_api)};
    struct fetch_request *request = fetch->call->request;
    fetch->call->has_room = make_room;
    fetch->call->owner = fetch;
    fetch->call->wait_ms = request->max_wait_ms = FETCH_WAIT_MS;
    request->min_bytes = 1;
    request->max_bytes = FETCH_BYTES;
    request->isolation_level = (int8_t)fetcher->isolation;
    request->wants_arrivals = fetcher->wants_arrivals;
    return fetch;
}

static void add_to_fetch(struct fetch *fetch, struct fetcher_partition *partition)
{
    struct call *call = fetch->call;
    struct fetch_request *request = call->request;
    const struct catalog_topic *topic = partition->route.key.topic;
    if (request->topics.count == 0 || !slice_is(ARRAY_LAST(request->topics).topic, topic->name))
        *WIRE_PUSH(&call->arena, fetch_request_topic, request->topics) =
            (struct fetch_request_topic){.topic = slice_text(topic->name), .topic_id = topic->id};
    if (uuid_is_none(topic->id))
        call->max_version = TOPIC_ID_VERSION - 1;
    *WIRE_PUSH(&call->arena, fetch_request_partition, ARRAY_LAST(request->topics).partitions) =
        (struct fetch_request_partition){.partition = partition->span.partition,
                                         .current_leader_epoch = partition->route.leader_epoch,
                                         .fetch_offset = partition->span.from,
                                         .last_fetched_epoch = partition->last_epoch,
                                         .log_start_offset = -1,
                                         .partition_max_bytes =
                                             fetch->fetcher->sampling ? SAMPLE_BYTES : FETCH_BYTES};
    list_append(&fetch->partitions, &partition->fetch_link);
}

static bool is_due(struct fetcher *fetcher, const struct fetcher_partition *partition,
                   const struct client_node *node, int64_t now_ms)
{
    return !partition->route.in_flight && !partition->out_of_range && partition->cut_back_to < 0 &&
           route_leader(fetcher->client, &partition->route, now_ms) == node;
}

/* For `few` partitions that have more, or with 0 for all. NULL if there is none. */
static struct fetch *send_fetch(struct fetcher *fetcher, struct client_node *node, size_t few,
                                int64_t now_ms)
{
    struct fetch *fetch = NULL;
    LIST_EACH (partition, &fetcher->partitions, struct fetcher_partition, link) {
        if ((few > 0 && !partition->has_more) || !is_due(fetcher, partition, node, now_ms))
            continue;
        fetch = fetch ? fetch : start_fetch(fetcher);
        route_sent(&partition->route, node);
        add_to_fetch(fetch, partition);
        if (fetch->partitions.count == few)
            break;
    }
    if (fetch && few > 0) /* the others may have news */
        ((struct fetch_request *)fetch->call->request)->max_wait_ms = 0;
    if (fetch)
        connection_send(&node->data, fetch->call);
    return fetch;
}

static void use_line(struct fetcher *fetcher, struct fetcher_line *line, struct client_node *node)
{
    int64_t now_ms = clock_steady_ms();
    if (line->enough_partitions > 0 && now_ms < line->name_all_ms)
        line->fetch = send_fetch(fetcher, node, line->enough_partitions, now_ms);
    if (line->fetch)
        return;
    line->fetch = send_fetch(fetcher, node, 0, now_ms);
    line->name_all_ms = now_ms + NAME_ALL_MS;
}

static bool take_records(struct fetch *fetch, struct fetcher_partition *partition,
                         const struct fetch_response_partition *answer, struct error *error)
{
    struct fetcher *fetcher = fetch->fetcher;
    int32_t abort_count = MAX(answer->aborted_transactions.count, 0);
    struct parcel_cut cut = {
        .span = &partition->span,
        .bytes = answer->records.bytes,
        .aborts = arena_allocate(&fetch->call->arena, (size_t)abort_count, sizeof *cut.aborts),
        .store = &fetch->store,
        .parcels_max = PARCELS_MAX - MIN(fetcher->parcels.count, PARCELS_MAX - 1),
        .last_epoch = partition->last_epoch};
    ARRAY_EACH (each, answer->aborted_transactions)
        cut.aborts[cut.abort_count++] =
            (struct parcel_abort){each->producer_id, each->first_offset};

    struct list parcels = {0};
    bool sound = parcel_cut(&cut, &parcels, error);
    for (struct parcel *parcel; (parcel = LIST_SHIFT(&parcels, struct parcel, link));) {
        parcel->answer = answer;
        fetcher->waiting_bytes += parcel->batches.size;
        list_append(&fetcher->parcels, &parcel->link);
    }
    partition->last_epoch = cut.last_epoch;
    partition->has_more = partition->span.from < (fetcher->isolation == KAFKA_READ_COMMITTED
                                                      ? answer->last_stable_offset
                                                      : answer->high_watermark);
    return sound;
}

/* For an answer with nothing new: whether a reader that has an end to reach is kept from it. */
static bool is_held_up(const struct fetch *fetch, struct fetcher_partition *partition,
                       const struct fetch_response_partition *answer, bool crowded,
                       struct error *why)
{
    const struct span *span = &partition->span;
    if (span->to == SPAN_ENDLESS)
        return false;
    if (fetch->fetcher->isolation == KAFKA_READ_COMMITTED && answer->last_stable_offset >= 0 &&
        answer->last_stable_offset <= span->from && span->from < answer->high_watermark)
        partition->open_offset = answer->last_stable_offset;
    if (partition->open_offset >= 0)
        error_format(why, ERROR_RETRY,
                     "the transaction that begins at offset %" PRId64
                     " is still open; --isolation uncommitted reads past it",
                     answer->last_stable_offset);
    else if (!crowded)
        error_format(why, ERROR_RETRY, "the broker sends nothing from offset %" PRId64 " on",
                     span->from);
    else
        return false;
    return true;
}

/* `crowded` means that other partitions may have used up the room in the answer. */
static bool take_answer(struct fetch *fetch, struct fetcher_partition *partition,
                        const struct fetch_response_partition *answer, bool crowded,
                        struct error *error)
{
    struct fetcher *fetcher = fetch->fetcher;
    struct route *route = &partition->route;
    int64_t from = partition->span.from;
    partition->open_offset = -1;
    partition->has_more = false;
    list_remove(&partition->fetch_link);
    if (answer->error_code == KAFKA_OFFSET_OUT_OF_RANGE) {
        call_check_code(answer->error_code, SLICE_NULL, error);
        route_failed(fetcher->client, route, error);
        partition->out_of_range = true;
        fetcher->astray_count++;
    } else if (!call_check_code(answer->error_code, SLICE_NULL, error)) {
        if (error->kind != ERROR_RETRY)
            return parcel_blame(&partition->span, from, error);
        route_failed(fetcher->client, route, error);
    } else if (answer->diverging_epoch.end_offset >= 0) {
        route_succeeded(route);
        partition->cut_back_to = answer->diverging_epoch.end_offset;
        fetcher->astray_count++;
    } else if (!take_records(fetch, partition, answer, error)) {
        return false;
    } else if (partition->span.from > from) {
        route_succeeded(route);
        fetch->record_bytes += answer->records.bytes.size;
        fetch->fruitful_count++;
        list_remove(&partition->link); /* the others go first next time */
        list_append(&fetcher->partitions, &partition->link);
        fetcher_review(fetcher, partition);
    } else if (is_held_up(fetch, partition, answer, crowded, error)) {
        route_blocked(route, error);
    } else {
        route_succeeded(route);
    }
    return true;
}

/* Brokers answer in the order of the request, so each search begins at the last one's `place`. */
static struct catalog_topic *topic_of(const struct fetch *fetch,
                                      const struct fetch_response_topic *answered, int32_t *place)
{
    const struct fetch_request *request = fetch->call->request;
    if (fetch->call->version < TOPIC_ID_VERSION)
        return catalog_get(fetch->fetcher->client, answered->topic);
    for (int32_t i = 0; i < request->topics.count; i++) {
        const struct fetch_request_topic *asked = &request->topics.items[*place];
        if (uuid_equal(asked->topic_id, answered->topic_id))
            return catalog_get(fetch->fetcher->client, asked->topic);
        *place = (*place + 1) % request->topics.count;
    }
    return NULL;
}

static bool has_records(const struct fetch_response *response)
{
    ARRAY_EACH (topic, response->topics)
        ARRAY_EACH (answer, topic->partitions)
            if (answer->records.bytes.size > 0)
                return true;
    return false;
}

/* Unless it fails, `error` is then the cause for the partitions that the response leaves out. */
static bool take_response(struct fetch *fetch, const struct fetch_response *response,
                          struct error *error)
{
    if (!call_check_code(response->error_code, SLICE_NULL, error))
        return error->kind == ERROR_RETRY;
    bool full = has_records(response);
    bool first = true;
    int32_t place = 0;
    ARRAY_EACH (answered, response->topics) {
        struct catalog_topic *topic = topic_of(fetch, answered, &place);
        ARRAY_EACH (answer, answered->partitions) {
            struct route *route = route_find(&fetch->fetcher->routes, topic, answer->index);
            struct fetcher_partition *partition =
                route ? CONTAINER_OF(route, struct fetcher_partition, route) : NULL;
            /* The first to have records gets a whole batch, however large. */
            bool crowded = full && !(first && answer->records.bytes.size > 0);
            first = first && answer->records.bytes.size == 0;
            if (partition && partition->fetch_link.list == &fetch->partitions &&
                !take_answer(fetch, partition, answer, crowded, error))
                return false;
        }
    }
    error_format(error, ERROR_RETRY, "the broker's answer leaves the partition out");
    return true;
}

static bool take_fetch(struct fetcher *fetcher, struct fetcher_line *line, struct error *error)
{
    struct fetch *fetch = line->fetch;
    const struct call *call = fetch->call;
    size_t size = call->frame ? call->frame->size : 0;
    fetcher->held_bytes += size - fetch->held_bytes;
    fetch->held_bytes = size;
    line->last_bytes = MAX(size, fetch->turned_away_bytes);
    if (call->failed)
        *error = call->error;
    if (call->failed ? error->kind != ERROR_RETRY : !take_response(fetch, call->response, error))
        return false;
    LIST_EACH (partition, &fetch->partitions, struct fetcher_partition, fetch_link) {
        list_remove(&partition->fetch_link);
        if (fetch->turned_away_bytes > 0) /* which is not the broker's fault */
            route_succeeded(&partition->route);
        else
            route_failed(fetcher->client, &partition->route, error);
    }
    line->enough_partitions =
        fetch->record_bytes >= FETCH_BYTES / 2 ? 2 * fetch->fruitful_count : 0;
    line->fetch = NULL;
    parcel_store_drop(&fetch->store);
    return true;
}

/* A broker's next answer is taken to be as large as its last. */
static bool has_room(const struct fetcher *fetcher, const struct fetcher_line *line)
{
    size_t committed_bytes = fetcher->held_bytes;
    ARRAY_EACH (other, fetcher->lines)
        committed_bytes += other->fetch && other->fetch->held_bytes == 0 ? other->last_bytes : 0;
    return fetcher->waiting_bytes <= FETCH_BYTES &&
           (committed_bytes + line->last_bytes <= HELD_MAX_BYTES || committed_bytes < FETCH_BYTES);
}

bool fetcher_advance(struct fetcher *fetcher, struct error *error)
{
    struct client *client = fetcher->client;
    ARRAY_EACH (line, fetcher->lines)
        if (line->fetch && line->fetch->call->finished && !take_fetch(fetcher, line, error))
            return false;
    while (fetcher->lines.count < client->nodes.count)
        *ARRAY_PUSH(fetcher->lines) = (struct fetcher_line){0};
    /* Starting with a different broker each time, so that none is always the one left out. */
    fetcher->turn++;
    for (uint32_t i = 0; i < (uint32_t)client->nodes.count; i++) {
        uint32_t index = (fetcher->turn + i) % (uint32_t)client->nodes.count;
        struct fetcher_line *line = &fetcher->lines.items[index];
        if (line->fetch == NULL && has_room(fetcher, line))
            use_line(fetcher, line, client->nodes.items[index]);
    }
    return true;
}
