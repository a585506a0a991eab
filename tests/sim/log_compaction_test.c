/* The rules of compaction, one by one. A log is shown as OFFSET:KEY for each record, with - before
 * a tombstone's key, "commit" or "abort" for a marker, and OFFSET:() for a batch with no record. */
#include "base/clock.h"
#include "base/disk.h"
#include "record/marker.h"
#include "record/record.h"
#include "sim/rig.h"

#include <inttypes.h>
#include <stdio.h>

#define DELAY_MS (10 * SECOND_MS)
#define CHECK_HOLDS(text) CHECK_TEXT(slice_text(contents()), text)

static struct log *subject;
static struct log_settings settings;
static char shown[4096];

static void configure(void)
{
    subject = rig_find(0);
    log_configure(subject, &settings);
}

static void begin_with_keys_max(uint64_t seed, size_t keys_max)
{
    settings = rig_settings;
    settings.compaction = (struct compaction_settings){
        .enabled = true, .max_lag_ms = 100, .delete_retention_ms = DELAY_MS};
    rig_begin(seed);
    rig.cleaner_keys_max = keys_max;
    rig_open();
    subject = rig_create(0, &settings);
}

static void begin(uint64_t seed)
{
    begin_with_keys_max(seed, 0);
}

static void add(struct recipe recipe)
{
    CHECK(rig_try_append(subject, recipe));
}

static void put(const char *keys)
{
    add((struct recipe){.keys = keys, .value_bytes = 100});
}

static void transact(int64_t producer_id, const char *keys)
{
    add((struct recipe){.keys = keys, .producer_id = producer_id, .kind = RECIPE_IN_TRANSACTION});
}

static void conclude(int64_t producer_id, bool commits)
{
    add((struct recipe){.producer_id = producer_id,
                        .kind = commits ? RECIPE_COMMIT : RECIPE_ABORT});
}

static void commit_all(void)
{
    log_commit(subject, subject->everywhere_offset = subject->end_offset);
}

static void pass(int64_t duration_ms)
{
    world_run(duration_ms);
    rig_settle();
}

static void clean(void)
{
    commit_all();
    pass(3 * SECOND_MS);
}

static void show(int64_t offset, const char *prefix, struct slice word)
{
    size_t size = strlen(shown);
    snprintf(shown + size, sizeof shown - size, "%s%" PRId64 ":%s%.*s", size ? " " : "", offset,
             prefix, SLICE_PRINT(word));
}

static void show_batch(void *owner, const struct batch *batch)
{
    (void)owner;
    struct marker marker;
    struct record_reader reader = {0};
    struct error error;
    CHECK_OK(record_reader_open(&reader, batch, &error));
    if (batch->record_count == 0)
        show(batch->base_offset, "", slice_text("()"));
    else if (marker_parse(batch, &marker))
        show(batch->base_offset, "", slice_text(marker.committed ? "commit" : "abort"));
    else
        for (struct record record; record_next(&reader, &record);)
            show(record.offset, record.value.data ? "" : "-",
                 record.key.data ? record.key : slice_text("."));
    record_reader_free(&reader);
}

static const char *contents(void)
{
    shown[0] = '\0';
    CHECK_EQUAL(rig_read(subject, subject->start_offset, show_batch, NULL), subject->end_offset);
    return shown;
}

static int count_files(void)
{
    struct file_names list;
    struct error error;
    int count = 0;
    CHECK_OK(file_list(subject->directory, &list, &error));
    ARRAY_EACH (name, list.names)
        count += format_parse_segment_name(*name, FORMAT_SEGMENT, &(int64_t){0});
    file_names_free(&list);
    return count;
}

static void check_rewritten(void *owner, const struct batch *batch)
{
    struct record_reader reader = {0};
    struct record record;
    CHECK_EQUAL(batch_codec(batch), *(enum codec_kind *)owner);
    CHECK(record_find_time(&reader, batch, 0, 0, &record));
    CHECK_EQUAL(record.timestamp_ms, 1000 + record.offset);
    CHECK_EQUAL(record.value.size, 500);
    record_reader_free(&reader);
}

SEEDED_TEST(the_last_record_of_each_key_stays_with_its_offset_time_and_codec, CODEC_COUNT)
{
    begin(seed);
    enum codec_kind codec = (enum codec_kind)(seed % CODEC_COUNT);
    add((struct recipe){
        .keys = "a b . c", .timestamp_ms = 1000, .value_bytes = 500, .codec = codec});
    add((struct recipe){
        .keys = "c a -c d", .timestamp_ms = 1004, .value_bytes = 500, .codec = codec});
    clean();
    CHECK_HOLDS("1:b 2:. 5:a 6:-c 7:d");
    rig_read(subject, 0, check_rewritten, &codec);
    rig.counts->flushes_on_loop = 0;
    put("b");
    clean();
    CHECK_HOLDS("2:. 5:a 6:-c 7:d 8:b");
    CHECK_EQUAL(rig.counts->flushes_on_loop, 0);
    rig_end();
}

