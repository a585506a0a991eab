/* The simulated world's own tests: time, jobs, and the deaths of processes. */
#include "base/clock.h"
#include "base/disk.h"
#include "base/notice.h"
#include "fault/world/storage.h"
#include "unit/test.h"

static struct machine *machine;
static struct process *process;
static char trace[64];

static struct loop *begin(uint64_t seed)
{
    world_begin(seed);
    machine = machine_add("a");
    process = process_start(machine);
    memset(trace, 0, sizeof trace);
    return process_loop(process);
}

/* The owner is a string, whose first letter goes into the trace. */
static void note(void *owner)
{
    trace[strlen(trace)] = *(const char *)owner;
}

static void note_second(void *owner)
{
    note((char *)owner + 1);
}

#define LETTERS(text) ((void *)(text))

SEEDED_TEST(timers_fire_in_order_of_time_and_never_early, 20)
{
    struct loop *loop = begin(seed);
    struct timer timers[4] = {0};
    timer_start(&timers[0], loop, 30, note, LETTERS("c"));
    timer_start(&timers[1], loop, 5, note, LETTERS("x"));
    timer_start(&timers[1], loop, 10, note, LETTERS("a"));
    timer_start(&timers[2], loop, 15, note, LETTERS("x"));
    timer_start(&timers[3], loop, 20, note, LETTERS("b"));
    timer_stop(&timers[2]);
    int64_t began_ms = clock_steady_ms();
    world_run(29);
    CHECK_TEXT(slice_text(trace), "ab");
    CHECK(world_step());
    CHECK_EQUAL(clock_steady_ms() - began_ms, 30);
    CHECK(!world_step() && !timer_running(&timers[0]));
    process_exit(process);
    world_end();
}

SEEDED_TEST(a_lane_does_one_job_at_a_time_in_order, 50)
{
    struct loop *loop = begin(seed);
    job_submit(loop, LANE_COMMIT, note, note_second, LETTERS("aA"));
    job_submit(loop, LANE_COMMIT, note, note_second, LETTERS("bB"));
    CHECK(trace[0] == '\0' && !process_idle(process));
    loop_destroy(loop);
    CHECK_TEXT(slice_text(trace), "aAbB");
    process_exit(process);
    world_end();
}

static uint64_t race_two_lanes(uint64_t seed, bool *commit_won)
{
    struct loop *loop = begin(seed);
    job_submit(loop, LANE_COMMIT, note, note_second, LETTERS("aA"));
    job_submit(loop, LANE_DELETE, note, note_second, LETTERS("bB"));
    loop_destroy(loop);
    *commit_won = trace[0] == 'a';
    uint64_t fingerprint = world_fingerprint();
    world_end();
    return fingerprint;
}

TEST(the_seed_alone_decides_a_race)
{
    int wins = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        bool won;
        uint64_t fingerprint = race_two_lanes(seed, &won);
        CHECK(race_two_lanes(seed + 1, &won) != fingerprint);
        CHECK(race_two_lanes(seed, &won) == fingerprint);
        wins += won;
    }
    CHECK(wins > 0 && wins < 40);
}

TEST(a_paused_process_and_a_held_lane_do_nothing_until_let_go)
{
    struct loop *loop = begin(1);
    struct task task = {0};
    process_hold_lane(process, LANE_DELETE, true);
    job_submit(loop, LANE_DELETE, note, note_second, LETTERS("jJ"));
    task_defer(&task, loop, note, LETTERS("t"));
    process_pause(process, true);
    world_run(HOUR_MS);
    CHECK_TEXT(slice_text(trace), "");
    process_pause(process, false);
    world_run(HOUR_MS);
    CHECK_TEXT(slice_text(trace), "t");
    process_hold_lane(process, LANE_DELETE, false);
    world_run(HOUR_MS);
    CHECK_TEXT(slice_text(trace), "tjJ");
    world_end();
}

/* The leak checker is the judge of the memory. */
TEST(a_killed_process_leaves_no_event_memory_file_or_lock)
{
    struct loop *loop = begin(1);
    world_enter(process);
    timer_start(MEMORY_NEW(struct timer), loop, 1, note, LETTERS("x"));
    task_defer(MEMORY_NEW(struct task), loop, note, LETTERS("x"));
    job_submit(loop, LANE_READ, note, note, LETTERS("x"));
    CHECK(disk_lock(disk_open("/a/lock", DISK_CREATE)));
    world_enter(process_start(machine));
    int fd = disk_open("/a/lock", DISK_WRITE);
    CHECK(!disk_lock(fd));
    process_kill(process);
    CHECK(disk_lock(fd));
    CHECK_EQUAL(storage_counts(machine)->descriptors, 1);
    CHECK(!world_step());
    world_end();
}

static void make_three_calls(void *owner)
{
    (void)owner;
    for (int i = 0; i < 3; i++) {
        disk_size_of("/a");
        note(LETTERS("c"));
    }
}

SEEDED_TEST(power_can_fail_in_the_middle_of_a_job, 20)
{
    struct loop *loop = begin(seed);
    job_submit(loop, LANE_COMMIT, make_three_calls, note, LETTERS("x"));
    storage_faults(machine)->power_fails_in = 3;
    world_run(SECOND_MS);
    CHECK_TEXT(slice_text(trace), "cc");
    CHECK(!process_alive(process));

    storage_faults(machine)->process_dies_in = 2;
    CHECK(!world_call(process_start(machine), make_three_calls, NULL));
    CHECK_TEXT(slice_text(trace), "ccc");
    world_end();
}

static void kill_process(void *owner)
{
    process_kill(owner);
    note(LETTERS("K"));
}

TEST(the_world_goes_on_between_the_disk_calls_of_a_job)
{
    int cut_short = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        job_submit(begin(seed), LANE_COMMIT, make_three_calls, note, LETTERS("D"));
        world_after(1000, kill_process, process);
        world_run(SECOND_MS);
        CHECK(trace[strlen(trace) - 1] == 'K');
        cut_short += strcmp(trace, "cK") == 0 || strcmp(trace, "ccK") == 0;
        world_end();
    }
    CHECK(cut_short > 0);
}

TEST(each_machine_has_its_own_wall_clock_and_signs_its_notices)
{
    begin(1);
    int64_t wall_ms = clock_wall_ms();
    int64_t steady_ms = clock_steady_ms();
    machine_shift_clock(machine, -HOUR_MS);
    CHECK_EQUAL(clock_wall_ms(), wall_ms);
    world_enter(process);
    CHECK_EQUAL(clock_wall_ms(), wall_ms - HOUR_MS);
    CHECK_EQUAL(clock_steady_ms(), steady_ms);
    notice("hello %d", 1);
    process_exit(process);
    CHECK_TEXT(slice_text(world_notices()), "a: hello 1\n");
    world_end();
}
