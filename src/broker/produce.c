/* Produce. A request's batches are checked when it arrives,
 * appended at its turn, and answered once they are safe. */
#include "broker/admission.h"
#include "broker/enlisting.h"
#include "broker/guard.h"
#include "broker/peer.h"
#include "broker/redirect.h"
#include "cluster/shippers.h"
#include "record/checksum.h"

#define REFUSED_BATCHES_MAX 1024
/* The loop does this work, for a refused request. It covers a client's usual batch of 1 MB. */
#define CULPRITS_MAX_BYTES (2 * MIB)
#define ABORTABLE_VERSION 11
#define ADDING_VERSION 12

struct part {
    struct partition_wait wait;
    struct request *request;
    struct slice topic;
    struct produce_response_partition *answer;
    struct admission admission;
    struct enlistment enlistment;
};

struct produce {
    struct part *parts;
    int32_t count;
    int32_t checked; /* how many of them a worker has been through */
    bool bulky;
    int32_t waiting;
};

/* Unpacks batches until they come to `room` bytes, and stops before one that fails and may
 * have done so for lack of room. */
static void check_within(struct produce *produce, size_t room)
{
    struct record_reader reader = {0};
    for (; produce->checked < produce->count && room > 0; produce->checked++) {
        struct admission *admission = &produce->parts[produce->checked].admission;
        if (admission->code != KAFKA_NONE || batch_codec(&admission->batch) == CODEC_NONE)
            continue;
        reader.unpacked_max_bytes = MIN(room, BATCH_UNPACKED_MAX_BYTES);
        reader.unpacked.size = 0;
        admission_check_records(admission, &reader);
        if (admission->code != KAFKA_NONE && room < BATCH_UNPACKED_MAX_BYTES) {
            admission_refuse(admission, KAFKA_NONE, NULL);
            break;
        }
        room -= MIN(room, reader.unpacked.size);
    }
    record_reader_free(&reader);
}

static void check_compressed(void *owner)
{
    const struct request *request = owner;
    struct produce *produce = request->work;
    check_within(produce, admission_room(request->frame->size, produce->bulky));
    for (int32_t i = produce->checked; produce->bulky && i < produce->count; i++) {
        struct admission *admission = &produce->parts[i].admission;
        if (admission->code == KAFKA_NONE && batch_codec(&admission->batch) != CODEC_NONE)
            admission_refuse(admission, KAFKA_MESSAGE_TOO_LARGE,
                             "the request's batches unpack to more than 256 MiB");
    }
}

static void on_checked(void *owner)
{
    struct request *request = owner;
    struct produce *produce = request->work;
    if (produce->bulky || produce->checked == produce->count) {
        request_prepared(request);
        return;
    }
    produce->bulky = true;
    job_submit(request->broker->loop, LANE_BULKY, check_compressed, on_checked, request);
}

/* Asked at its turn, and also on arrival, so that nothing is unpacked for one who may not write. */
static enum kafka_error check_rights(const struct part *part)
{
    const struct produce_request *body = part->request->body;
    if ((part->admission.batch.attributes & BATCH_TRANSACTIONAL) &&
        guard_judge(part->request, ACL_WRITE, ACL_TRANSACTIONAL_ID, body->transactional_id) !=
            KAFKA_NONE)
        return KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
    if (!principal_may(part->request, ACL_WRITE, ACL_TOPIC, part->topic))
        return KAFKA_TOPIC_AUTHORIZATION_FAILED;
    return KAFKA_NONE;
}

void produce_prepare(struct request *request)
{
    const struct produce_request *body = request->body;
    struct produce_response *response = request->response;
    struct arena *arena = &request->arena;
    struct produce *produce = request->work = ARENA_NEW(arena, struct produce);
    ARRAY_EACH (topic, body->topics)
        produce->count += topic->partitions.count;
    if (produce->count > CLUSTER_PARTITIONS_MAX) { /* for produce_handle() to refuse */
        request_prepared(request);
        return;
    }
    struct part *part = produce->parts =
        arena_allocate(arena, (size_t)produce->count, sizeof *part);

    bool compressed = false;
    struct record_reader reader = {0};
    WIRE_FILL(arena, produce_response_topic, response->topics, body->topics.count);
    for (int32_t i = 0; i < body->topics.count; i++) {
        const struct produce_request_topic *topic = &body->topics.items[i];
        struct produce_response_topic *answers = &response->topics.items[i];
        answers->name = arena_copy(arena, topic->name);
        WIRE_FILL(arena, produce_response_partition, answers->partitions, topic->partitions.count);
        for (int32_t j = 0; j < topic->partitions.count; j++, part++) {
            part->request = request;
            part->topic = answers->name;
            part->answer = &answers->partitions.items[j];
            part->answer->index = topic->partitions.items[j].index;
            if (slice_is(topic->name, SHIPPERS_TOPIC))
                part->admission.shipper = body->transactional_id;
            admission_parse(&part->admission, topic->partitions.items[j].records.bytes,
                            request->header.version);
            enum kafka_error denial = check_rights(part);
            if (denial != KAFKA_NONE)
                admission_refuse(&part->admission, denial, NULL);
            else if (batch_codec(&part->admission.batch) == CODEC_NONE)
                admission_check_records(&part->admission, &reader);
            else
                compressed |= part->admission.code == KAFKA_NONE;
        }
    }
    if (compressed)
        job_submit(request->broker->loop, LANE_COMPUTE, check_compressed, on_checked, request);
    else
        request_prepared(request);
}

