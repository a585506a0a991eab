#include "client/selection.h"

#include "base/table.h"
#include "wire/kafka.h"

#include <inttypes.h>

bool selection_add_topic(struct source *source, const char *topic, int32_t partition,
                         struct spans *spans, struct error *error)
{
    int32_t count;
    if (!source->count_partitions(source, topic, &count, error))
        return false;
    if (partition >= count)
        return error_set(error, ERROR_FAILED, "topic %s has no partition %d; its last is %d", topic,
                         partition, count - 1);
    for (int32_t i = 0; i < count; i++)
        if (partition == SELECTION_ALL_PARTITIONS || partition == i)
            *ARRAY_PUSH(spans->list) = (struct span){.topic = topic, .partition = i};
    return true;
}

bool selection_add_topics(struct source *source, char *const *topics, int32_t count,
                          int32_t partition, struct spans *spans, struct error *error)
{
    struct table seen = {0};
    bool added = true;
    for (int32_t i = 0; added && i < count; i++) {
        if (table_get(&seen, slice_text(topics[i])))
            continue;
        table_put(&seen, slice_text(topics[i]), topics[i]);
        added = selection_add_topic(source, topics[i], partition, spans, error);
    }
    table_free(&seen);
    return added;
}

bool selection_check_offset(const struct span *span, int64_t offset, int64_t end,
                            struct error *error)
{
    return offset <= end ||
           error_set(error, ERROR_FAILED,
                     "offset %" PRId64 " is beyond the end of topic %s, partition %d, "
                     "which is at %" PRId64,
                     offset, span->topic, span->partition, end);
}

static bool resolve(struct source *source, const struct spans *spans, struct position position,
                    const int64_t *ends, int64_t *offsets, struct error *error)
{
    bool asked = position.kind == POSITION_BEGINNING || position.kind == POSITION_TIME;
    int64_t time_ms = position.kind == POSITION_TIME ? position.value : KAFKA_TIME_EARLIEST;
    if (asked && !source->look_up(source, spans, time_ms, offsets, error))
        return false;
    for (int32_t i = 0; i < spans->list.count; i++) {
        const struct span *span = &spans->list.items[i];
        if (position.kind == POSITION_OFFSET &&
            !selection_check_offset(span, position.value, ends[i], error))
            return false;
        if (position.kind == POSITION_OFFSET)
            offsets[i] = position.value;
        else if (!asked || offsets[i] < 0 || offsets[i] > ends[i])
            offsets[i] = ends[i];
    }
    return true;
}

bool selection_resolve(struct source *source, struct position from, struct position to,
                       struct spans *spans, struct error *error)
{
    size_t count = (size_t)spans->list.count;
    int64_t *ends = memory_zeroed(3 * count, sizeof *ends);
    int64_t *froms = ends + count;
    int64_t *tos = froms + count;
    bool resolved = source->look_up(source, spans, KAFKA_TIME_LATEST, ends, error) &&
                    resolve(source, spans, from, ends, froms, error) &&
                    resolve(source, spans, to, ends, tos, error);
    for (size_t i = 0; resolved && i < count; i++) {
        struct span *span = &spans->list.items[i];
        span->from = froms[i];
        span->to = MAX(tos[i], froms[i]);
        span->from_beginning = from.kind == POSITION_BEGINNING;
    }
    memory_free(ends);
    return resolved;
}
