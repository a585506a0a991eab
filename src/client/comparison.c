#include "client/comparison.h"

#include "client/admin.h"
#include "record/record.h"

#include <inttypes.h>

#define FETCH_BYTES MIB

/* A follower learns a moment after its leader that records are committed. */
#define FETCH_WAIT_MS 100

/* Later versions name topics by id, and have no place for FETCH_ANY_REPLICA. */
#define FETCH_VERSION 12

struct copy {
    int32_t broker;
    bool dropped;
    int64_t offset; /* it has been read up to here */
    struct call *call;
    struct slice rest; /* of the call's records */
    bool in_step;      /* a batch of them has been taken, so the next must follow it */
    bool has_batch;
    struct batch batch;
};

struct comparison {
    struct client *client;
    const struct span *span;
    struct finding *finding;
    void (*advanced)(int64_t count);
    int64_t passed_offset;
    ARRAY(struct copy) copies;
    int64_t floor_offset; /* some copy has nothing below it */
    bool knows_policy;
    bool compacted;
    struct record_reader readers[2];
};

static void drop(struct comparison *comparison, struct copy *copy, enum verdict verdict,
                 int64_t offset)
{
    copy->dropped = true;
    copy->has_batch = false;
    if (verdict > comparison->finding->verdict)
        *comparison->finding = (struct finding){verdict, copy->broker, offset};
}

static bool is_in_sync(const struct comparison *comparison, int32_t broker)
{
    ARRAY_EACH (id, catalog_partition_of(comparison->client, comparison->span)->in_sync)
        if (*id == broker)
            return true;
    return false;
}

static bool wants_batch(const struct comparison *comparison, const struct copy *copy)
{
    return !copy->dropped && !copy->has_batch && copy->offset < comparison->span->to;
}

static void take_batch(struct comparison *comparison, struct copy *copy)
{
    while (wants_batch(comparison, copy) && batch_next(&copy->rest, &copy->batch)) {
        if (!batch_intact(&copy->batch) ||
            copy->batch.base_offset < (copy->in_step ? copy->offset : 0) ||
            copy->batch.base_offset > INT64_MAX - INT32_MAX - 1) {
            drop(comparison, copy, VERDICT_DAMAGED, copy->offset);
        } else if (batch_end_offset(&copy->batch) > copy->offset) {
            copy->has_batch = copy->batch.base_offset < comparison->span->to;
            copy->offset = batch_end_offset(&copy->batch);
            copy->in_step = true;
        }
    }
}

static bool take_answer(struct comparison *comparison, struct copy *copy,
                        const struct fetch_response_partition *answer, struct error *error)
{
    if (answer->error_code == KAFKA_OFFSET_OUT_OF_RANGE &&
        answer->log_start_offset > copy->offset) {
        copy->offset = answer->log_start_offset;
        comparison->floor_offset = MAX(comparison->floor_offset, copy->offset);
        return true;
    }
    if (answer->error_code == KAFKA_CORRUPT_MESSAGE) {
        drop(comparison, copy, VERDICT_DAMAGED, copy->offset);
        return true;
    }
    if (answer->error_code != KAFKA_OFFSET_OUT_OF_RANGE &&
        !call_check_code(answer->error_code, SLICE_NULL, error))
        return false;
    int64_t before = copy->offset;
    copy->rest = answer->records.bytes;
    copy->in_step = false;
    take_batch(comparison, copy);
    if (answer->error_code == KAFKA_NONE && answer->records.bytes.size == 0 &&
        answer->high_watermark >= comparison->span->to)
        copy->offset = comparison->span->to;
    return copy->dropped || copy->offset > before ||
           error_set(error, ERROR_RETRY, "its copy does not go beyond offset %" PRId64, before);
}

