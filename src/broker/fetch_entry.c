#include "broker/fetch_entry.h"

#include "broker/peer.h"
#include "broker/redirect.h"
#include "replica/divergence.h"

#define REDIRECT_VERSION 16

static const struct cluster_topic *find_topic(const struct fetch_entry *entry,
                                              const struct cluster *cluster)
{
    if (entry->partition)
        return entry->partition->topic;
    struct slice topic = fetch_entry_topic(entry);
    return table_get(entry->session->by_id ? &cluster->topics_by_id : &cluster->topics_by_name,
                     topic);
}

static enum kafka_error find_partition(struct fetch_entry *entry, const struct request *request)
{
    const struct fetch_request *body = request->body;
    const struct cluster_topic *topic = find_topic(entry, &request->broker->cluster);
    if (topic == NULL && entry->session->by_id)
        return KAFKA_UNKNOWN_TOPIC_ID;
    if (entry->session->of_follower || body->replica_id >= 0) {
        if (!request->peer->principal.daemon)
            return KAFKA_CLUSTER_AUTHORIZATION_FAILED;
    } else if (!principal_may(request, ACL_READ, ACL_TOPIC,
                              topic ? slice_text(topic->name) : fetch_entry_topic(entry))) {
        return KAFKA_TOPIC_AUTHORIZATION_FAILED;
    }
    struct partition *partition;
    enum kafka_error code = partition_find(request->broker, topic, entry->asked.partition,
                                           entry->asked.current_leader_epoch,
                                           body->replica_id == FETCH_ANY_REPLICA, &partition);
    if (code == KAFKA_NONE && entry->partition == NULL) {
        entry->partition = partition;
        list_append(&partition->watches, &entry->watch.link);
    }
    return code;
}

static int64_t refuse(struct fetch_entry *entry, enum kafka_error code)
{
    entry->answer.error_code = (int16_t)code;
    return -1;
}

static void describe_log(struct fetch_response_partition *answer, const struct log *log)
{
    answer->high_watermark = log->committed_offset;
    answer->last_stable_offset = log_stable_offset(log);
    answer->log_start_offset = log->start_offset;
}

static int64_t examine_follower(struct fetch_entry *entry, const struct fetch_request *body)
{
    struct partition *partition = entry->partition;
    const struct fetch_request_partition *asked = &entry->asked;
    struct follower_progress *follower =
        leader_follower(&partition->leader, body->replica_state.replica_id);
    if (follower == NULL || asked->current_leader_epoch < 0)
        return refuse(entry, KAFKA_NOT_LEADER_OR_FOLLOWER);
    if (entry->asked_anew)
        partition_follower_fetched(partition, follower, body->replica_state.replica_epoch,
                                   MIN(asked->safe_offset, asked->fetch_offset),
                                   asked->log_start_offset);
    entry->asked_anew = false;
    const struct log *log = partition->log;
    describe_log(&entry->answer, log);
    entry->answer.everywhere_offset = log->everywhere_offset;
    entry->answer.purged_offset = MIN(log->purged_offset, log->end_offset);
    return log->end_offset;
}

int64_t fetch_entry_examine(struct fetch_entry *entry, struct request *request)
{
    const struct fetch_request *body = request->body;
    const struct fetch_request_partition *asked = &entry->asked;
    struct fetch_response_partition *answer = &entry->answer;
    wire_init(fetch_response_partition_type(), answer);
    answer->index = asked->partition;
    if (body->isolation_level != KAFKA_READ_COMMITTED)
        answer->aborted_transactions.count = WIRE_NULL_ARRAY;
    enum kafka_error code = find_partition(entry, request);
    if (code != KAFKA_NONE)
        return refuse(entry, code);

    const struct log *log = entry->partition->log;
    describe_log(answer, log);
    if (asked->fetch_offset < log->start_offset)
        return refuse(entry, KAFKA_OFFSET_OUT_OF_RANGE);
    struct epoch_start agreed;
    if (divergence_find(&log->epochs, log->end_offset, asked->last_fetched_epoch,
                        asked->fetch_offset, &agreed)) {
        answer->diverging_epoch =
            (struct fetch_response_diverging_epoch){agreed.epoch, agreed.offset};
        return -1;
    }
    /* Between the high watermark and the end is not out of range: an earlier leader may have shown
     * it. */
    if (asked->fetch_offset > log->end_offset)
        return refuse(entry,
                      entry->session->of_follower
                          ? KAFKA_OFFSET_OUT_OF_RANGE
                          : partition_refuse_beyond(entry->partition, KAFKA_OFFSET_OUT_OF_RANGE));
    if (entry->session->of_follower)
        return examine_follower(entry, body);
    return body->isolation_level == KAFKA_READ_COMMITTED ? answer->last_stable_offset
                                                         : answer->high_watermark;
}

