/* Finding offsets: by time or special name, by age or size, and by leader epoch. */
#include "base/clock.h"
#include "broker/fetch_entry.h"

#define OFFSET_NOT_AVAILABLE_VERSION 5

struct listing {
    struct request *request;
    int32_t topic; /* the place reached in the request */
    int32_t partition;
    struct log_search search;
    struct log_place place;
    bool searched;
};

static void go_on(void *owner);

static void give_offset(struct list_offsets_response_partition *answer,
                        const struct partition *partition, int64_t offset)
{
    answer->offset = offset;
    answer->leader_epoch = epochs_at(&partition->log->epochs, offset);
}

static enum kafka_error take_search(const struct log_search *search,
                                    const struct partition *partition, int64_t limit_offset,
                                    struct list_offsets_response_partition *answer)
{
    if (search->outcome != LOG_OK)
        return partition_refuse_read(partition, search->outcome);
    if (search->offset >= 0 && search->offset < limit_offset) {
        give_offset(answer, partition, search->offset);
        answer->timestamp = search->timestamp_ms;
    }
    return KAFKA_NONE;
}

/* An open transaction is never cut into. False as in look_up(). */
static bool measure(struct listing *listing, struct log *log, int64_t number,
                    struct list_offsets_response_partition *answer)
{
    int8_t kind = ((const struct list_offsets_request *)listing->request->body)->measure;
    struct log_place *place = &listing->place;
    if (number < 0 || kind < MEASURE_AGE || kind > MEASURE_BYTES) {
        answer->error_code = KAFKA_INVALID_REQUEST;
        return true;
    }
    if (kind == MEASURE_AGE) {
        *place =
            (struct log_place){.offset = arrivals_end_by(&log->arrivals, clock_wall_ms() - number)};
    } else if (!listing->searched || place->outcome == LOG_CHANGED) {
        *place = (struct log_place){
            .offset = kind == MEASURE_BYTES ? number : INT64_MAX,
            .bytes_before = kind == MEASURE_KEEP ? MAX(log->size_bytes - number, 0) : INT64_MAX,
            .done = go_on,
            .owner = listing};
        listing->searched = true;
        if (!log_locate(log, place))
            return false;
    }
    if (place->outcome != LOG_OK)
        answer->error_code = KAFKA_STORAGE_ERROR;
    else if (kind == MEASURE_BYTES)
        answer->measured = place->bytes_before;
    else
        answer->measured = MAX(MIN(place->offset, log_stable_offset(log)), log->start_offset);
    return true;
}

static bool is_time_in_version(int64_t time_ms, int16_t version)
{
    return time_ms >= KAFKA_TIME_EARLIEST ||
           (time_ms == KAFKA_TIME_MAX_TIMESTAMP && version >= 7) ||
           (time_ms == KAFKA_TIME_EARLIEST_LOCAL && version >= 8) ||
           (time_ms == KAFKA_TIME_LATEST_TIERED && version >= 9);
}

/* False if a worker is searching, and this will be asked again. */
static bool look_up(struct listing *listing, struct slice topic,
                    const struct list_offsets_request_partition *asked,
                    struct list_offsets_response_partition *answer)
{
    struct request *request = listing->request;
    const struct list_offsets_request *body = request->body;
    bool any_role = body->replica_id == FETCH_ANY_REPLICA;
    struct partition *partition;
    answer->index = asked->index;
    answer->error_code =
        (int16_t)partition_find(request->broker, cluster_topic(&request->broker->cluster, topic),
                                asked->index, asked->current_leader_epoch, any_role, &partition);
    if (body->measure == MEASURE_NOTHING &&
        !is_time_in_version(asked->timestamp, request->header.version))
        answer->error_code = KAFKA_UNSUPPORTED_VERSION;
    if (answer->error_code != KAFKA_NONE || asked->timestamp == KAFKA_TIME_LATEST_TIERED)
        return true;
    struct log *log = partition->log;
    if (body->measure != MEASURE_NOTHING)
        return measure(listing, log, asked->timestamp, answer);
    if (asked->timestamp == KAFKA_TIME_EARLIEST || asked->timestamp == KAFKA_TIME_EARLIEST_LOCAL) {
        give_offset(answer, partition, log->start_offset);
        return true;
    }
    int64_t limit_offset = any_role                                        ? log->end_offset
                           : body->isolation_level == KAFKA_READ_COMMITTED ? log_stable_offset(log)
                                                                           : log->committed_offset;
    int64_t time_ms =
        asked->timestamp == KAFKA_TIME_MAX_TIMESTAMP ? log_max_timestamp_ms(log) : asked->timestamp;
    if (asked->timestamp == KAFKA_TIME_LATEST) {
        give_offset(answer, partition, limit_offset);
    } else if (time_ms >= 0) {
        if (!listing->searched || listing->search.outcome == LOG_CHANGED) {
            listing->search =
                (struct log_search){.timestamp_ms = time_ms, .done = go_on, .owner = listing};
            listing->searched = true;
            if (!log_search(log, &listing->search))
                return false;
        }
        answer->error_code =
            (int16_t)take_search(&listing->search, partition, limit_offset, answer);
    }

