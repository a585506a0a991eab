/* Reading made-up logs that have transactions, holes and every codec. */
#include "client/reader.h"
#include "client/selection.h"
#include "record/builder.h"
#include "unit/dice.h"
#include "unit/test.h"

#define PARTITIONS 3
#define PRODUCERS 3

struct made_log {
    struct buffer batches;
    ARRAY(struct made_abort {
        struct parcel_abort abort;
        int64_t marker_offset;
    }) aborts;
    ARRAY(struct made_record {
        int64_t offset;
        int64_t timestamp_ms;
        int64_t producer_id;
        bool aborted;
    }) records;
    int64_t end;
    int64_t open_since[PRODUCERS]; /* plus one; 0 with no transaction */
};

/* A source that serves them as a broker would: in slices of any size. */
struct world {
    struct source source;
    struct dice dice;
    struct made_log logs[PARTITIONS];
    int64_t clock_ms;
    struct spans spans;
    struct list parcels;
    struct parcel_store store;
};

static void finish_batch(struct made_log *log, struct builder *builder, int64_t producer_id,
                         int attributes)
{
    builder->batch.base_offset = log->end;
    builder->batch.producer_id = producer_id;
    builder->batch.attributes = (int16_t)(builder->batch.attributes | attributes);
    buffer_append(&log->batches, builder_finish(builder));
    log->end = batch_end_offset(&builder->batch);
    builder_free(builder);
}

static void end_transaction(struct made_log *log, int64_t producer_id, bool commit)
{
    int64_t first_offset = log->open_since[producer_id] - 1;
    if (first_offset < 0)
        return;
    log->open_since[producer_id] = 0;
    ARRAY_EACH (record, log->records)
        record->aborted |=
            !commit && record->producer_id == producer_id && record->offset >= first_offset;
    if (!commit)
        *ARRAY_PUSH(log->aborts) = (struct made_abort){{producer_id, first_offset}, log->end};
    struct builder builder = {0};
    builder_reset(&builder);
    builder_add(&builder, &(struct record){.key = slice_make((uint8_t[]){0, 0, 0, commit}, 4),
                                           .value = slice_make((uint8_t[6]){0}, 6)});
    finish_batch(log, &builder, producer_id, BATCH_TRANSACTIONAL | BATCH_CONTROL);
}

static void add_records(struct world *world, struct made_log *log, int64_t producer_id)
{
    struct dice *dice = &world->dice;
    struct builder builder = {0};
    builder_reset(&builder);
    log->end += dice_skewed(dice, 20);
    if (producer_id >= 0 && log->open_since[producer_id] == 0)
        log->open_since[producer_id] = log->end + 1;
    for (int32_t delta = 0, count = (int32_t)dice_between(dice, 1, 8); count > 0; count--) {
        uint8_t value[200] = {0};
        dice_fill(dice, value, sizeof value / 2);
        delta += (int32_t)dice_below(dice, 2);
        world->clock_ms += dice_below(dice, 2);
        *ARRAY_PUSH(log->records) =
            (struct made_record){log->end + delta, world->clock_ms, producer_id, false};
        builder_add_at(&builder,
                       &(struct record){.timestamp_ms = world->clock_ms, .value = SLICE_OF(value)},
                       delta++);
    }
    struct codec codec = {0};
    struct buffer scratch = {0};
    builder_compress(&builder, (enum codec_kind)dice_below(dice, CODEC_COUNT), &codec, &scratch);
    codec_free(&codec);
    buffer_free(&scratch);
    finish_batch(log, &builder, producer_id, producer_id >= 0 ? BATCH_TRANSACTIONAL : 0);
}

static void assign(struct source *source, const struct span *span)
{
    *ARRAY_PUSH(CONTAINER_OF(source, struct world, source)->spans.list) = *span;
}

static void fetch(struct world *world, struct span *span)
{
    const struct made_log *log = &world->logs[span->partition];
    struct slice rest = buffer_slice(&log->batches);
    struct batch batch;
    while (batch_next(&rest, &batch) && batch_end_offset(&batch) <= span->from)
        continue;
    ARRAY(struct parcel_abort) aborts = {0};
    ARRAY_EACH (each, log->aborts)
        if (each->marker_offset >= span->from)
            *ARRAY_PUSH(aborts) = each->abort;
    struct parcel_cut cut = {
        .span = span,
        .bytes = slice_make(batch.start,
                            batch.size + (size_t)dice_skewed(&world->dice, (int64_t)rest.size)),
        .aborts = aborts.items,
        .abort_count = aborts.count,
        .store = &world->store};
    struct error error;
    CHECK_OK(parcel_cut(&cut, &world->parcels, &error));
    ARRAY_FREE(aborts);
}

static enum source_status next(struct source *source, bool wait, struct parcel **parcel,
                               struct error *error)
{
    (void)error;
    struct world *world = CONTAINER_OF(source, struct world, source);
    if (!wait && dice_one_in(&world->dice, 3))
        return SOURCE_IDLE;
    ARRAY_EACH (span, world->spans.list)
        if (span->from < span->to && world->parcels.count == 0)
            fetch(world, span);
    *parcel = LIST_SHIFT(&world->parcels, struct parcel, link);
    return *parcel ? SOURCE_READY : SOURCE_END;
}

