/* DeleteRecords. It is answered once the new start is on disk, here and on every live replica. */
#include "broker/partition.h"
#include "broker/request.h"

#define UP_TO_COMMITTED (-1)

struct part {
    struct partition_wait wait;
    struct request *request;
    struct delete_records_response_partition *answer;
};

struct trim {
    ARRAY(struct part *) parts; /* in the arena */
    int32_t waiting;
};

static void count_down(void *owner)
{
    struct request *request = owner;
    if (--((struct trim *)request->work)->waiting == 0)
        request_respond(request);
}

static void set_outcome(struct part *part, enum kafka_error code)
{
    part->answer->error_code = (int16_t)code;
    if (code != KAFKA_NONE)
        part->answer->low_watermark = -1;
}

static void on_wait_over(struct partition_wait *wait, enum kafka_error code)
{
    struct part *part = (struct part *)wait;
    set_outcome(part, code);
    count_down(part->request);
}

static void time_out(struct request *request)
{
    bool unflushed = store_cancel_syncs(request->broker->store, request) > 0;
    ARRAY_EACH (part, ((struct trim *)request->work)->parts) {
        partition_give_up(&(*part)->wait);
        if (unflushed)
            set_outcome(*part, KAFKA_REQUEST_TIMED_OUT);
    }
    if (unflushed)
        count_down(request);
}

static enum kafka_error trim_one(struct request *request, const struct cluster_topic *topic,
                                 int64_t offset, struct delete_records_response_partition *answer)
{
    struct partition *partition;
    enum kafka_error code =
        partition_find(request->broker, topic, answer->index, -1, false, &partition);
    if (code != KAFKA_NONE)
        return code;
    if (cluster_topic_is_internal(slice_text(topic->name)))
        return KAFKA_INVALID_TOPIC;
    if (!(topic->config.cleanup_policy & CLEANUP_DELETE))
        return KAFKA_POLICY_VIOLATION;
    struct log *log = partition->log;
    if ((offset == UP_TO_COMMITTED || offset > log->committed_offset) &&
        !leader_knows_end(&partition->leader, log->committed_offset))
        return KAFKA_LEADER_NOT_AVAILABLE;
    offset = offset == UP_TO_COMMITTED ? log->committed_offset : offset;
    if (offset < 0 || offset > log->committed_offset)
        return KAFKA_OFFSET_OUT_OF_RANGE;

    log_trim(log, offset);
    partition_advance(partition);
    answer->low_watermark = log->start_offset;
    struct trim *trim = request->work;
    struct part *part = ARENA_NEW(&request->arena, struct part);
    *part = (struct part){{.offset = log->start_offset, .done = on_wait_over}, request, answer};
    WIRE_PUSH_VALUE(&request->arena, trim->parts, part);
    trim->waiting += partition_await(partition, WAIT_TRIMMED, &part->wait);
    return KAFKA_NONE;
}

void trim_delete_records(struct request *request)
{
    const struct delete_records_request *body = request->body;
    struct delete_records_response *response = request->response;
    struct trim *trim = request->work = ARENA_NEW(&request->arena, struct trim);
    trim->waiting = 1; /* for the store */
    ARRAY_EACH (asked, body->topics) {
        const struct cluster_topic *topic = cluster_topic(&request->broker->cluster, asked->name);
        struct delete_records_response_topic *answers =
            WIRE_PUSH(&request->arena, delete_records_response_topic, response->topics);
        answers->name = asked->name;
        WIRE_FILL(&request->arena, delete_records_response_partition, answers->partitions,
                  asked->partitions.count);
        for (int32_t i = 0; i < asked->partitions.count; i++) {
            struct delete_records_response_partition *answer = &answers->partitions.items[i];
            answer->index = asked->partitions.items[i].index;
            answer->error_code =
                (int16_t)trim_one(request, topic, asked->partitions.items[i].offset, answer);
        }
    }
    request_limit_wait(request, body->timeout_ms, time_out);
    store_sync(request->broker->store, count_down, request);
}