TEST(a_tombstone_stays_for_the_delay_from_when_its_values_went_also_across_a_restart)
{
    begin(1);
    put("a b -a");
    pass(2 * DELAY_MS);
    clean();
    pass(DELAY_MS / 2);
    CHECK_HOLDS("1:b 2:-a");
    rig_lose_power();
    configure();
    commit_all();
    pass(DELAY_MS);
    CHECK_HOLDS("1:b");
    CHECK_EQUAL(subject->purged_offset, 3);
    rig_end();
}

TEST(a_tombstone_or_marker_stays_until_every_replica_has_it)
{
    begin(1);
    put("a b");
    transact(1, "b");
    conclude(1, false);
    put("-a c");
    log_commit(subject, 6);
    subject->everywhere_offset = 3;
    pass(10 * DELAY_MS);
    CHECK_HOLDS("1:b 2:() 3:abort 4:-a 5:c");
    clean();
    CHECK_HOLDS("1:b 2:() 5:c");
    rig_end();
}

TEST(a_replica_that_is_added_during_a_cleaning_keeps_its_tombstones)
{
    begin(1);
    put("a b -a");
    clean();
    process_hold_lane(rig.process, LANE_CLEAN, true);
    world_run(2 * DELAY_MS);
    subject->everywhere_offset = 0;
    process_hold_lane(rig.process, LANE_CLEAN, false);
    pass(DELAY_MS);
    CHECK_HOLDS("1:b 2:-a");
    rig_end();
}

TEST(nothing_younger_than_the_least_lag_is_removed_or_supersedes)
{
    begin(1);
    settings.compaction.min_lag_ms = MINUTE_MS;
    configure();
    put("a a");
    commit_all();
    pass(40 * SECOND_MS);
    put("a");
    clean();
    CHECK_HOLDS("0:a 1:a 2:a");
    pass(30 * SECOND_MS);
    CHECK_HOLDS("1:a 2:a");
    pass(40 * SECOND_MS);
    CHECK_HOLDS("0:() 2:a");
    rig_end();
}

TEST(a_little_that_is_new_waits_for_the_dirty_ratio_or_the_greatest_lag)
{
    begin(1);
    settings.segment_ms = 100;
    settings.compaction.dirty_ratio = 0.5;
    settings.compaction.max_lag_ms = MINUTE_MS;
    configure();
    put("a b c d");
    clean();
    put("a");
    clean();
    CHECK_HOLDS("0:a 1:b 2:c 3:d 4:a");
    put("b b b b");
    clean();
    CHECK_HOLDS("2:c 3:d 4:a 8:b");
    put("c");
    clean();
    CHECK_HOLDS("2:c 3:d 4:a 8:b 9:c");
    pass(MINUTE_MS);
    CHECK_HOLDS("3:d 4:a 8:b 9:c");
    rig_end();
}

TEST(a_log_that_is_clean_costs_no_disk_call)
{
    begin(1);
    put("a b -a");
    clean();
    pass(2 * MINUTE_MS);
    rig.counts->calls = 0;
    pass(HOUR_MS);
    CHECK_EQUAL(rig.counts->calls, 0);
    rig_end();
}

TEST(cleaning_a_growing_log_writes_a_small_multiple_of_it)
{
    begin(1);
    settings.segment_bytes = 64 * KIB;
    settings.compaction.dirty_ratio = 0.5;
    settings.compaction.max_lag_ms = INT64_MAX;
    configure();
    rig.counts->written_bytes = 0;
    for (int i = 0; i < 100; i++) {
        rig_fill(subject, 1, 250 * KIB);
        pass(SECOND_MS);
    }
    CHECK(subject->cleaning.cleaned_offset >= 50);
    CHECK(rig.counts->written_bytes < 4 * subject->size_bytes);
    rig_end();
}

SEEDED_TEST(more_keys_than_the_map_holds_take_several_cleanings, 3)
{
    begin_with_keys_max(seed, 1 + seed % 3);
    put("a b c d e a -b");
    put("f c g");
    commit_all();
    pass(MINUTE_MS);
    CHECK_HOLDS("3:d 4:e 5:a 7:f 8:c 9:g");
    rig_end();
}

TEST(small_segments_are_merged)
{
    begin(1);
    settings.segment_bytes = 1;
    configure();
    for (int i = 0; i < 50; i++)
        put(i % 2 ? "a" : "b");
    CHECK_EQUAL(count_files(), 50);
    clean();
    CHECK_HOLDS("0:() 48:b 49:a");
    CHECK_EQUAL(count_files(), 1);
    rig_end();
}