TEST(an_answer_that_would_make_too_many_parcels_is_taken_in_part)
{
    struct made_log log = {0};
    for (int i = 0; i < 10; i++) {
        struct builder builder = {0};
        builder_reset(&builder);
        builder_add(&builder, &(struct record){0});
        finish_batch(&log, &builder, i % 2, BATCH_TRANSACTIONAL);
    }
    struct span span = {.to = SPAN_ENDLESS};
    struct list parcels = {0};
    struct error error;
    struct parcel_cut cut = {.span = &span,
                             .bytes = buffer_slice(&log.batches),
                             .aborts = &(struct parcel_abort){1, 0},
                             .abort_count = 1,
                             .store = &(struct parcel_store){.users = 1},
                             .parcels_max = 3};
    CHECK_OK(parcel_cut(&cut, &parcels, &error));
    CHECK(parcels.count == 4 && span.from == 4);
    LIST_EACH (parcel, &parcels, struct parcel, link)
        parcel_free(parcel);
    buffer_free(&log.batches);
}

static void make_world(struct world *world, uint64_t seed)
{
    *world = (struct world){.source = {.loop = loop_create(), .assign = assign, .next = next},
                            .dice = {seed},
                            .store.users = 1};
    for (int64_t steps = dice_below(&world->dice, 80); steps > 0; steps--) {
        struct made_log *log = &world->logs[dice_skewed(&world->dice, PARTITIONS - 1)];
        int64_t producer_id = dice_between(&world->dice, -1, PRODUCERS - 1);
        if (producer_id >= 0 && dice_one_in(&world->dice, 3))
            end_transaction(log, producer_id, dice_one_in(&world->dice, 2));
        else
            add_records(world, log, producer_id);
    }
    for (int i = 0; i < PARTITIONS * PRODUCERS; i++)
        end_transaction(&world->logs[i / PRODUCERS], i % PRODUCERS, dice_one_in(&world->dice, 2));
}

static void free_world(struct world *world)
{
    LIST_EACH (parcel, &world->parcels, struct parcel, link)
        parcel_free(parcel);
    CHECK_EQUAL(world->store.users, 1);
    for (int i = 0; i < PARTITIONS; i++) {
        buffer_free(&world->logs[i].batches);
        ARRAY_FREE(world->logs[i].aborts);
        ARRAY_FREE(world->logs[i].records);
    }
    ARRAY_FREE(world->spans.list);
    loop_destroy(world->source.loop);
}

/* Reads the span, and checks that what comes is its committed records, or the first of them. */
static enum source_status read_span(struct world *world, struct span span, struct error *error)
{
    const struct made_log *log = &world->logs[span.partition];
    ARRAY(int64_t) expected = {0};
    ARRAY_EACH (record, log->records)
        if (!record->aborted && record->offset >= span.from && record->offset < span.to)
            *ARRAY_PUSH(expected) = record->offset;
    assign(&world->source, &span);
    struct reader reader = {.source = &world->source};
    int32_t count = 0;
    enum source_status status;
    while ((status = reader_next_batch(&reader, true, error)) == SOURCE_READY) {
        for (struct record record; reader_next(&reader, &record); count++)
            CHECK(count < expected.count && record.offset == expected.items[count]);
    }
    CHECK(status == SOURCE_FAILED || count == expected.count);
    reader_free(&reader);
    ARRAY_FREE(expected);
    return status;
}

SEEDED_TEST(a_reader_gives_just_the_committed_records_of_its_span, 200)
{
    struct world world;
    make_world(&world, seed);
    struct span span = {.topic = "t", .to = dice_between(&world.dice, 0, world.logs[0].end)};
    span.from = dice_between(&world.dice, 0, span.to);
    CHECK(read_span(&world, span, &(struct error){0}) == SOURCE_END);
    free_world(&world);
}

SEEDED_TEST(a_changed_byte_is_reported_even_in_a_batch_that_would_be_skipped, 200)
{
    struct world world;
    make_world(&world, seed);
    struct made_log *log = &world.logs[0];
    add_records(&world, log, -1);
    struct slice rest = buffer_slice(&log->batches);
    struct batch batch;
    while (batch_next(&rest, &batch) && rest.size > 0 && !dice_one_in(&world.dice, 5))
        continue;
    int64_t at = dice_between(&world.dice, BATCH_HEADER_BYTES, (int64_t)batch.size - 1);
    log->batches.data[batch.start - log->batches.data + at] ^= 1;
    struct error error;
    CHECK(read_span(&world, (struct span){.topic = "t", .to = log->end}, &error) == SOURCE_FAILED);
    CHECK(error.kind == ERROR_DATA);
    free_world(&world);
}

SEEDED_TEST(the_tail_holds_that_many_records_and_none_before_it_is_newer, 200)
{
    struct world world;
    make_world(&world, seed);
    struct span list[PARTITIONS];
    for (int32_t i = 0; i < PARTITIONS; i++)
        list[i] = (struct span){.topic = "t", .partition = i, .to = world.logs[i].end};
    int64_t wanted = dice_skewed(&world.dice, 300);
    struct error error;
    CHECK_OK(
        selection_keep_tail(&world.source, wanted, &(struct spans){{list, PARTITIONS, 0}}, &error));

    int64_t counts[2] = {0};
    int64_t newest_left_ms = -1;
    int64_t oldest_kept_ms = INT64_MAX;
    for (int32_t i = 0; i < PARTITIONS; i++) {
        ARRAY_EACH (record, world.logs[i].records) {
            bool kept = record->offset >= list[i].from;
            counts[kept] += !record->aborted;
            if (!record->aborted && kept)
                oldest_kept_ms = MIN(oldest_kept_ms, record->timestamp_ms);
            else if (!record->aborted)
                newest_left_ms = MAX(newest_left_ms, record->timestamp_ms);
        }
    }
    CHECK_EQUAL(counts[true], MIN(wanted, counts[false] + counts[true]));
    CHECK(newest_left_ms <= oldest_kept_ms);
    free_world(&world);
}
