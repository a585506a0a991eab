/* The rules of idempotence, and what a log remembers of transactions and leader epochs. */
#include "base/clock.h"
#include "sim/rig.h"

#define PRODUCER 7

static struct log *subject;

static void begin(uint64_t seed)
{
    struct log_settings settings = rig_settings;
    settings.segment_bytes = seed % 2 ? GIB : 200;
    subject = rig_begin_with_log(seed, &settings);
}

static void lose_power(void)
{
    rig_settle();
    rig_lose_power();
    subject = rig_find(0);
}

static void truncate_to(int64_t offset)
{
    log_truncate(subject, offset);
    rig_settle();
    CHECK(!subject->busy);
}

/* Does with two records what a leader does. Returns their offset, or the error code negated. */
static int64_t produce(int16_t epoch, int32_t sequence)
{
    struct recipe recipe = {
        .more_records = 1, .producer_id = PRODUCER, .producer_epoch = epoch, .sequence = sequence};
    struct batch batch = rig_batch(subject->end_offset, recipe);
    const struct producer_batch *original;
    enum kafka_error code = producers_check(&subject->producers, &batch, &original);
    if (code != KAFKA_NONE)
        return -code;
    if (original)
        return original->base_offset;
    CHECK(log_append(subject, batch_bytes(&batch), NULL, &rig.error));
    return batch.base_offset;
}

/* A power loss takes the file, whose name was never flushed. */
SEEDED_TEST(what_trimmed_batches_told_outlasts_several_crashes_in_a_row, 2)
{
    begin(1);
    CHECK_EQUAL(produce(0, 0), 0);
    CHECK(rig_try_append(subject, (struct recipe){.leader_epoch = 4}));
    rig_settle();
    log_commit(subject, 3);
    log_trim(subject, 3);
    for (int life = 0; life < 3; life++) {
        rig_settle();
        if (seed == 1) {
            rig_lose_power();
        } else {
            process_kill(rig.process);
            rig_open();
        }
        subject = rig_find(0);
        CHECK_EQUAL(subject->start_offset, 3);
        CHECK_EQUAL(log_last_epoch(subject), 4);
        CHECK(seed == 1 || producers_find(&subject->producers, PRODUCER) != NULL);
    }
    rig_end();
}

