/* Retention, trimming, and finding records by their time. */
#include "base/clock.h"
#include "base/disk.h"
#include "sim/rig.h"

/* Arrivals are kept to a second or a 32nd of their age, and retention looks once a second. */
#define LATE_MS(retention_ms) (MAX(SECOND_MS, (retention_ms) / 32) + SECOND_MS + 100)

static struct log_settings keeping(int64_t retention_ms, int64_t retention_bytes)
{
    struct log_settings settings = rig_settings;
    settings.retention_ms = retention_ms;
    settings.retention_bytes = retention_bytes;
    settings.sole = true;
    return settings;
}

static struct log *begin_keeping(int64_t retention_ms, int64_t retention_bytes)
{
    struct log_settings settings = keeping(retention_ms, retention_bytes);
    return rig_begin_with_log(1, &settings);
}

TEST(a_lone_record_expires_and_its_offset_is_not_used_again)
{
    struct log *log = begin_keeping(5000, -1);
    rig_fill(log, 1, 100);
    world_run(4900);
    CHECK_EQUAL(log->start_offset, 0);
    world_run(100 + LATE_MS(5000));
    CHECK(log->start_offset == 1 && log->end_offset == 1);
    world_run(2 * SECOND_MS);
    CHECK(disk_size_of(rig_segment_path(0, 0).text) < 0);
    rig_lose_power();
    CHECK(rig_find(0)->start_offset == 1 && rig_find(0)->end_offset == 1);
    rig_end();
}

SEEDED_TEST(records_expire_on_time_while_their_segment_is_being_written, 10)
{
    int64_t retention_ms = 1000 + dice_skewed(&(struct dice){seed}, 10 * MINUTE_MS);
    struct log *log = begin_keeping(retention_ms, -1);
    int64_t arrivals_ms[400];
    for (size_t i = 0; i < COUNT_OF(arrivals_ms); i++) {
        arrivals_ms[i] = clock_wall_ms();
        rig_fill(log, 1, 10);
        world_run(dice_skewed(world_dice(), retention_ms / 10));
        int64_t deadline_ms = clock_wall_ms() - retention_ms;
        CHECK(log->start_offset == 0 || arrivals_ms[log->start_offset - 1] <= deadline_ms);
        CHECK(log->start_offset == log->end_offset ||
              arrivals_ms[log->start_offset] > deadline_ms - LATE_MS(retention_ms));
    }
    CHECK(log->start_offset > 0);
    rig_end();
}

SEEDED_TEST(a_restart_makes_records_neither_younger_nor_older, 2)
{
    struct log_settings settings = keeping(20 * SECOND_MS, -1);
    struct log *log = rig_begin_with_log(seed, &settings);
    CHECK(rig_try_append(log, (struct recipe){.timestamp_ms = seed == 1 ? 0 : INT64_MAX}));
    world_run(15 * SECOND_MS);
    if (seed == 1)
        CHECK(rig_close());
    rig_lose_power();
    log_configure(log = rig_find(0), &settings);
    world_run(4 * SECOND_MS);
    CHECK_EQUAL(log->start_offset, 0);
    world_run(SECOND_MS + LATE_MS(20 * SECOND_MS));
    CHECK_EQUAL(log->start_offset, 1);
    rig_end();
}

TEST(retention_by_size_keeps_the_newest_bytes_and_frees_the_disk)
{
    struct log *log = begin_keeping(-1, MIB);
    int64_t journals_bytes = storage_used_bytes(rig.machine);
    for (int i = 0; i < 60; i++) {
        rig_fill(log, 1, 200 * KIB);
        world_run(3 * SECOND_MS);
        CHECK_EQUAL(log->end_offset - log->start_offset, MIN(i + 1, 6));
        CHECK(storage_used_bytes(rig.machine) - journals_bytes < MIB + MIB / 2);
    }
    rig_end();
}

TEST(retention_spares_what_is_uncommitted_or_in_an_open_transaction)
{
    struct log *log = begin_keeping(0, 0);
    rig_fill(log, 2, 10);
    CHECK(rig_try_append(log, (struct recipe){.producer_id = 1, .kind = RECIPE_IN_TRANSACTION}));
    rig_fill(log, 2, 10);
    CHECK(rig_try_append(log, (struct recipe){.producer_id = 1, .kind = RECIPE_COMMIT}));
    world_run(MINUTE_MS);
    CHECK_EQUAL(log->start_offset, 2);
    CHECK(rig_try_append(log, (struct recipe){0}));
    log_commit(log, 6);
    world_run(MINUTE_MS);
    CHECK_EQUAL(log->start_offset, 6);
    rig_end();
}

static void note_done(void *owner)
{
    *(bool *)owner = true;
}

TEST(a_trim_lasts_once_synced_though_retention_got_there_first)
{
    struct log *log = begin_keeping(5000, -1);
    rig_fill(log, 2, 10);
    world_run(1100);
    rig_fill(log, 2, 10);
    while (log->start_offset == 0)
        CHECK(world_step());
    bool synced = false;
    log_trim(log, 2);
    store_sync(rig.store, note_done, &synced);
    while (!synced)
        CHECK(world_step());
    rig_lose_power();
    CHECK_EQUAL(rig_find(0)->start_offset, 2);
    rig_end();
}

#define TIMED_RECORDS 600

static void check_searches(struct log *log, const int64_t *times_ms, struct dice *dice)
{
    for (int i = 0; i < 40; i++) {
        bool done = false;
        struct log_search search = {dice_below(dice, 7000), note_done, &done, LOG_OK, 0};
        int64_t expected = log->start_offset;
        while (expected < TIMED_RECORDS && times_ms[expected] < search.timestamp_ms)
            expected++;
        if (!log_search(log, &search))
            rig_settle();
        CHECK_EQUAL(search.outcome, LOG_OK);
        CHECK_EQUAL(search.offset, expected < TIMED_RECORDS ? expected : -1);
        CHECK(search.offset < 0 || search.timestamp_ms == times_ms[expected]);
    }
}

SEEDED_TEST(a_search_finds_the_first_record_at_or_after_a_time_though_times_go_back, 30)
{
    struct dice dice = {seed};
    struct log_settings settings = rig_settings;
    settings.segment_bytes = dice_between(&dice, 10 * KIB, MIB);
    struct log *log = rig_begin_with_log(seed, &settings);
    int64_t times_ms[TIMED_RECORDS];
    for (int64_t offset = 0; offset < TIMED_RECORDS; offset += 3) {
        struct recipe recipe = {.more_records = 2,
                                .value_bytes = (size_t)dice_skewed(&dice, 10 * KIB),
                                .timestamp_ms = offset * 10 + dice_skewed(&dice, 800)};
        CHECK(rig_try_append(log, recipe));
        for (int i = 0; i < 3; i++)
            times_ms[offset + i] = recipe.timestamp_ms + i;
    }
    check_searches(log, times_ms, &dice);
    log_commit(log, TIMED_RECORDS);
    log_trim(log, dice_below(&dice, TIMED_RECORDS));
    world_run(10 * MINUTE_MS); /* long enough for indexes to leave memory */
    check_searches(log, times_ms, &dice);
    rig_lose_power();
    check_searches(rig_find(0), times_ms, &dice);
    rig_end();
}