static bool fetch(struct comparison *comparison, struct copy *copy, struct error *error)
{
    struct client_node *node = client_node(comparison->client, copy->broker);
    if (node == NULL)
        return error_set(error, ERROR_RETRY, "it is down");
    call_free(copy->call);
    struct call *call = copy->call = call_create(&fetch_api);
    copy->rest = SLICE_NULL;
    call->max_version = FETCH_VERSION;
    struct fetch_request *request = call->request;
    request->replica_id = FETCH_ANY_REPLICA;
    request->min_bytes = 1;
    call->wait_ms = request->max_wait_ms = FETCH_WAIT_MS;
    struct fetch_request_topic *topic =
        WIRE_PUSH(&call->arena, fetch_request_topic, request->topics);
    topic->topic = slice_text(comparison->span->topic);
    struct fetch_request_partition *asked =
        WIRE_PUSH(&call->arena, fetch_request_partition, topic->partitions);
    asked->partition = comparison->span->partition;
    asked->fetch_offset = copy->offset;
    asked->partition_max_bytes = FETCH_BYTES;
    connection_send(&node->data, call);
    while (!call->finished && is_in_sync(comparison, copy->broker)) {
        if (connection_slow(&node->data))
            catalog_refresh(comparison->client);
        client_wait(comparison->client, CLIENT_TICK_MS);
    }
    if (call->failed) {
        *error = call->error;
        return false;
    }
    const struct fetch_response *response = call->response;
    if (response == NULL || response->topics.count != 1 ||
        response->topics.items->partitions.count != 1)
        return error_set(error, ERROR_RETRY, "it says nothing of the partition");
    return take_answer(comparison, copy, response->topics.items->partitions.items, error);
}

/* Afterwards the copy has a batch, or is dropped or at its end. */
static bool advance(struct comparison *comparison, struct copy *copy, struct error *error)
{
    take_batch(comparison, copy);
    for (struct retry retry = {0}; wants_batch(comparison, copy);) {
        if (!is_in_sync(comparison, copy->broker)) {
            drop(comparison, copy, VERDICT_INCOMPLETE, copy->offset);
        } else if (!fetch(comparison, copy, error)) {
            catalog_refresh(comparison->client);
            if (!client_retry(comparison->client, &retry, error))
                return error_wrap(error, "broker %d", copy->broker);
        }
    }
    return true;
}

static bool same_record(const struct record *a, const struct record *b)
{
    return a->timestamp_ms == b->timestamp_ms && slice_equal(a->key, b->key) &&
           slice_equal(a->value, b->value) && !a->value.data == !b->value.data &&
           slice_equal(a->headers, b->headers);
}

/* Whether two batches agree on the offsets that both still hold. */
static bool agree_in_part(struct record_reader readers[2], const struct batch *a,
                          const struct batch *b)
{
    struct error ignored;
    if (!record_reader_open(&readers[0], a, &ignored) ||
        !record_reader_open(&readers[1], b, &ignored))
        return false;
    struct record left;
    struct record right = {.offset = -1};
    while (record_next(&readers[0], &left)) {
        while (right.offset < left.offset)
            if (!record_next(&readers[1], &right))
                return true;
        if (right.offset == left.offset && !same_record(&left, &right))
            return false;
    }
    return true;
}

static bool is_rewritten(const struct batch *batch)
{
    return batch->record_count <= batch->last_offset_delta ||
           (batch->attributes & BATCH_DELETE_HORIZON);
}

/* Compaction drops no record without a key, unless its transaction was aborted. */
static bool can_be_dropped(struct record_reader *reader, const struct batch *batch)
{
    struct error ignored;
    if (batch->attributes & BATCH_TRANSACTIONAL)
        return true;
    bool keyed = record_reader_open(reader, batch, &ignored);
    for (struct record record; keyed && record_next(reader, &record);)
        keyed = record.key.data != NULL;
    return keyed;
}

/* Whether compaction accounts for what `other` has in the place of the batch. A topic that is
 * not compacted now may have been, but then the batches must show it. */
static bool differs_by_compaction(struct comparison *comparison, const struct batch *batch,
                                  const struct copy *other)
{
    if (!other->has_batch)
        return comparison->compacted;
    if (other->batch.base_offset >= batch_end_offset(batch))
        return comparison->compacted || can_be_dropped(&comparison->readers[0], batch);
    return (comparison->compacted || is_rewritten(batch) || is_rewritten(&other->batch)) &&
           agree_in_part(comparison->readers, batch, &other->batch);
}