SEEDED_TEST(a_retry_of_one_of_the_last_five_batches_gets_its_first_offset, 2)
{
    begin(seed);
    for (int32_t sequence = 0; sequence < 12; sequence += 2)
        CHECK_EQUAL(produce(0, sequence), sequence);
    for (int life = 0; life < 3; life++) {
        for (int32_t sequence = 2; sequence < 12; sequence += 2)
            CHECK_EQUAL(produce(0, sequence), sequence);
        CHECK_EQUAL(produce(0, 0), -KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
        CHECK_EQUAL(subject->end_offset, 12);
        world_run(life * MINUTE_MS);
        lose_power();
    }
    rig_end();
}

TEST(a_gap_and_an_old_epoch_are_refused_and_a_new_epoch_starts_at_zero)
{
    begin(1);
    CHECK_EQUAL(produce(3, 0), 0);
    CHECK_EQUAL(produce(3, 3), -KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    CHECK_EQUAL(produce(2, 2), -KAFKA_INVALID_PRODUCER_EPOCH);
    CHECK_EQUAL(produce(4, 2), -KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    CHECK_EQUAL(produce(4, 0), 2);
    CHECK_EQUAL(produce(3, 0), -KAFKA_INVALID_PRODUCER_EPOCH);
    rig_end();
}

TEST(an_unknown_producer_may_start_anywhere_and_sequences_wrap)
{
    begin(1);
    CHECK_EQUAL(produce(0, INT32_MAX), 0);
    CHECK_EQUAL(produce(0, 0), -KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    CHECK_EQUAL(produce(0, 1), 2);
    rig_end();
}

SEEDED_TEST(a_producer_outlasts_its_records_and_is_forgotten_after_a_silent_day, 2)
{
    begin(seed);
    CHECK_EQUAL(produce(0, 0), 0);
    CHECK_EQUAL(produce(0, 2), 2);
    rig_settle();
    log_commit(subject, 4);
    log_trim(subject, 4);
    world_run(23 * HOUR_MS);
    lose_power();
    CHECK_EQUAL(produce(0, 2), 2);
    world_run(2 * HOUR_MS);
    CHECK(producers_find(&subject->producers, PRODUCER) == NULL);
    rig_end();
}

SEEDED_TEST(a_retry_of_a_batch_that_was_cut_off_is_stored_again, 4)
{
    begin(seed);
    for (int32_t sequence = 0; sequence < 16; sequence += 2)
        CHECK_EQUAL(produce(0, sequence), sequence);
    truncate_to(5);
    CHECK_EQUAL(subject->end_offset, 4);
    if (seed > 2)
        lose_power();
    CHECK_EQUAL(produce(0, 0), 0);
    CHECK_EQUAL(produce(0, 6), -KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    CHECK_EQUAL(produce(0, 4), 4);
    CHECK_EQUAL(subject->end_offset, 6);
    rig_end();
}

static void transact(int64_t producer_id, struct recipe recipe)
{
    recipe.producer_id = producer_id;
    CHECK(rig_try_append(subject, recipe));
}

SEEDED_TEST(a_transaction_holds_readers_back_until_its_marker_is_committed, 2)
{
    begin(seed);
    rig_fill(subject, 1, 10);
    transact(1, (struct recipe){.kind = RECIPE_IN_TRANSACTION});
    transact(2, (struct recipe){.kind = RECIPE_IN_TRANSACTION});
    transact(1, (struct recipe){.kind = RECIPE_ABORT});
    log_commit(subject, 3);
    CHECK_EQUAL(log_stable_offset(subject), 1);
    log_commit(subject, 4);
    CHECK_EQUAL(log_stable_offset(subject), 2);

    const struct transaction_span *span = producers_next_aborted(&subject->producers, 0, 2, NULL);
    CHECK(span && span->producer_id == 1 && span->first_offset == 1);
    CHECK(producers_next_aborted(&subject->producers, 0, 2, span) == NULL);
    CHECK(producers_next_aborted(&subject->producers, 0, 1, NULL) == NULL);

    truncate_to(3);
    CHECK_EQUAL(log_stable_offset(subject), 1);
    CHECK(producers_next_aborted(&subject->producers, 0, 3, NULL) == NULL);
    rig_end();
}

static void check_epoch_end(int32_t asked, int32_t epoch, int64_t offset)
{
    struct epoch_start end = epochs_end_of(&subject->epochs, asked, subject->end_offset);
    CHECK_EQUAL(end.epoch, epoch);
    CHECK_EQUAL(end.offset, offset);
}

TEST(an_epoch_that_the_log_never_saw_ends_where_the_one_before_it_did)
{
    begin(1);
    static const int32_t epochs[] = {1, 1, 3, 3, 4};
    for (size_t i = 0; i < COUNT_OF(epochs); i++)
        CHECK(rig_try_append(subject, (struct recipe){.leader_epoch = epochs[i]}));
    lose_power();
    check_epoch_end(0, 0, 0);
    check_epoch_end(2, 1, 2);
    check_epoch_end(3, 3, 4);
    check_epoch_end(4, 4, 5);
    truncate_to(3);
    check_epoch_end(4, 3, 3);
    rig_end();
}

TEST(past_the_limit_the_producers_that_were_silent_longest_are_forgotten)
{
    struct producers producers = {0};
    int64_t last = 2 * (int64_t)PRODUCERS_MAX;
    for (int64_t id = 0; id <= last; id++) {
        struct batch batch = {.producer_id = id, .attributes = id == 0 ? BATCH_TRANSACTIONAL : 0};
        producers_apply(&producers, &batch, id);
        CHECK(producers.known.count <= PRODUCERS_MAX);
    }
    CHECK(producers_find(&producers, 0) != NULL); /* whose transaction is open */
    CHECK(producers_find(&producers, 1) == NULL);
    CHECK(producers_find(&producers, last - PRODUCERS_MAX / 2) != NULL);
    producers_free(&producers);
}
