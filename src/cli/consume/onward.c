#include "cli/consume/onward.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/grant.h"
#include "client/transaction.h"

#include <inttypes.h>
#include <stdio.h>

/* No command runs inside a transaction, so they are short. If a stage dies and none takes its
 * seat, the readers of its output wait this long. */
#define TRANSACTION_MS (10 * SECOND_MS)

static const struct producer_options producer_options = {.acks = KAFKA_ACKS_ALL,
                                                         .batch_bytes = PRODUCER_BATCH_BYTES};

static struct transaction *transaction_of(const struct onward *onward, const struct seat *seat)
{
    char *group = text_percent(slice_text(onward->share->group));
    char *id = memory_printf(GRANT_STAGE_PREFIX "%s:%s", group, seat->name);
    memory_free(group);
    struct transaction *transaction =
        transaction_create(onward->client, id, TRANSACTION_MS, &producer_options);
    memory_free(id);
    return transaction;
}

/* If this fails, the dead member's transaction ends at its timeout. */
static void fence(void *owner, const struct seat *seat)
{
    struct transaction *transaction = transaction_of(owner, seat);
    struct error ignored;
    transaction_start(transaction, &ignored);
    transaction_destroy(transaction);
}

bool onward_open(struct onward *onward, struct error *error)
{
    struct member *member = &onward->share->member;
    if (onward->into == NULL && onward->dead_letter == NULL)
        return true;
    onward->client = client_create_beside(onward->share->client);
    if (onward->into) {
        member->sweep.found_dead = fence;
        member->sweep.owner = onward;
        onward->share->transactional = true;
        onward->transaction = transaction_of(onward, &member->seat);
        transaction_expect_no_rival(onward->transaction); /* a seat has one process */
        onward->producer = transaction_producer(onward->transaction);
        if (!transaction_start(onward->transaction, error))
            return false;
        onward->plan.topic = producer_open(onward->producer, onward->into, error);
        if (onward->plan.topic == NULL)
            return false;
    } else {
        onward->producer = producer_create(onward->client, &producer_options);
    }
    if (onward->dead_letter)
        onward->dead_topic = producer_open(onward->producer, onward->dead_letter, error);
    return onward->dead_letter == NULL || onward->dead_topic != NULL;
}

void onward_close(struct onward *onward)
{
    if (onward->transaction)
        transaction_destroy(onward->transaction);
    else if (onward->producer)
        producer_destroy(onward->producer);
    if (onward->client)
        client_destroy(onward->client);
    feed_plan_free(&onward->plan);
}

/* The poll is how a producer that only adds and flushes comes to use new partitions. */
bool onward_begin(struct onward *onward, struct error *error)
{
    return (onward->transaction == NULL || transaction_begin(onward->transaction, error)) &&
           (onward->producer == NULL || producer_poll(onward->producer, error));
}

/* Records without keys stay together, and so in order. */
static int32_t partition_for(const struct producer_topic *topic, const struct span *source,
                             bool keyed)
{
    return keyed ? PRODUCER_ANY_PARTITION : source->partition % producer_partition_count(topic);
}

static bool add(struct producer_topic *topic, const char *name, const struct span *source,
                const struct record *record, struct error *error)
{
    if (producer_add(topic, partition_for(topic, source, record->key.data), record, error))
        return true;
    error_prefix(error, "cannot send it to topic %s", name);
    return parcel_blame(source, record->offset, error);
}

bool onward_copy(struct onward *onward, const struct span *source, const struct record *record,
                 struct error *error)
{
    return add(onward->plan.topic, onward->into, source, record, error);
}

