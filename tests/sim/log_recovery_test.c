/* What a store makes of a crash, and of damage. */
#include "base/clock.h"
#include "base/disk.h"
#include "log/internal.h"
#include "sim/rig.h"

/* Appends of these sizes go through the journal, and straight to the segment. */
#define SMALL_BYTES 100
#define LARGE_BYTES (300 * KIB)

static int64_t file_size(int64_t base_offset)
{
    return disk_size_of(rig_segment_path(0, base_offset).text);
}

static struct log *reopen(void)
{
    CHECK(rig_close());
    rig_open();
    return rig_find(0);
}

static struct log *crash(void)
{
    process_kill(rig.process);
    rig_open();
    return rig_find(0);
}

static void check_whole(struct log *log, int64_t end_offset)
{
    CHECK_EQUAL(log->end_offset, end_offset);
    CHECK_EQUAL(rig_read(log, log->start_offset, NULL, NULL), end_offset);
    CHECK_EQUAL(log->health, LOG_HEALTHY);
}

TEST(a_clean_shutdown_is_told_from_a_crash)
{
    rig_fill(rig_begin_with_log(1, &rig_settings), 3, SMALL_BYTES);
    check_whole(reopen(), 3);
    CHECK(store_was_closed(rig.store));
    rig_settle();
    check_whole(crash(), 3);
    CHECK(!store_was_closed(rig.store));
    CHECK_TEXT(slice_text(world_notices()), "");
    rig_end();
}

SEEDED_TEST(a_torn_tail_is_cut_and_the_log_goes_on, 20)
{
    struct log *log = rig_begin_with_log(seed, &rig_settings);
    rig_fill(log, 3, seed % 2 ? SMALL_BYTES : LARGE_BYTES);
    int64_t flushed_size = file_size(0);
    CHECK(rig_try_append(log, (struct recipe){.value_bytes = 2000}));
    process_kill(rig.process);
    storage_cut(rig_segment_path(0, 0).text, flushed_size + dice_between(world_dice(), 1, 2000));
    rig_open();
    CHECK_CONTAINS(world_notices(), "never flushed");
    CHECK_EQUAL(file_size(0), flushed_size);
    rig_fill(rig_find(0), 1, SMALL_BYTES);
    rig_lose_power();
    check_whole(rig_find(0), 4);
    rig_end();
}

TEST(the_journal_restores_small_appends_that_never_reached_their_segment)
{
    rig_fill(rig_begin_with_log(1, &rig_settings), 5, SMALL_BYTES);
    process_kill(rig.process);
    storage_cut(rig_segment_path(0, 0).text, 0);
    rig_open();
    check_whole(rig_find(0), 5);
    rig_end();
}

static int64_t count_archive_damage(int64_t *batches)
{
    struct store *archive = archive_open(RIG_DIRECTORY, &rig.error);
    CHECK(archive != NULL);
    struct archive_reader *reader = archive_read(store_find(archive, rig_id(0)), 0, -1);
    int64_t damage = *batches = 0;
    struct batch batch;
    for (enum archive_result result;
         (result = archive_next(reader, &batch, &rig.error)) != ARCHIVE_END;) {
        CHECK(result != ARCHIVE_FAILED);
        damage += result == ARCHIVE_DAMAGE;
        *batches += result == ARCHIVE_BATCH;
    }
    archive_reader_free(reader);
    store_free(archive);
    return damage;
}

/* Any bit of a batch's header, which the checksum covers only in part, or of its body. */
SEEDED_TEST(damage_in_flushed_data_is_reported_and_neither_served_nor_cut, 400)
{
    struct dice dice = {seed};
    struct log *log = rig_begin_with_log(seed, &rig_settings);
    rig_fill(log, 4, 200 * KIB);
    int64_t size = file_size(0);
    int64_t victim = dice_below(&dice, 4);
    int64_t inside = dice_below(&dice, dice_one_in(&dice, 4) ? size / 4 : 24);
    if (dice_one_in(&dice, 2))
        CHECK(rig_close());
    process_kill(rig.process);
    storage_flip_bit(rig_segment_path(0, 0).text, victim * size / 4 + inside,
                     (int)dice_below(&dice, 8));

    int64_t batches;
    CHECK_EQUAL(count_archive_damage(&batches), 1);
    CHECK_EQUAL(batches, 3);
    rig_open();
    log = rig_find(0);
    CHECK_EQUAL(log->end_offset, 4);
    CHECK_EQUAL(rig_read(log, 0, NULL, NULL), victim);
    CHECK_EQUAL(rig_read(log, victim + 1, NULL, NULL), 4);
    CHECK_EQUAL(log->health, LOG_DAMAGED);
    CHECK_CONTAINS(world_notices(), "00000000000000000000.log is damaged");
    CHECK_EQUAL(file_size(0), size);
    rig_fill(log, 1, SMALL_BYTES);
    rig_lose_power();
    CHECK(rig_find(0)->health == LOG_DAMAGED && rig_read(rig_find(0), 4, NULL, NULL) == 5);
    rig_end();
}