    /* The end must never seem to move back, and "no such record" must be true. */
    if (!any_role && !leader_knows_end(&partition->leader, log->committed_offset) &&
        (asked->timestamp == KAFKA_TIME_LATEST || answer->offset < 0)) {
        answer->offset = answer->leader_epoch = -1;
        answer->error_code = request->header.version >= OFFSET_NOT_AVAILABLE_VERSION
                                 ? KAFKA_OFFSET_NOT_AVAILABLE
                                 : KAFKA_LEADER_NOT_AVAILABLE;
    }
    return true;
}

static void go_on(void *owner)
{
    struct listing *listing = owner;
    const struct list_offsets_request *body = listing->request->body;
    struct list_offsets_response *response = listing->request->response;
    for (; listing->topic < body->topics.count; listing->topic++, listing->partition = 0) {
        const struct list_offsets_request_topic *topic = &body->topics.items[listing->topic];
        for (; listing->partition < topic->partitions.count;
             listing->partition++, listing->searched = false)
            if (!look_up(
                    listing, topic->name, &topic->partitions.items[listing->partition],
                    &response->topics.items[listing->topic].partitions.items[listing->partition]))
                return;
    }
    request_respond(listing->request);
}

void offsets_list(struct request *request)
{
    const struct list_offsets_request *body = request->body;
    struct list_offsets_response *response = request->response;
    ARRAY_EACH (topic, body->topics) {
        struct list_offsets_response_topic *answers =
            WIRE_PUSH(&request->arena, list_offsets_response_topic, response->topics);
        answers->name = topic->name;
        WIRE_FILL(&request->arena, list_offsets_response_partition, answers->partitions,
                  topic->partitions.count);
    }
    struct listing *listing = ARENA_NEW(&request->arena, struct listing);
    listing->request = request;
    go_on(listing);
}

void offsets_for_leader_epoch(struct request *request)
{
    const struct offset_for_leader_epoch_request *body = request->body;
    struct offset_for_leader_epoch_response *response = request->response;
    ARRAY_EACH (asked_topic, body->topics) {
        const struct cluster_topic *topic =
            cluster_topic(&request->broker->cluster, asked_topic->topic);
        struct offset_for_leader_epoch_response_topic *answers =
            WIRE_PUSH(&request->arena, offset_for_leader_epoch_response_topic, response->topics);
        answers->topic = asked_topic->topic;
        ARRAY_EACH (asked, asked_topic->partitions) {
            struct offset_for_leader_epoch_response_partition *answer = WIRE_PUSH(
                &request->arena, offset_for_leader_epoch_response_partition, answers->partitions);
            struct partition *partition;
            answer->partition = asked->partition;
            answer->error_code =
                (int16_t)partition_find(request->broker, topic, asked->partition,
                                        asked->current_leader_epoch, false, &partition);
            if (partition == NULL || asked->leader_epoch < 0 ||
                asked->leader_epoch > partition->leader_epoch)
                continue;
            struct epoch_start end = epochs_end_of(&partition->log->epochs, asked->leader_epoch,
                                                   partition->log->end_offset);
            answer->leader_epoch = end.epoch;
            answer->end_offset = end.offset;
        }
    }
    request_respond(request);
}