/* A log takes any sequence from a producer that it does not know. So when it has refused
 * a producer's first batch, it must not take the next one, which is already on its way. */
static struct refused_batch *find_refused(const struct part *part)
{
    const struct batch *batch = &part->admission.batch;
    ARRAY_EACH (refused, part->request->peer->refused_batches)
        if (refused->producer_id == batch->producer_id &&
            refused->partition == part->answer->index &&
            refused->producer_epoch == batch->producer_epoch &&
            refused->topic_hash == checksum_of(part->topic))
            return refused;
    return NULL;
}

static void track_refusal(const struct part *part, enum kafka_error code)
{
    struct peer *peer = part->request->peer;
    const struct batch *batch = &part->admission.batch;
    struct refused_batch *refused = find_refused(part);
    if (code == KAFKA_NONE && refused) {
        *refused = peer->refused_batches.items[--peer->refused_batches.count];
    } else if (code != KAFKA_NONE && !refused && batch->producer_id >= 0) {
        if (peer->refused_batches.count == REFUSED_BATCHES_MAX)
            ARRAY_REMOVE(peer->refused_batches, 0, 1);
        *ARRAY_PUSH(peer->refused_batches) = (struct refused_batch){
            batch->producer_id, checksum_of(part->topic), part->answer->index, batch->base_sequence,
            batch->producer_epoch};
    }
}

static enum kafka_error check_sequence(const struct part *part, const struct partition *partition,
                                       const struct producer_batch **original)
{
    const struct batch *batch = &part->admission.batch;
    const struct producers *producers = &partition->log->producers;
    const struct refused_batch *refused = find_refused(part);
    /* In the newer flow each transaction numbers its batches from 0. */
    bool begins_at_zero =
        batch->attributes & BATCH_TRANSACTIONAL && part->request->header.version >= ADDING_VERSION;
    if ((begins_at_zero ? batch->base_sequence > 0
                        : refused && refused->sequence < batch->base_sequence) &&
        producers_find(producers, batch->producer_id) == NULL)
        return KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER;
    enum kafka_error code = producers_check(producers, batch, original);
    return code == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER ? partition_refuse_beyond(partition, code)
                                                      : code;
}

static enum kafka_error check_transaction(const struct part *part,
                                          const struct partition *partition)
{
    const struct batch *batch = &part->admission.batch;
    if (!(batch->attributes & BATCH_TRANSACTIONAL))
        return KAFKA_NONE;
    if (((const struct produce_request *)part->request->body)->transactional_id.data == NULL)
        return KAFKA_INVALID_TXN_STATE;
    enum kafka_error code =
        enlistment_check(&part->enlistment, partition, batch->producer_id, batch->producer_epoch);
    if (code == KAFKA_INVALID_TXN_STATE && part->request->header.version >= ABORTABLE_VERSION)
        return KAFKA_TRANSACTION_ABORTABLE;
    /* Not every client would try a batch again after a coordinator's error. */
    return code == KAFKA_COORDINATOR_NOT_AVAILABLE ? KAFKA_NOT_ENOUGH_REPLICAS : code;
}

static void finish_part(struct part *part, enum kafka_error code)
{
    struct request *request = part->request;
    part->answer->error_code = (int16_t)code;
    if (code == KAFKA_NONE)
        return;
    part->answer->base_offset = part->answer->log_append_time_ms = -1;
    redirect(request, cluster_topic(&request->broker->cluster, part->topic), part->answer->index,
             code, &part->answer->current_leader,
             (wire_array *)&((struct produce_response *)request->response)->node_endpoints);
}

static void on_wait_over(struct partition_wait *wait, enum kafka_error code)
{
    struct part *part = (struct part *)wait;
    finish_part(part, code);
    if (code != KAFKA_NONE) /* it may be cut off, and this broker lead again */
        track_refusal(part, code);
    if (--((struct produce *)part->request->work)->waiting == 0)
        request_respond(part->request);
}

