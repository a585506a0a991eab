/* The simulated disk's own tests, and those of file.h's promises about crashes. */
#include "base/disk.h"
#include "base/file.h"
#include "fault/world/storage.h"
#include "unit/test.h"

#include <errno.h>

#define TRIALS 300

static struct machine *machine;
static struct error error;

static void begin(uint64_t seed)
{
    world_begin(seed);
    machine = machine_add("a");
}

static struct slice filled(int letter, size_t size)
{
    static uint8_t bytes[16 * KIB];
    return slice_make(memset(bytes, letter, size), size);
}

/* The null slice if there is no such file. */
static struct slice contents(const char *path)
{
    static uint8_t bytes[16 * KIB];
    int fd = disk_open(path, DISK_READ);
    if (fd < 0)
        return SLICE_NULL;
    ssize_t count = disk_read(fd, bytes, sizeof bytes, 0);
    disk_close(fd);
    return slice_make(bytes, (size_t)count);
}

static void write_at(const char *path, struct slice bytes, int64_t position)
{
    int fd = disk_open(path, DISK_CREATE);
    CHECK(disk_write(fd, bytes, position));
    disk_close(fd);
}

SEEDED_TEST(a_file_reads_as_a_plain_array_would_and_a_flush_keeps_it, 50)
{
    begin(seed);
    struct dice dice = {seed};
    uint8_t model[16 * KIB] = {0};
    int64_t size = 0;
    int fd = disk_open("/a/f", DISK_CREATE);
    for (int step = 0; step < 40; step++) {
        int64_t at = dice_below(&dice, 8 * KIB);
        int64_t count = 1 + dice_skewed(&dice, 8 * KIB - 1);
        if (dice_one_in(&dice, 5)) {
            CHECK(disk_truncate(fd, size = at));
            memset(model + at, 0, sizeof model - (size_t)at);
        } else if (dice_one_in(&dice, 5)) {
            CHECK(disk_allocate(fd, at + count));
            size = MAX(size, at + count);
        } else {
            dice_fill(&dice, model + at, (size_t)count);
            CHECK(disk_write(fd, slice_make(model + at, (size_t)count), at));
            size = MAX(size, at + count);
        }
        CHECK_BYTES(contents("/a/f"), slice_make(model, (size_t)size));
    }
    CHECK(disk_flush(fd) && disk_flush_directory("/a"));
    CHECK(disk_write(fd, slice_text("late"), size));
    disk_close(fd);
    machine_lose_power(machine);
    CHECK(contents("/a/f").size >= (size_t)size);
    CHECK(memcmp(contents("/a/f").data, model, (size_t)size) == 0);
    world_end();
}

TEST(an_unflushed_write_is_kept_dropped_or_torn_into_any_of_its_sectors)
{
    bool seen[8] = {0};
    bool seen_empty = false;
    bool seen_only_size = false;
    for (uint64_t seed = 0; seed < TRIALS * UINT64_C(10); seed++) {
        begin(seed);
        write_at("/a/f", slice_text(""), 0);
        storage_flush_all(machine);
        write_at("/a/f", filled('x', 1536), 0);
        machine_lose_power(machine);
        struct slice after = contents("/a/f");
        int sectors = 0;
        for (size_t at = 0; at < after.size; at += 512) {
            CHECK_BYTES(slice_make(after.data + at, 512), filled(after.data[at], 512));
            sectors |= (after.data[at] == 'x') << at / 512;
        }
        seen[sectors] = true;
        seen_empty |= after.size == 0;
        seen_only_size |= after.size == 1536 && sectors == 0;
        world_end();
    }
    CHECK(memchr(seen, false, sizeof seen) == NULL && seen_empty && seen_only_size);
}

TEST(names_come_and_go_on_their_own_until_their_directory_is_flushed)
{
    bool seen[8] = {0};
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        begin(seed);
        CHECK(disk_make_directory("/a/d") && disk_make_directory("/a/flushed"));
        write_at("/a/d/old", slice_text("old"), 0);
        storage_flush_all(machine);
        write_at("/a/d/one", slice_text("1"), 0);
        write_at("/a/d/two", slice_text("2"), 0);
        write_at("/a/flushed/three", slice_text("3"), 0);
        CHECK(disk_remove("/a/d/old"));
        CHECK_OK(file_flush("/a/d/one", &error) && file_flush_directory("/a/flushed", &error));
        machine_lose_power(machine);
        CHECK(disk_size_of("/a/flushed/three") >= 0);
        seen[(disk_size_of("/a/d/old") >= 0) | (disk_size_of("/a/d/one") >= 0) << 1 |
             (disk_size_of("/a/d/two") >= 0) << 2] = true;
        world_end();
    }
    CHECK(memchr(seen, false, sizeof seen) == NULL);
}

SEEDED_TEST(a_renamed_file_has_just_one_of_its_names, TRIALS)
{
    begin(seed);
    CHECK(disk_make_directory("/a/d") && disk_make_directory("/a/e"));
    write_at("/a/d/f", slice_text("precious"), 0);
    storage_flush_all(machine);
    CHECK(disk_rename("/a/d/f", "/a/d/g") && disk_rename("/a/d/g", "/a/e/h"));
    write_at("/a/d/f", slice_text("new"), 0);
    bool flushed = seed % 4 == 0 && disk_flush_directory("/a/e");
    machine_lose_power(machine);
    bool arrived = slice_is(contents("/a/e/h"), "precious");
    CHECK_EQUAL(slice_is(contents("/a/d/f"), "precious") +
                    slice_is(contents("/a/d/g"), "precious") + arrived,
                1);
    CHECK(arrived || !flushed);
    world_end();
}

