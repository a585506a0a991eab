/* After an unclean election a source can lose records and grow past the copy's end again, which
 * offsets alone do not show. Its leader epochs do. So each batch of the copy carries the epoch that
 * it had on the source, in the place of the sequence number that it has no use for. */
#include "cli/mirror/mirror_state.h"
#include "client/consumer.h"
#include "client/lookup.h"

#include <inttypes.h>

/* It saves reading the target's last batch again. */
struct end {
    struct end_key {
        struct uuid topic_id;
        int64_t partition;
        int64_t offset;
    } key;
    int32_t epoch;
};

static struct end_key key_of(const struct mirror_lane *lane)
{
    return (struct end_key){lane->target->id, lane->span.partition, lane->sent_offset};
}

void mirror_remember_ends(struct mirror *mirror)
{
    TABLE_EACH (end, &mirror->ends, struct end)
        memory_free(end);
    table_free(&mirror->ends);
    for (int32_t i = 0; i < mirror->spans.list.count; i++) {
        const struct mirror_lane *lane = mirror_lane_at(mirror, i);
        if (lane->target == NULL || lane->away || lane->sent_epoch < 0)
            continue;
        struct end *end = memory_copy(&(struct end){key_of(lane), lane->sent_epoch}, sizeof *end);
        table_put(&mirror->ends, SLICE_OF(end->key), end);
    }
}

static void take_epoch(const struct mirror *mirror, const struct parcel *parcel)
{
    const struct mirror_topic *topic = table_get(&mirror->topics, slice_text(parcel->span.topic));
    struct mirror_lane *lane = &topic->lanes[parcel->span.partition];
    struct batch batch;
    for (struct slice rest = parcel->batches; batch_next(&rest, &batch);)
        if (batch_end_offset(&batch) == lane->sent_offset)
            lane->sent_epoch = batch.base_sequence;
}

static bool recall_epochs(struct mirror *mirror, struct error *error)
{
    struct source *copy = consumer_open(mirror->target, &(struct source_options){.sampling = true});
    for (int32_t i = 0; i < mirror->spans.list.count; i++) {
        struct mirror_lane *lane = mirror_lane_at(mirror, i);
        if (lane->away || lane->sent_offset == 0)
            continue;
        struct end_key key = key_of(lane);
        const struct end *end = table_get(&mirror->ends, SLICE_OF(key));
        if (end)
            lane->sent_epoch = end->epoch;
        else
            copy->assign(copy, &(struct span){.topic = lane->span.topic,
                                              .partition = lane->span.partition,
                                              .from = lane->sent_offset - 1,
                                              .to = lane->sent_offset,
                                              .from_beginning = true});
    }
    enum source_status status;
    for (struct parcel *parcel; (status = copy->next(copy, true, &parcel, error)) == SOURCE_READY;
         parcel_free(parcel))
        take_epoch(mirror, parcel);
    copy->close(copy);
    return status == SOURCE_END || mirror_blame_target(error);
}

/* `end` is of the source's latest epoch that is not after the copy's last. */
static bool check_lane(struct mirror *mirror, struct span span, struct lookup_epoch end,
                       struct error *error)
{
    const struct mirror_topic *topic = table_get(&mirror->topics, slice_text(span.topic));
    struct mirror_lane *lane = &topic->lanes[span.partition];
    /* Compaction can take a whole epoch away. */
    bool unheard_of = end.epoch < lane->sent_epoch && topic->patience_ms < 0;
    if (end.offset >= 0 && (end.offset < lane->sent_offset || unheard_of))
        return error_set(error, ERROR_DATA,
                         "%s-%d: the source has lost records before offset %" PRId64
                         " that were copied, and has others in their place; promote the copy, or "
                         "delete it and mirror it again",
                         span.topic, span.partition, lane->sent_offset);
    if (lane->span.from == lane->sent_offset) {
        lane->span.follows_epoch = true;
        lane->span.epoch = lane->read_epoch = lane->sent_epoch;
    }
    return true;
}

bool mirror_check_history(struct mirror *mirror, struct error *error)
{
    if (!recall_epochs(mirror, error))
        return false;
    struct spans spans = {0};
    struct lookup_epoch *ends =
        arena_allocate(&mirror->arena, (size_t)mirror->spans.list.count, sizeof *ends);
    for (int32_t i = 0; i < mirror->spans.list.count; i++) {
        const struct mirror_lane *lane = mirror_lane_at(mirror, i);
        if (lane->away || lane->sent_epoch < 0)
            continue;
        ends[spans.list.count].epoch = lane->sent_epoch;
        *ARRAY_PUSH(spans.list) = lane->span;
    }
    bool sound =
        lookup_epoch_ends(mirror->source, &spans, ends, error) || mirror_blame_source(error);
    for (int32_t i = 0; sound && i < spans.list.count; i++)
        sound = check_lane(mirror, spans.list.items[i], ends[i], error);
    ARRAY_FREE(spans.list);
    return sound;
}