SEEDED_TEST(a_flushed_segment_that_is_cut_short_or_missing_is_damage, 20)
{
    rig_fill(rig_begin_with_log(seed, &rig_settings), 4, LARGE_BYTES);
    int64_t size = file_size(0);
    if (seed % 2)
        CHECK(rig_close());
    process_kill(rig.process);
    int64_t left = dice_below(world_dice(), 4);
    storage_cut(rig_segment_path(0, 0).text, left * size / 4);
    CHECK(left > 0 || disk_remove(rig_segment_path(0, 0).text));
    rig_open();
    struct log *log = rig_find(0);
    CHECK(log->health == LOG_DAMAGED && log->end_offset == 4);
    CHECK_EQUAL(rig_read(log, 0, NULL, NULL), left);
    rig_fill(log, 1, SMALL_BYTES);
    CHECK_EQUAL(rig_read(reopen(), 4, NULL, NULL), 5);
    rig_end();
}

SEEDED_TEST(a_damaged_index_state_file_or_journal_loses_no_record, 120)
{
    static const char *const names[] = {"t-0/00000000000000000000.idx", "t-0/state", "journal.0",
                                        "journal.1"};
    struct log_settings settings = rig_settings;
    settings.segment_bytes = 400 * KIB;
    rig_fill(rig_begin_with_log(seed, &settings), 50, 10 * KIB);
    CHECK(rig_close());
    struct path path = path_format(RIG_DIRECTORY "/%s", names[seed % COUNT_OF(names)]);
    int64_t position = dice_below(world_dice(), MIN(disk_size_of(path.text), 2 * KIB));
    if (seed % 3 == 0)
        CHECK(disk_remove(path.text));
    else if (seed % 3 == 1)
        storage_cut(path.text, position);
    else
        storage_flip_bit(path.text, position, 0);
    rig_open();
    for (int round = 0; round < 2; round++) {
        struct log *log = rig_find(0);
        CHECK(log->health <= LOG_SUSPECT && log->start_offset == 0);
        CHECK_EQUAL(rig_read(log, 30, NULL, NULL), 50 + round);
        CHECK_EQUAL(rig_read(log, 0, NULL, NULL), 50 + round);
        rig_fill(log, 1, SMALL_BYTES);
        rig_lose_power();
    }
    rig_end();
}

/* Leaves the last of three acknowledged records in the journal alone. Returns where its block
 * starts, and sets `size`. */
static int64_t crash_after_a_block(uint64_t seed, int64_t idle_ms, int64_t *size)
{
    struct log *log = rig_begin_with_log(seed, &rig_settings);
    rig_fill(log, 2, SMALL_BYTES);
    int64_t earlier_size = file_size(0);
    int64_t start = rig.store->journal.position;
    rig_fill(log, 1, 2000);
    world_run(idle_ms);
    process_kill(rig.process);
    storage_cut(rig_segment_path(0, 0).text, earlier_size);
    struct buffer journal = {0};
    struct process *caller = world_enter(NULL);
    CHECK(file_read(RIG_DIRECTORY "/journal.1", GIB, &journal, &rig.error));
    *size = (int64_t)stored_claimed_size(&format_journal,
                                         slice_after(buffer_slice(&journal), (size_t)start));
    buffer_free(&journal);
    world_enter(caller);
    CHECK(*size > 2000);
    return start;
}

SEEDED_TEST(a_bit_that_flips_in_the_last_journal_block_is_put_right, 300)
{
    int64_t size;
    int64_t start = crash_after_a_block(seed, 0, &size);
    bool in_header = seed <= 8 * STORED_HEADER_BYTES;
    int64_t bit = in_header ? (int64_t)seed - 1 : dice_below(world_dice(), 8 * size);
    storage_flip_bit(RIG_DIRECTORY "/journal.1", start + bit / 8, (int)(bit % 8));
    rig_open();
    CHECK_CONTAINS(world_notices(), "a bit has flipped");
    check_whole(rig_find(0), 3);
    rig_fill(rig_find(0), 1, SMALL_BYTES);
    rig_lose_power();
    check_whole(rig_find(0), 4);
    rig_end();
}

TEST(worse_damage_to_the_last_records_in_the_journal_is_not_taken_for_a_tear)
{
    int64_t size;
    int64_t start = crash_after_a_block(1, 3 * SECOND_MS, &size);
    for (int64_t position = 0; position < size; position += 100)
        storage_flip_bit(RIG_DIRECTORY "/journal.1", start + position, 0);
    rig_open();
    CHECK_CONTAINS(world_notices(), "newest records may be gone");
    CHECK_EQUAL(rig_find(0)->health, LOG_SUSPECT);
    rig_end();
}