TEST(cleaning_stops_at_the_stable_offset)
{
    begin(1);
    settings.segment_bytes = 1;
    configure();
    put("a a");
    transact(1, "a");
    put("a");
    clean();
    CHECK_HOLDS("1:a 2:a 3:a");
    conclude(1, true);
    pass(MINUTE_MS);
    CHECK_HOLDS("1:a 2:a 3:a 4:commit");
    clean();
    CHECK_HOLDS("0:() 2:() 3:a 4:commit");
    rig_end();
}

TEST(aborted_records_go_and_supersede_nothing_and_are_forgotten_with_their_marker)
{
    begin(1);
    put("a b");
    transact(1, "a -b c");
    conclude(1, false);
    transact(1, "d");
    conclude(1, true);
    clean();
    CHECK_HOLDS("0:a 1:b 5:abort 6:d 7:commit");
    CHECK_EQUAL(subject->producers.aborted.count, 1);
    pass(2 * DELAY_MS);
    CHECK_HOLDS("0:a 1:b 6:d 7:commit");
    CHECK_EQUAL(subject->producers.aborted.count, 0);
    rig_end();
}

TEST(a_marker_stays_until_its_records_are_gone_and_then_for_the_delay)
{
    begin(1);
    put("z");
    transact(1, "a");
    conclude(1, true);
    clean();
    pass(10 * DELAY_MS);
    put("a");
    clean();
    CHECK_HOLDS("0:z 1:() 2:commit 3:a");
    pass(DELAY_MS);
    CHECK_HOLDS("0:z 1:() 3:a");
    rig_end();
}

static void copy_batch(void *owner, const struct batch *batch)
{
    CHECK(log_append(owner, batch_bytes(batch), NULL, &rig.error));
}

static struct log *new_replica(void)
{
    struct log *copy = rig_create(1, &rig_settings);
    rig_read(subject, 0, copy_batch, copy);
    return copy;
}