static void add_arrivals(struct fetch_response_partition *answer, const struct arrivals *arrivals,
                         const struct log_read *read, struct arena *arena)
{
    for (int32_t i = ARRAY_RANK(arrivals->spans, end_offset, read->offset);
         i < arrivals->spans.count; i++) {
        const struct arrival *span = &arrivals->spans.items[i];
        *WIRE_PUSH(arena, fetch_response_arrival, answer->arrivals) =
            (struct fetch_response_arrival){span->end_offset, span->last_ms};
        if (span->end_offset >= read->end_offset)
            break;
    }
}

void fetch_entry_add_records(struct fetch_entry *entry, struct request *request,
                             const struct log_read *read)
{
    const struct fetch_request *body = request->body;
    const struct log *log = entry->partition->log;
    struct fetch_response_partition *answer = &entry->answer;
    answer->records.source = read->source;
    answer->has_gaps = entry->session->of_follower && read->has_gaps;
    if (entry->session->of_follower || body->wants_arrivals)
        add_arrivals(answer, &log->arrivals, read, &request->arena);
    if (body->isolation_level == KAFKA_READ_COMMITTED)
        for (const struct transaction_span *span = NULL;
             (span =
                  producers_next_aborted(&log->producers, read->offset, read->end_offset, span));)
            *WIRE_PUSH(&request->arena, fetch_response_aborted_transaction,
                       answer->aborted_transactions) =
                (struct fetch_response_aborted_transaction){span->producer_id, span->first_offset};
}

bool fetch_entry_has_news(const struct fetch_entry *entry)
{
    const struct fetch_response_partition *answer = &entry->answer;
    return answer->error_code != KAFKA_NONE || answer->records.source ||
           answer->diverging_epoch.end_offset >= 0 ||
           answer->high_watermark != entry->told_committed_offset ||
           answer->last_stable_offset != entry->told_stable_offset ||
           answer->everywhere_offset != entry->told_everywhere_offset ||
           answer->log_start_offset != entry->told_start_offset;
}

static bool is_topic(const struct fetch_response_topic *answers, const struct fetch_entry *entry)
{
    return slice_equal(entry->session->by_id ? SLICE_OF(answers->topic_id) : answers->topic,
                       fetch_entry_topic(entry));
}

static void count_sent(const struct fetch_entry *entry, struct broker *broker)
{
    int64_t size_bytes = (int64_t)entry->answer.records.source->size;
    if (entry->session->of_follower)
        broker->meters.replicated_bytes += size_bytes;
    else if (entry->partition) /* it may have gone since the read */
        entry->partition->meter->volume.bytes_out += size_bytes;
}

void fetch_entry_tell(struct fetch_entry *entry, struct request *request)
{
    struct fetch_response *response = request->response;
    struct arena *arena = &request->arena;
    if (response->topics.count == 0 || !is_topic(&ARRAY_LAST(response->topics), entry)) {
        struct fetch_response_topic *answers =
            WIRE_PUSH(arena, fetch_response_topic, response->topics);
        struct slice topic = fetch_entry_topic(entry);
        if (entry->session->by_id)
            memcpy(&answers->topic_id, topic.data, topic.size);
        else
            answers->topic = arena_copy(arena, topic);
    }
    if (entry->answer.error_code != KAFKA_NONE && request->header.version >= REDIRECT_VERSION)
        redirect(request, find_topic(entry, &request->broker->cluster), entry->answer.index,
                 entry->answer.error_code, &entry->answer.current_leader,
                 (wire_array *)&response->node_endpoints);
    WIRE_PUSH_VALUE(arena, ARRAY_LAST(response->topics).partitions, entry->answer);
    entry->told_committed_offset = entry->answer.high_watermark;
    entry->told_stable_offset = entry->answer.last_stable_offset;
    entry->told_start_offset = entry->answer.log_start_offset;
    entry->told_everywhere_offset = entry->answer.everywhere_offset;
    if (entry->answer.records.source)
        count_sent(entry, request->broker);
    entry->answer.records.source = NULL;
}
