/* A simulated world for the real code to run in: machines with disks, processes with loops, and
 * a network between them, all on one thread and one virtual clock. One seed decides everything,
 * so one seed replays a failure. With TRACE=1 in the environment, notices are shown as they come.
 *
 * These files define base's clock.h, disk.h, loop.h, memory.h, notice.h and random.h, and
 * net/channel.h, and are linked in place of the real ones. storage.h and network.h have the faults.
 *
 * Memory belongs to the process that allocated it, and goes when that dies. So a test that takes
 * notes from inside a callback steps out with world_enter(NULL) first, and code under test cannot
 * keep heap memory in a static variable. */
#pragma once

#include "base/loop.h"
#include "unit/dice.h"

struct machine;
struct process;

/* Ends the last world, if a failed test left one. */
void world_begin(uint64_t seed);

/* Kills every process and frees the machines. */
void world_end(void);

/* The longest delays; short ones are far more likely. A test may change them at any time. */
struct world_delays {
    int64_t job_us; /* before a job runs, between its disk calls, and before it is done */
    int64_t network_us;
};

struct world_delays *world_delays(void);

/* The source of every choice that the world makes. */
struct dice *world_dice(void);

/* Handles the next event, moving the clock to it. False if nothing is left to happen. */
bool world_step(void);

void world_run(int64_t duration_ms);

/* False if `done` is not true within the limit. */
bool world_run_until(bool (*done)(void *owner), void *owner, int64_t limit_ms);

/* Calls `fire` later, outside any process. Unlike the test's own code between steps, it can come
 * in the middle of a job. */
void world_after(int64_t delay_us, loop_callback *fire, void *owner);

/* Runs `call` as the process. False if that died meanwhile, which leaves `call` by longjmp. */
bool world_call(struct process *process, loop_callback *call, void *owner);

/* Makes what follows run as the process, or as the test for NULL, and returns who ran before.
 * Outside world_call() there is nowhere to jump to, so no disk call can kill the process. */
struct process *world_enter(struct process *process);

/* Every notice so far, a line each, after the name of its machine. */
const char *world_notices(void);

/* A hash of when everything happened: equal for equal runs. */
uint64_t world_fingerprint(void);

/* Its host name is `name`, and its disk is the empty directory /NAME. */
struct machine *machine_add(const char *name);

/* Kills its processes, and keeps, drops or tears each change that was not flushed. Its peers are
 * told nothing, and it is silent until a process starts there again. */
void machine_lose_power(struct machine *machine);

/* Moves its wall clock, forward or back. */
void machine_shift_clock(struct machine *machine, int64_t change_ms);

/* The handle lasts until the world ends. Inside, loop_create() returns process_loop(). */
struct process *process_start(struct machine *machine);
struct loop *process_loop(struct process *process);
bool process_alive(const struct process *process);

/* As SIGSTOP and SIGCONT: its connections stay open and fill up. */
void process_pause(struct process *process, bool paused);

/* While held, a lane starts no job, as if the one before it were stuck on the disk. */
void process_hold_lane(struct process *process, enum job_lane lane, bool held);

/* Whether it has no job and no task left to do. */
bool process_idle(const struct process *process);

/* As SIGKILL: its timers, tasks, jobs and memory are dropped, and its files and connections are
 * closed. What it wrote stays, flushed or not, and what it sent still arrives. */
void process_kill(struct process *process);

/* Ends a process that has shut down. The test fails if it left memory, a file or a socket. */
void process_exit(struct process *process);