static bool learn_policy(struct comparison *comparison, struct error *error)
{
    if (comparison->knows_policy)
        return true;
    struct slice policy;
    comparison->knows_policy = admin_read_setting(comparison->client, comparison->span->topic,
                                                  "cleanup.policy", &policy, error);
    comparison->compacted = policy.data && slice_find(policy, slice_text("compact"));
    slice_free(policy);
    return comparison->knows_policy;
}

static bool same_batch(const struct copy *a, const struct copy *b)
{
    return a->has_batch && b->has_batch &&
           slice_equal(batch_bytes(&a->batch), batch_bytes(&b->batch));
}

/* Of two that differ, the one that fewer others agree with; or else the second. */
static struct copy *odd_one(const struct comparison *comparison, struct copy *a, struct copy *b)
{
    int balance = 0;
    ARRAY_EACH (copy, comparison->copies)
        if (copy != a && copy != b)
            balance += same_batch(copy, a) - same_batch(copy, b);
    return balance < 0 ? a : b;
}

/* Holds the batch of `first`, which no other precedes, against the other copies. */
static bool compare_batch(struct comparison *comparison, struct copy *first, struct error *error)
{
    int64_t offset = first->batch.base_offset;
    ARRAY_EACH (other, comparison->copies) {
        if (other == first || other->dropped || first->dropped || same_batch(first, other) ||
            batch_end_offset(&first->batch) <= comparison->floor_offset)
            continue;
        if (!learn_policy(comparison, error))
            return false;
        if (!differs_by_compaction(comparison, &first->batch, other))
            drop(comparison, odd_one(comparison, first, other), VERDICT_DIFFERENT, offset);
    }
    if (first->dropped)
        return true;
    ARRAY_EACH (other, comparison->copies)
        other->has_batch &= other->batch.base_offset != offset;
    return true;
}

static void pass(struct comparison *comparison, int64_t offset)
{
    offset = MIN(MAX(offset, comparison->passed_offset), comparison->span->to);
    comparison->advanced(offset - comparison->passed_offset);
    comparison->passed_offset = offset;
}

static bool compare_all(struct comparison *comparison, struct error *error)
{
    for (;;) {
        struct copy *first = NULL;
        ARRAY_EACH (copy, comparison->copies) {
            if (!advance(comparison, copy, error))
                return false;
            if (copy->has_batch &&
                (first == NULL || copy->batch.base_offset < first->batch.base_offset))
                first = copy;
        }
        pass(comparison, first ? first->batch.base_offset : comparison->span->to);
        if (first == NULL)
            return true;
        if (!compare_batch(comparison, first, error))
            return false;
    }
}

bool comparison_run(struct client *client, const struct span *span, void (*advanced)(int64_t count),
                    struct finding *finding, struct error *error)
{
    struct comparison comparison = {.client = client,
                                    .span = span,
                                    .finding = finding,
                                    .advanced = advanced,
                                    .passed_offset = span->from};
    *finding = (struct finding){VERDICT_SAME, -1, -1};
    const struct catalog_partition *partition = catalog_partition_of(client, span);
    ARRAY_EACH (id, partition->replicas) {
        struct copy *copy = ARRAY_INSERT(comparison.copies,
                                         *id == partition->leader_id ? 0 : comparison.copies.count);
        *copy = (struct copy){.broker = *id, .offset = span->from};
        if (!is_in_sync(&comparison, *id))
            drop(&comparison, copy, VERDICT_INCOMPLETE, -1);
    }
    bool done = compare_all(&comparison, error);
    ARRAY_EACH (copy, comparison.copies)
        call_free(copy->call);
    ARRAY_FREE(comparison.copies);
    record_reader_free(&comparison.readers[0]);
    record_reader_free(&comparison.readers[1]);
    return done || error_wrap(error, "cannot read %s-%d", span->topic, span->partition);
}