bool onward_feed(struct onward *onward, const struct span *source, struct spool *output,
                 struct error *error)
{
    struct feed_plan *plan = &onward->plan;
    plan->partition = partition_for(plan->topic, source,
                                    plan->intake.json || plan->intake.key_separator.size > 0);
    struct feed feed;
    feed_start(&feed, plan, "the command's output");
    bool sound = true;
    while (sound && !feed.splitter.ended) {
        struct buffer *bytes = splitter_buffer(&feed.splitter);
        size_t before = bytes->size;
        sound = spool_read(output, bytes, error);
        feed.splitter.ended = bytes->size == before;
        sound = sound && feed_drain(&feed, error) && producer_poll(onward->producer, error);
    }
    feed_free(&feed);
    return sound;
}

bool onward_reject(struct onward *onward, const struct span *source, const struct record *record,
                   struct error *error)
{
    char origin[KAFKA_TOPIC_NAME_MAX + 40];
    snprintf(origin, sizeof origin, "%s/%d/%" PRId64, source->topic, source->partition,
             record->offset);
    struct buffer headers = {0};
    buffer_append(&headers, record->headers);
    builder_encode_header(&headers,
                          (struct record_header){slice_text("mq.origin"), slice_text(origin)});
    struct record marked = *record;
    marked.headers = buffer_slice(&headers);
    marked.header_count++;
    bool added = add(onward->dead_topic, onward->dead_letter, source, &marked, error);
    buffer_free(&headers);
    return added;
}

static bool add_positions(struct onward *onward, struct error *error)
{
    const struct share *share = onward->share;
    struct arena arena = {0};
    struct txn_offset_commit_request message = {.group_id = slice_text(share->group),
                                                .generation_id = share->member.generation,
                                                .member_id = slice_text(share->member.id),
                                                .instance_id =
                                                    slice_text(share->member.seat.instance_id)};
    ARRAY_EACH (claim, share->claims) {
        const char *name = claim->span.topic;
        if (claim->done == claim->committed)
            continue;
        if (message.topics.count == 0 ||
            strcmp((const char *)ARRAY_LAST(message.topics).name.data, name) != 0)
            *WIRE_PUSH(&arena, txn_offset_commit_request_topic, message.topics) =
                (struct txn_offset_commit_request_topic){
                    .name = slice_text(name), .read_from = catalog_id_of(share->client, name)};
        *WIRE_PUSH(&arena, txn_offset_commit_request_partition,
                   ARRAY_LAST(message.topics).partitions) =
            (struct txn_offset_commit_request_partition){claim->span.partition, claim->done, -1,
                                                         slice_text("")};
    }
    bool added = transaction_add_offsets(onward->transaction, &message, error);
    arena_free(&arena);
    return added;
}

/* The next round reads the position from the cluster, so it does not matter how this one ended. */
static bool start_anew(struct onward *onward, struct error *error)
{
    struct share *share = onward->share;
    enum transaction_trouble trouble = transaction_trouble(onward->transaction);
    if (trouble == TRANSACTION_REBALANCED) {
        share->member.state = MEMBER_OUT;
        return transaction_abort(onward->transaction, error);
    }
    if (share->follow && (trouble == TRANSACTION_EXPIRED || error->kind == ERROR_RETRY)) {
        share->source.warn("%s; going on from the group's position", error->message);
        member_recall(&share->member);
        return transaction_start(onward->transaction, error);
    }
    struct error later;
    transaction_abort(onward->transaction, &later);
    return false;
}

bool onward_commit(struct onward *onward, bool sound, struct error *error)
{
    struct share *share = onward->share;
    if (onward->transaction == NULL)
        return sound && (onward->producer == NULL || producer_flush(onward->producer, error)) &&
               share_commit(share, error);
    sound = sound && add_positions(onward, error) &&
            transaction_commit(onward->transaction, error) == TRANSACTION_COMMITTED;
    ARRAY_EACH (claim, share->claims)
        claim->done = claim->committed = sound ? claim->done : claim->committed;
    if (sound)
        client_recovered(onward->client);
    return sound || start_anew(onward, error);
}

bool onward_abandon(struct onward *onward, struct error *error)
{
    return transaction_abort(onward->transaction, error) ||
           transaction_start(onward->transaction, error);
}
