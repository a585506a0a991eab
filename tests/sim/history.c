#include "sim/history.h"

#include "record/record.h"

#include <inttypes.h>

struct sighting {
    struct mark mark;
    int64_t offset; /* the latest */
};

void history_write_value(struct buffer *value, struct mark mark, size_t size)
{
    buffer_printf(value, "%d.%d.%" PRId64 ".", mark.writer, mark.number, mark.made_ms);
    memset(buffer_extend(value, size), 'x', size);
}

static struct mark read_value(struct slice value)
{
    int64_t numbers[3];
    struct slice part;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        CHECK(slice_split(&value, '.', &part) && slice_to_int64(part, &numbers[i]));
    return (struct mark){(int32_t)numbers[0], (int32_t)numbers[1], numbers[2]};
}

static bool may_be_gone(const struct history *history, int64_t offset)
{
    if (offset < history->trim_offset)
        return true;
    return history->retention_ms >= 0 &&
           (offset >= history->marks.count ||
            history->marks.items[offset].made_ms <= clock_steady_ms() - history->retention_ms);
}

bool history_may_have_deleted(const struct history *history, struct mark mark)
{
    const struct sighting *sighting = table_get(&history->offsets, SLICE_OF(mark));
    if (sighting)
        return may_be_gone(history, sighting->offset);
    /* It could stand wherever nobody has looked. */
    for (int32_t offset = 0; offset < history->marks.count; offset++)
        if (history->marks.items[offset].writer == 0 && may_be_gone(history, offset))
            return true;
    return may_be_gone(history, history->marks.count);
}

void history_enter(struct history *history, int64_t offset, struct mark mark)
{
    if (history->unsure)
        return;
    while (history->marks.count <= offset)
        ARRAY_PUSH(history->marks);
    struct mark *known = &history->marks.items[offset];
    if (known->writer != 0 && !slice_equal(SLICE_OF(*known), SLICE_OF(mark)))
        HISTORY_FAIL(history, "offset %" PRId64 " was record %d.%d, and now is %d.%d", offset,
                     known->writer, known->number, mark.writer, mark.number);
    *known = mark;

    struct sighting *sighting = table_get(&history->offsets, SLICE_OF(mark));
    if (sighting == NULL) {
        sighting = ARENA_NEW(&fleet.arena, struct sighting);
        *sighting = (struct sighting){mark, offset};
        table_put(&history->offsets, SLICE_OF(sighting->mark), sighting);
    }
    /* A replica that never copied a deleted record cannot know a retry of it. */
    if (sighting->offset != offset && !may_be_gone(history, MIN(offset, sighting->offset)))
        HISTORY_FAIL(history, "record %d.%d is at both %" PRId64 " and %" PRId64, mark.writer,
                     mark.number, sighting->offset, offset);
    sighting->offset = MAX(sighting->offset, offset);
}

void history_enter_batch(void *history, const struct batch *batch)
{
    struct record_reader reader = {0};
    struct error error;
    CHECK(batch_intact(batch));
    CHECK_OK(record_reader_open(&reader, batch, &error));
    for (struct record record; record_next(&reader, &record);)
        history_enter(history, record.offset, read_value(record.value));
    record_reader_free(&reader);
}

void history_check_start(const struct history *history, int64_t offset)
{
    if (offset > 0 && !history->unsure && !may_be_gone(history, offset - 1))
        HISTORY_FAIL(history, "the records below %" PRId64 " are gone too soon", offset);
}

static const struct mark *previous_of(const struct history *history, int32_t offset)
{
    for (int32_t at = offset - 1; at >= 0 && !may_be_gone(history, at); at--)
        if (history->marks.items[at].writer == history->marks.items[offset].writer)
            return &history->marks.items[at];
    return NULL;
}

void history_check_order(const struct history *history)
{
    for (int32_t offset = 0; offset < history->marks.count; offset++) {
        const struct mark *mark = &history->marks.items[offset];
        const struct mark *previous = previous_of(history, offset);
        if (mark->writer >= history->first_writer && previous &&
            previous->number + 1 != mark->number)
            HISTORY_FAIL(history, "record %d.%d at %d follows %d.%d", mark->writer, mark->number,
                         offset, previous->writer, previous->number);
    }
}