TEST(a_new_replica_learns_each_live_producers_sequence_and_epoch)
{
    begin(1);
    put("z");
    add((struct recipe){.keys = "a a", .producer_id = 7, .sequence = 0});
    add((struct recipe){.keys = "a a", .producer_id = 7, .sequence = 2});
    transact(8, "a");
    add((struct recipe){.producer_id = 8, .producer_epoch = 1, .kind = RECIPE_ABORT});
    put("a");
    clean();
    pass(2 * DELAY_MS);
    CHECK_HOLDS("0:z 3:() 6:abort 7:a");
    const struct producers *producers = &new_replica()->producers;
    const struct producer_batch *original;
    struct batch next = rig_batch(8, (struct recipe){.producer_id = 7, .sequence = 4});
    CHECK_EQUAL(producers_check(producers, &next, &original), KAFKA_NONE);
    next.base_sequence = 5;
    CHECK_EQUAL(producers_check(producers, &next, &original), KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    CHECK_EQUAL(producers_find(producers, 8)->epoch, 1);
    CHECK_EQUAL(producers->unstable.count, 0);

    pass(DAY_MS + HOUR_MS);
    put("b");
    clean();
    pass(2 * DELAY_MS);
    CHECK_HOLDS("0:z 7:a 8:b");
    rig_end();
}

TEST(a_new_replica_learns_where_each_leader_epoch_began)
{
    begin(1);
    for (int32_t i = 0; i < 9; i++)
        add((struct recipe){.keys = "a", .leader_epoch = i / 3});
    clean();
    CHECK_HOLDS("0:() 3:() 6:() 8:a");
    const struct log *copy = new_replica();
    for (int32_t epoch = 0; epoch < 3; epoch++)
        CHECK_EQUAL(epochs_end_of(&copy->epochs, epoch, 9).offset, 3 * epoch + 3);
    rig_end();
}

TEST(a_reader_gets_to_the_end_from_any_offset_though_the_last_records_are_gone)
{
    begin(1);
    settings.segment_bytes = 1;
    configure();
    for (int i = 0; i < 4; i++)
        add((struct recipe){.keys = i % 2 ? "a" : ".", .value_bytes = 5000});
    put("-a");
    clean();
    pass(2 * DELAY_MS);
    CHECK_HOLDS("0:. 2:. 4:()");
    for (int64_t offset = 0; offset < 5; offset++)
        CHECK_EQUAL(rig_read(subject, offset, NULL, NULL), 5);
    rig_lose_power();
    CHECK_EQUAL(rig_find(0)->end_offset, 5);
    rig_end();
}

TEST(a_response_under_way_keeps_the_bytes_that_it_began_with)
{
    begin(1);
    add((struct recipe){.keys = "a a", .value_bytes = 50 * KIB});
    struct log_read read = {.limit_offset = 2, .max_bytes = MIB};
    CHECK(log_read(subject, &read) && read.source->bytes == NULL);
    clean();
    CHECK_HOLDS("1:a");
    shown[0] = '\0';
    rig_take(&read, show_batch, NULL);
    CHECK_TEXT(slice_text(shown), "0:a 1:a");
    rig_settle();
    CHECK_EQUAL(count_files(), 1);
    rig_end();
}

TEST(an_offline_reader_is_told_to_look_again_and_not_of_damage)
{
    begin(1);
    put("a a");
    rig_settle();
    struct error error;
    struct store *archive = archive_open(RIG_DIRECTORY, &error);
    struct archive_reader *reader = archive_read(store_find(archive, rig_id(0)), 0, -1);
    clean();
    CHECK_EQUAL(archive_next(reader, &(struct batch){0}, &error), ARCHIVE_FAILED);
    CHECK_EQUAL(error.kind, ERROR_RETRY);
    archive_reader_free(reader);
    store_free(archive);
    rig_end();
}

TEST(damage_is_reported_and_left_where_it_is)
{
    begin(1);
    put("a a");
    put("a");
    rig_settle();
    storage_flip_bit(rig_segment_path(0, 0).text, 100, 0);
    clean();
    CHECK_EQUAL(subject->health, LOG_DAMAGED);
    CHECK_EQUAL(disk_size_of(rig_segment_path(0, 0).text), subject->size_bytes);
    CHECK_EQUAL(count_files(), 1);
    rig_end();
}

TEST(a_full_disk_puts_cleaning_off_and_loses_nothing)
{
    begin(1);
    add((struct recipe){.keys = "a b a", .value_bytes = 100 * KIB});
    pass(MINUTE_MS);
    int64_t used_bytes = storage_used_bytes(rig.machine);
    rig.faults->space_bytes = used_bytes + 64 * KIB;
    clean();
    CHECK_CONTAINS(world_notices(), "cannot compact");
    CHECK_HOLDS("0:a 1:b 2:a");
    CHECK_EQUAL(storage_used_bytes(rig.machine), used_bytes);
    rig.faults->space_bytes = 0;
    pass(MINUTE_MS);
    CHECK_HOLDS("1:b 2:a");
    rig_end();
}

static void fill_segments(void)
{
    settings.segment_bytes = 1;
    configure();
    static const char *const keys[] = {"a b", "c", "a", "d -b", "c"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        add((struct recipe){.keys = keys[i], .value_bytes = 3000});
    rig_settle();
    commit_all();
}

SEEDED_TEST(a_crash_at_any_step_loses_nothing_and_leaves_no_file_behind, 240)
{
    begin(seed);
    settings.sole = true;
    settings.compaction.delete_retention_ms = DAY_MS;
    fill_segments();
    *(seed % 2 ? &rig.faults->power_fails_in : &rig.faults->process_dies_in) =
        1 + (int64_t)seed / 2;
    world_enter(NULL);
    world_run(3 * SECOND_MS);
    *rig.faults = (struct storage_faults){0};
    process_kill(rig.process);
    rig_open();
    configure();
    CHECK_CONTAINS(contents(), "3:a 4:d 5:-b 6:c");
    clean();
    CHECK_HOLDS("0:() 3:a 4:d 5:-b 6:c");
    CHECK_EQUAL(count_files(), subject->segments.count);
    CHECK_EQUAL(subject->health, LOG_HEALTHY);
    rig_end();
}

TEST(cleaned_segments_are_found_again_without_the_state_file)
{
    begin(1);
    fill_segments();
    clean();
    process_kill(rig.process);
    CHECK(disk_remove(RIG_DIRECTORY "/t-0/state"));
    rig_open();
    configure();
    CHECK_EQUAL(subject->health, LOG_SUSPECT);
    CHECK_HOLDS("0:() 3:a 4:d 5:-b 6:c");
    rig_end();
}

TEST(a_cut_ends_a_cleaning_and_what_was_cut_off_supersedes_nothing)
{
    begin(1);
    fill_segments();
    process_hold_lane(rig.process, LANE_CLEAN, true);
    world_run(3 * SECOND_MS);
    log_truncate(subject, 3);
    world_run(SECOND_MS);
    process_hold_lane(rig.process, LANE_CLEAN, false);
    clean();
    CHECK_HOLDS("0:a 1:b 2:c");
    rig_end();
}

TEST(a_log_can_be_cut_inside_a_cleaned_segment)
{
    begin(1);
    put("a b");
    put("a");
    put("c");
    clean();
    log_truncate(subject, 3);
    rig_settle();
    put("b");
    rig_settle();
    rig_lose_power();
    configure();
    CHECK_HOLDS("1:b 2:a 3:b");
    clean();
    CHECK_HOLDS("0:() 2:a 3:b");
    rig_end();
}