SEEDED_TEST(records_that_went_from_between_segments_with_the_journal_are_damage, 2)
{
    struct log_settings settings = rig_settings;
    settings.segment_bytes = 5000;
    struct log *log = rig_begin_with_log(seed, &settings);
    rig_fill(log, 2, 2000);
    world_run(MINUTE_MS);
    struct path journal = journal_path(RIG_DIRECTORY, rig.store->journal.generation);
    int64_t earlier_size = rig.store->journal.position;
    rig_fill(log, 4, 2000);
    CHECK_EQUAL(log->segments.count, 3);
    process_kill(rig.process);

    /* A power loss takes all or half of the middle segment, and the journal cannot restore it. */
    storage_cut(rig_segment_path(0, 2).text, seed % 2 ? 0 : file_size(2) / 2);
    storage_cut(journal.text, earlier_size);
    rig_open();
    CHECK_EQUAL(rig_find(0)->health, LOG_DAMAGED);
    CHECK_CONTAINS(world_notices(), "to 3 of " RIG_DIRECTORY "/t-0 are missing");
    rig_end();
}

TEST(a_log_whose_directory_is_gone_is_lost_and_not_empty)
{
    rig_fill(rig_begin_with_log(1, &rig_settings), 3, SMALL_BYTES);
    CHECK(rig_close());
    CHECK(file_remove_tree(RIG_DIRECTORY "/t-0", &rig.error));
    rig_open();
    CHECK_EQUAL(rig_find(0)->health, LOG_LOST);
    rig_end();
}

static int64_t bytes_read_by_recovery(int kept_batches)
{
    struct log_settings settings = rig_settings;
    settings.segment_bytes = 4 * MIB;
    struct log *log = rig_begin_with_log(1, &settings);
    rig_fill(log, kept_batches, LARGE_BYTES);
    world_run(MINUTE_MS);
    rig_fill(log, 2, LARGE_BYTES);
    rig.counts->read_bytes = 0;
    rig_lose_power();
    int64_t read_bytes = rig.counts->read_bytes;
    check_whole(rig_find(0), kept_batches + 2);
    rig_end();
    return read_bytes;
}

TEST(recovery_reads_the_tail_and_not_the_data_kept)
{
    int64_t little = bytes_read_by_recovery(2);
    CHECK(little < 4 * MIB);
    CHECK(bytes_read_by_recovery(150) < little + 16 * KIB);
}

/* A checkpoint takes its logs some dozens at a time; this falls between two such turns. */
SEEDED_TEST(a_cut_during_a_checkpoint_loses_nothing_below_it, 30)
{
    enum { LOGS = 33 };
    rig_begin(seed);
    rig_open();
    for (int32_t i = 0; i < LOGS; i++)
        rig_fill(rig_create(i, &rig_settings), 3, SMALL_BYTES);
    process_hold_lane(rig.process, LANE_CHECKPOINT, true);
    world_run(MINUTE_MS);
    log_truncate(rig_find(LOGS - 1), 2);
    world_run(SECOND_MS);
    int64_t flushes = rig.counts->flushes;
    process_hold_lane(rig.process, LANE_CHECKPOINT, false);
    while (rig.counts->flushes == flushes)
        CHECK(world_step());
    process_hold_lane(rig.process, LANE_CHECKPOINT, true);
    world_run(SECOND_MS);
    rig_lose_power();
    struct log *log = rig_find(LOGS - 1);
    CHECK(rig_read(log, 0, NULL, NULL) >= 2 && log->health == LOG_HEALTHY);
    rig_end();
}

TEST(a_deletion_that_a_crash_cuts_short_casts_no_doubt_on_other_logs)
{
    rig_begin_with_log(1, &rig_settings);
    struct log *doomed = rig_create(1, &rig_settings);
    rig_fill(doomed, 1, LARGE_BYTES);
    process_hold_lane(rig.process, LANE_CHECKPOINT, true);
    store_delete(rig.store, doomed);
    world_run(MINUTE_MS);
    check_whole(crash(), 0);
    CHECK(!store_lost_journal(rig.store));
    rig_end();
}

SEEDED_TEST(appends_after_a_cut_survive_a_kill_during_it_and_a_power_loss_later, 300)
{
    rig_fill(rig_begin_with_log(seed, &rig_settings), 4, SMALL_BYTES);
    log_truncate(reopen(), 2);
    rig.faults->process_dies_in = 1 + (int64_t)(seed % 30);
    world_run(SECOND_MS);
    rig.faults->process_dies_in = 0;
    struct log *log = crash();
    int64_t offset = log->end_offset;
    CHECK(rig_try_append(log, (struct recipe){.leader_epoch = 1, .value_bytes = 1000}));
    rig_settle();
    rig_lose_power();
    check_whole(rig_find(0), offset + 1);
    CHECK_EQUAL(log_last_epoch(rig_find(0)), 1);
    rig_end();
}

SEEDED_TEST(recovery_deletes_nothing_on_the_word_of_a_journal_block_that_may_not_last, 200)
{
    struct log *log = rig_begin_with_log(seed, &rig_settings);
    rig_fill(log, 1, LARGE_BYTES);
    log_trim(log, 1);
    rig.faults->process_dies_in = 2; /* between the block's write and its flush */
    world_run(SECOND_MS);
    rig.faults->power_fails_in = 1 + (int64_t)(seed % 40);
    rig_try_open();
    rig.faults->power_fails_in = 0;
    rig_lose_power();
    check_whole(rig_find(0), 1);
    rig_end();
}
