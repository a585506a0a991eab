/* How a store uses its disk, and what it does when that is full or failing. */
#include "base/clock.h"
#include "base/disk.h"
#include "sim/rig.h"

#include <errno.h>

static size_t either_size(uint64_t seed)
{
    return seed % 2 ? 3 * KIB : 300 * KIB;
}

/* Appends until the disk is full, and checks that the refusal changes nothing. */
static void fill_disk(struct log *log, size_t value_bytes)
{
    int64_t end_offset = log->end_offset;
    struct recipe recipe = {
        .value_bytes = value_bytes, .producer_id = 7, .sequence = (int32_t)end_offset};
    for (; rig_try_append(log, recipe); recipe.sequence++, end_offset++)
        rig_settle();
    CHECK(error_is_disk_full(&rig.error) && !rig.failed);
    CHECK(log->end_offset == end_offset && log->flushed_offset == end_offset);
    const struct producer_batch *original;
    struct batch retry = rig_batch(end_offset, recipe);
    CHECK(producers_check(&log->producers, &retry, &original) == KAFKA_NONE && !original);
    log_commit(log, end_offset);
}

static struct log *begin_full(uint64_t seed)
{
    struct log *log = rig_begin_with_log(seed, &rig_settings);
    rig.faults->space_bytes = 3 * MIB + dice_below(world_dice(), 2 * MIB);
    fill_disk(log, either_size(seed));
    fill_disk(log, 1 * KIB);
    return log;
}

SEEDED_TEST(a_full_disk_refuses_writes_serves_reads_and_recovers_when_space_is_freed, 10)
{
    struct log *log = begin_full(seed);
    int64_t end_offset = log->end_offset;
    world_run(10 * MINUTE_MS);
    CHECK_EQUAL(rig_read(log, 0, NULL, NULL), end_offset);
    rig.faults->space_bytes = 0;
    rig_fill(log, 2, either_size(seed));
    rig_lose_power();
    CHECK_EQUAL(rig_read(rig_find(0), 0, NULL, NULL), end_offset + 2);
    rig_end();
}

SEEDED_TEST(trimming_or_deleting_frees_a_full_disk, 12)
{
    struct log *log = begin_full(seed);
    if (seed > 6) /* not even a state file fits */
        rig.faults->space_bytes = storage_used_bytes(rig.machine);
    world_run(seed % 4 == 0 ? 2 * HOUR_MS : dice_below(world_dice(), 2 * MINUTE_MS));
    if (seed % 3 == 0)
        store_delete(rig.store, log);
    else
        log_trim(log, log->end_offset);
    world_run(5 * SECOND_MS);
    rig_fill(seed % 3 == 0 ? rig_create(0, &rig_settings) : log, 2, either_size(seed));
    rig_end();
}

SEEDED_TEST(a_store_stops_and_starts_on_a_full_disk, 12)
{
    int64_t end_offset = begin_full(seed)->end_offset;
    if (seed % 3 == 0)
        CHECK(rig_close() && !rig.failed);
    rig_lose_power();
    CHECK_EQUAL(rig_read(rig_find(0), 0, NULL, NULL), end_offset);
    rig_end();
}

/* Leaves 20 records of partition 0 in the journal alone, and no room to put them back. */
static struct log *begin_with_no_room_for_replay(uint64_t seed)
{
    rig_begin_with_log(seed, &rig_settings);
    rig_fill(rig_create(1, &rig_settings), 2, 300 * KIB);
    rig_fill(rig_find(0), 20, 3 * KIB);
    process_kill(rig.process);
    storage_cut(rig_segment_path(0, 0).text, dice_below(world_dice(), 20 * KIB));
    CHECK(seed % 3 != 0 || file_remove_tree(RIG_DIRECTORY "/t-0", &rig.error));
    rig.faults->space_bytes = storage_used_bytes(rig.machine) + dice_below(world_dice(), 8 * KIB);
    rig_open();
    return rig_find(0);
}

static void check_first_log(int64_t end_offset)
{
    CHECK_EQUAL(rig_read(rig_find(0), 0, NULL, NULL), end_offset);
    CHECK(rig_find(0)->health == LOG_HEALTHY && !rig.failed);
}