TEST(a_crash_of_the_process_alone_loses_nothing)
{
    begin(1);
    struct process *process = process_start(machine);
    world_enter(process);
    CHECK(disk_write(disk_open("/a/f", DISK_CREATE), slice_text("kept"), 0));
    process_kill(process);
    CHECK_TEXT(contents("/a/f"), "kept");
    world_end();
}

TEST(a_full_disk_takes_part_of_a_write_and_all_of_one_into_space_it_has)
{
    begin(1);
    storage_faults(machine)->space_bytes = 12 * KIB;
    int spare = disk_open("/a/spare", DISK_CREATE);
    int fd = disk_open("/a/f", DISK_CREATE);
    CHECK(disk_allocate(spare, 8 * KIB));
    CHECK(!disk_write(fd, filled('x', 6 * KIB), 0) && errno == ENOSPC);
    CHECK_EQUAL(disk_size(fd), 4 * KIB);
    CHECK(disk_write(fd, filled('y', 4 * KIB), 0) && disk_write(spare, filled('z', 8 * KIB), 0));
    CHECK(!disk_make_directory("/a/d") && errno == ENOSPC);
    CHECK(disk_remove("/a/spare"));
    CHECK(!disk_allocate(fd, 8 * KIB) && errno == ENOSPC);
    disk_close(spare);
    CHECK(disk_write(fd, filled('x', 6 * KIB), 0));
    CHECK_EQUAL(storage_used_bytes(machine), 8 * KIB);
    world_end();
}

TEST(a_failed_flush_loses_the_bytes_and_the_retry_succeeds)
{
    begin(1);
    int fd = disk_open("/a/f", DISK_CREATE);
    storage_faults(machine)->flush_fails_in = 2;
    CHECK(disk_write(fd, slice_text("ab"), 0) && disk_flush(fd));
    CHECK(disk_write(fd, slice_text("cd"), 2));
    CHECK(!disk_flush(fd) && errno == EIO);
    CHECK(disk_flush(fd));
    CHECK_BYTES(contents("/a/f"), slice_make("ab\0\0", 4));
    CHECK_EQUAL(storage_counts(machine)->flushes, 3);
    world_end();
}

TEST(reads_writes_and_opens_fail_on_demand)
{
    begin(1);
    *storage_faults(machine) = (struct storage_faults){
        .write_fails_in = 1, .read_fails_in = 1, .descriptors_max = 1, .cache_miss_percent = 50};
    int fd = disk_open("/a/f", DISK_CREATE);
    CHECK(disk_open("/a/g", DISK_CREATE) < 0 && errno == EMFILE);
    CHECK(!disk_write(fd, slice_text("ab"), 0) && errno == EIO);
    CHECK(disk_write(fd, slice_text("ab"), 0));
    char bytes[2];
    CHECK(disk_read(fd, bytes, 2, 0) < 0 && errno == EIO);
    int64_t hits = 0;
    for (int i = 0; i < 100; i++)
        hits += disk_read_cached(fd, bytes, 2, 0);
    CHECK(hits > 20 && hits < 80);
    CHECK_EQUAL(storage_counts(machine)->read_bytes, hits * 2);
    world_end();
}

TEST(damage_lasts_and_a_wipe_leaves_nothing)
{
    begin(1);
    write_at("/a/f", slice_text("abcdef"), 0);
    storage_flush_all(machine);
    storage_flip_bit("/a/f", 1, 5);
    storage_cut("/a/f", 3);
    machine_lose_power(machine);
    CHECK_TEXT(contents("/a/f"), "aBc");
    storage_wipe(machine);
    CHECK(contents("/a/f").data == NULL && disk_size_of("/a") >= 0);
    world_end();
}

static void replace_file(void *owner)
{
    CHECK_OK(file_replace(owner, filled('n', 3000), &error));
}

SEEDED_TEST(a_replaced_file_is_old_or_new_wherever_the_power_fails, TRIALS)
{
    begin(seed);
    char path[] = "/a/d/e/f";
    CHECK_OK(file_make_directories("/a/d/e", &error) &&
             file_replace(path, filled('o', 2000), &error));
    storage_faults(machine)->power_fails_in = 1 + (int64_t)(seed % 7);
    bool finished = world_call(process_start(machine), replace_file, path);
    machine_lose_power(machine);
    struct slice after = contents(path);
    CHECK(slice_equal(after, filled('n', 3000)) ||
          (!finished && slice_equal(after, filled('o', 2000))));
    world_end();
}

static void make_directories(void *owner)
{
    CHECK_OK(file_make_directories(owner, &error));
}

SEEDED_TEST(directories_last_though_a_killed_process_made_some_of_them, TRIALS)
{
    begin(seed);
    char path[] = "/a/d/e";
    storage_faults(machine)->process_dies_in = 1 + (int64_t)(seed % 9);
    world_call(process_start(machine), make_directories, path);
    make_directories(path);
    machine_lose_power(machine);
    CHECK(disk_size_of(path) >= 0);
    world_end();
}