static enum kafka_error find_partition(struct part *part, int16_t acks,
                                       struct partition **partition)
{
    const struct broker *broker = part->request->broker;
    if (acks < KAFKA_ACKS_ALL || acks > KAFKA_ACKS_LEADER)
        return KAFKA_INVALID_REQUIRED_ACKS;
    enum kafka_error code = check_rights(part);
    if (code != KAFKA_NONE)
        return code;
    if (slice_is(part->topic, SHIPPERS_TOPIC) && !part->admission.owned &&
        !principal_may_on_cluster(part->request, ACL_ALTER))
        return KAFKA_TOPIC_AUTHORIZATION_FAILED;
    if (cluster_topic_is_internal(part->topic))
        return KAFKA_INVALID_TOPIC;
    code = partition_find(broker, cluster_topic(&broker->cluster, part->topic), part->answer->index,
                          -1, false, partition);
    if (code == KAFKA_UNKNOWN_TOPIC_OR_PARTITION &&
        !kafka_topic_name_check(part->topic, &(struct error){0})) {
        part->admission.why = "that is not a topic name";
        return KAFKA_INVALID_TOPIC;
    }
    /* With acks=0 nobody would try again, so those are taken for as long as it leads. */
    if (code == KAFKA_NONE && broker->stage > STAGE_SERVING && acks != KAFKA_ACKS_NONE)
        return KAFKA_NOT_LEADER_OR_FOLLOWER;
    if (code == KAFKA_NONE && acks == KAFKA_ACKS_ALL &&
        !leader_has_enough_in_sync(&(*partition)->leader))
        return KAFKA_NOT_ENOUGH_REPLICAS;
    return code;
}

static void append_part(struct part *part, int16_t acks)
{
    struct admission *admission = &part->admission;
    struct partition *partition = NULL;
    const struct producer_batch *original = NULL;
    if (admission->code != KAFKA_NONE ||
        (admission->code = find_partition(part, acks, &partition)) != KAFKA_NONE)
        return;
    part->answer->log_start_offset = partition->log->start_offset;
    admission_finish(admission, &partition->topic->config);
    if (admission->code != KAFKA_NONE ||
        (admission->code = check_sequence(part, partition, &original)) != KAFKA_NONE)
        return;
    if (original) {
        admission->batch.base_offset = original->base_offset;
        admission->batch.max_timestamp_ms = original->max_timestamp_ms;
    } else if ((admission->code = check_transaction(part, partition)) != KAFKA_NONE ||
               (admission->code = partition_append(partition, &admission->batch,
                                                   admission->bytes)) != KAFKA_NONE) {
        return;
    }
    part->answer->base_offset = admission->batch.base_offset;
    if (admission->batch.attributes & BATCH_LOG_APPEND_TIME)
        part->answer->log_append_time_ms = admission->batch.max_timestamp_ms;

    /* A retry waits as well: the first try may not be safe yet. */
    part->wait = (struct partition_wait){.offset = batch_end_offset(&admission->batch),
                                         .done = on_wait_over};
    if (acks != KAFKA_ACKS_NONE)
        ((struct produce *)part->request->work)->waiting += partition_await(
            partition, acks == KAFKA_ACKS_ALL ? WAIT_COMMITTED : WAIT_SAFE, &part->wait);
}

static void time_out(struct request *request)
{
    const struct produce *produce = request->work;
    for (int32_t i = 0; i < produce->count; i++)
        partition_give_up(&produce->parts[i].wait);
}

static void refuse_part(struct part *part, bool complain)
{
    const struct admission *admission = &part->admission;
    finish_part(part, admission->code);
    part->answer->error_message = slice_text(admission->why);
    if (complain && admission->why)
        request_complain(part->request, "refused a batch for %.*s-%d: %s", SLICE_PRINT(part->topic),
                         part->answer->index, admission->why);
}

static void append_all(struct request *request)
{
    const struct produce_request *body = request->body;
    struct produce *produce = request->work;
    bool failed = false;
    size_t room_bytes = CULPRITS_MAX_BYTES;
    produce->waiting = 1; /* for this loop, since a later append can end an earlier part's wait */
    for (struct part *part = produce->parts; part < produce->parts + produce->count; part++) {
        append_part(part, body->acks);
        track_refusal(part, part->admission.code);
        if (part->admission.code != KAFKA_NONE) {
            refuse_part(part, !failed);
            admission_name_culprits(&part->admission, &room_bytes, part->answer, &request->arena);
            failed = true;
        }
    }
    if (body->acks == KAFKA_ACKS_NONE) {
        request_drop(request, failed); /* closing is the only way to tell it */
    } else if (--produce->waiting == 0) {
        request_respond(request);
    } else {
        request_limit_wait(request, body->timeout_ms, time_out);
        request_step_aside(request);
    }
}

void produce_handle(struct request *request)
{
    const struct produce_request *body = request->body;
    const struct produce *produce = request->work;
    if (produce->count > CLUSTER_PARTITIONS_MAX) {
        request_complain(request, "a produce request has too many entries");
        request_drop(request, true);
        return;
    }
    if (body->transactional_id.data == NULL) {
        append_all(request);
        return;
    }
    struct inquiry *inquiry =
        inquiry_create(request, body->transactional_id, request->header.version >= ADDING_VERSION);
    for (struct part *part = produce->parts; part < produce->parts + produce->count; part++) {
        const struct batch *batch = &part->admission.batch;
        struct partition *partition;
        if (part->admission.code == KAFKA_NONE && batch->attributes & BATCH_TRANSACTIONAL &&
            find_partition(part, body->acks, &partition) == KAFKA_NONE)
            inquiry_include(inquiry, &part->enlistment, partition, batch->producer_id,
                            batch->producer_epoch);
    }
    inquiry_send(inquiry, append_all);
}