SEEDED_TEST(with_no_room_to_replay_the_journal_a_store_serves_it_and_frees_space, 30)
{
    begin_with_no_room_for_replay(seed);
    for (int life = 0; life < 3; life++) {
        check_first_log(20);
        world_run(5 * MINUTE_MS);
        check_first_log(20);
        CHECK(life != 1 || rig_close());
        rig_lose_power();
    }
    store_delete(rig.store, rig_find(1));
    world_run(dice_below(world_dice(), 5 * SECOND_MS) + SECOND_MS);
    rig_fill(rig_find(0), 1, 3 * KIB);
    world_run(5 * MINUTE_MS);
    CHECK(disk_size_of(rig_segment_path(0, 0).text) > 60 * KIB);
    check_first_log(21);
    rig_lose_power();
    check_first_log(21);
    rig_end();
}

SEEDED_TEST(a_cut_waits_for_room_to_replay_the_journal, 6)
{
    struct log *log = begin_with_no_room_for_replay(seed);
    log_truncate(log, 15);
    world_run(MINUTE_MS);
    CHECK(log->busy);
    rig.faults->space_bytes = 0;
    world_run(5 * SECOND_MS);
    check_first_log(15);
    rig_lose_power();
    check_first_log(15);
    rig_end();
}

TEST(a_full_disk_is_mentioned_once_however_long_it_lasts)
{
    begin_full(1);
    rig.faults->space_bytes = storage_used_bytes(rig.machine);
    world_run(HOUR_MS);
    const char *mention = strstr(world_notices(), "No space");
    CHECK(mention != NULL && strstr(mention + 1, "No space") == NULL);
    rig_end();
}

static void must_not_be_called(void *owner)
{
    (void)owner;
    FAIL("a sync was reported after a flush had failed");
}

SEEDED_TEST(a_failed_flush_is_never_acknowledged, 20)
{
    struct log *log = rig_begin_with_log(seed, &rig_settings);
    rig_fill(log, 2, either_size(seed));
    rig.faults->flush_fails_in = seed % 4 == 0 ? 2 : 1;
    CHECK(rig_try_append(log, (struct recipe){.value_bytes = either_size(seed)}));
    store_sync(rig.store, must_not_be_called, NULL);
    world_run(HOUR_MS);
    CHECK(rig.failed && rig.error.number == EIO);
    CHECK_EQUAL(log->flushed_offset, 2);
    CHECK(!rig_try_append(log, (struct recipe){0}));
    CHECK(rig_close());
    rig_open();
    log = rig_find(0);
    CHECK(!store_was_closed(rig.store) && log->health == LOG_HEALTHY);
    CHECK(log->end_offset >= 2 && rig_read(log, 0, NULL, NULL) == log->end_offset);
    rig_end();
}

static void note_done(void *done)
{
    *(bool *)done = true;
}

/* The segment is flushed at a checkpoint. If that fails, its bytes are in the journal alone. */
SEEDED_TEST(records_that_a_failed_flush_took_from_the_cache_are_neither_sent_nor_called_damaged, 3)
{
    struct log *log = rig_begin_with_log(seed, &rig_settings);
    rig_fill(log, 2, 100);
    world_run(10 * SECOND_MS);
    rig.faults->flush_fails_in = 1 + (int64_t)seed % 3;
    world_run(MINUTE_MS);
    CHECK(rig.failed);

    bool done = false;
    struct log_read read = {.limit_offset = 2,
                            .max_bytes = MIB,
                            .at_least_one = true,
                            .done = note_done,
                            .owner = &done};
    CHECK(log_read(log, &read) || (rig_settle(), done));
    CHECK_EQUAL(read.outcome, strstr(rig.error.message, ".log") ? LOG_FAILED : LOG_OK);
    if (read.outcome == LOG_OK)
        rig_take(&read, NULL, NULL);
    rig_lose_power();
    CHECK_EQUAL(rig_read(rig_find(0), 0, NULL, NULL), 2);
    rig_end();
}

/* The flush that comes second succeeds, though the bytes went with the first. */
SEEDED_TEST(a_flush_that_fails_in_one_lane_is_not_made_good_by_the_other, 200)
{
    struct log *log = rig_begin_with_log(seed, &rig_settings);
    rig_fill(log, 1, 300 * KIB);
    process_hold_lane(rig.process, LANE_COMMIT, true);
    process_hold_lane(rig.process, LANE_CHECKPOINT, true);
    CHECK(rig_try_append(log, (struct recipe){.value_bytes = 300 * KIB}));
    world_run(MINUTE_MS);
    rig.faults->flush_fails_in = 1;
    process_hold_lane(rig.process, LANE_COMMIT, false);
    process_hold_lane(rig.process, LANE_CHECKPOINT, false);
    world_run(MINUTE_MS);
    CHECK(rig.failed && log->flushed_offset == 1);
    rig_lose_power();
    log = rig_find(0);
    CHECK(rig_read(log, 0, NULL, NULL) == 1 && log->health == LOG_HEALTHY);
    rig_end();
}

TEST(small_appends_to_many_logs_share_one_flush_that_the_loop_does_not_wait_for)
{
    rig_begin(1);
    rig_open();
    for (int32_t i = 0; i < 200; i++)
        rig_create(i, &rig_settings);
    rig.counts->flushes = rig.counts->flushes_on_loop = 0;
    for (int32_t i = 0; i < 1000; i++)
        CHECK(rig_try_append(rig_find(i % 200), (struct recipe){.value_bytes = 100}));
    rig_settle();
    CHECK_EQUAL(rig.counts->flushes, 1);
    CHECK_EQUAL(rig_find(199)->flushed_offset, 5);

    rig_fill(rig_find(0), 1, 300 * KIB);
    log_truncate(rig_find(1), 2);
    log_trim(rig_find(0), 6);
    store_delete(rig.store, rig_find(2));
    world_run(MINUTE_MS);
    CHECK_EQUAL(rig.counts->flushes_on_loop, 0);
    rig_end();
}

TEST(a_topic_that_opts_out_is_flushed_by_count_and_by_time)
{
    struct log_settings settings = rig_settings;
    settings.flush_messages = 5;
    settings.flush_ms = 2 * SECOND_MS;
    struct log *log = rig_begin_with_log(1, &settings);
    rig_fill(log, 4, 10);
    CHECK_EQUAL(log->flushed_offset, 0);
    rig_fill(log, 1, 10);
    rig_fill(log, 1, 10);
    CHECK_EQUAL(log->flushed_offset, 5);
    world_run(3 * SECOND_MS);
    CHECK_EQUAL(log->flushed_offset, 6);
    rig_end();
}

TEST(thousands_of_logs_need_few_descriptors)
{
    enum { LOGS = 3000, OTHER_FILES = 6 };
    rig_begin(1);
    rig.open_files_max = 16;
    rig.faults->descriptors_max = rig.open_files_max + OTHER_FILES;
    rig_open();
    for (int32_t i = 0; i < LOGS; i++)
        store_create(rig.store, rig_id(i), slice_text("t"));
    rig_settle();
    for (int32_t i = 0; i < 2 * LOGS; i++) {
        size_t value_bytes = i % 100 == 0 ? 200 * KIB : 10;
        CHECK(rig_try_append(rig_find(i % LOGS), (struct recipe){.value_bytes = value_bytes}));
    }
    rig_settle();
    for (int life = 0; life < 3; life++) {
        for (int32_t i = 0; i < LOGS; i++)
            CHECK(rig_find(i)->flushed_offset == 2 && rig_read(rig_find(i), 0, NULL, NULL) == 2);
        if (life == 1)
            CHECK(rig_close() && !rig.failed);
        rig_lose_power();
    }
    CHECK_TEXT(slice_text(world_notices()), "");
    rig_end();
}

SEEDED_TEST(a_refused_batch_never_comes_back_behind_one_that_was_accepted, 400)
{
    struct log *log = rig_begin_with_log(seed, &rig_settings);
    rig_fill(log, (int)(seed % 2), 10);
    struct buffer refused = {0};
    for (int64_t i = 0; i < 3; i++) {
        struct recipe recipe = {.value_bytes = i < 2 ? 10 : 100 * KIB};
        struct batch batch = rig_batch(log->end_offset + i, recipe);
        buffer_append(&refused, batch_bytes(&batch));
    }
    rig.faults->space_bytes = storage_used_bytes(rig.machine) + 8 * KIB;
    CHECK(!log_append(log, buffer_slice(&refused), NULL, &rig.error));
    rig.faults->space_bytes = 0;
    rig_fill(log, 1, 10);
    int64_t end_offset = log->end_offset;
    rig_lose_power();
    CHECK_EQUAL(rig_read(rig_find(0), 0, NULL, NULL), end_offset);
    rig_end();
}
