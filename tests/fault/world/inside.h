/* What the parts of the simulated world share with each other. */
#pragma once

#include "base/array.h"
#include "fault/world/storage.h"
#include "unit/test.h"

/* Something that happens at a time. Zeroed is not scheduled. */
struct event {
    struct list_link link;   /* in its process's `events`, or `held` */
    struct process *process; /* NULL for the world's own */
    loop_callback *fire;
    void *owner;
    int64_t at_us;
    uint64_t order; /* settles ties */
    int32_t place;  /* in the heap, from 1 */
};

struct lane {
    struct list waiting;
    int running;
    bool held;
};

struct loop {
    struct process *process;
    struct list tasks;
    struct event turn; /* which runs the tasks */
    struct lane lanes[LANE_COUNT];
    int jobs;
    bool stopped;
};

struct process {
    struct machine *machine;
    struct loop loop;
    struct list events;
    struct list held;   /* events that came due while it was paused */
    struct list blocks; /* its memory */
    bool paused;
    bool dead;
};

struct machine {
    char name[64];
    int64_t clock_shift_ms;
    bool off;
    ARRAY(struct process *) processes;
    ARRAY(struct machine *) blocked; /* those that it cannot send to */
    struct storage_faults faults;
    struct storage_counts counts;
    struct tree *tree;
};

struct call;

struct world {
    struct dice dice;
    struct world_delays delays;
    int64_t now_us;
    uint64_t fingerprint;
    struct process *running;
    struct call *call; /* the innermost world_call() */
    ARRAY(struct machine *) machines;
    struct buffer notices;
};

extern struct world world;

static inline void world_return_to(struct process **process)
{
    world.running = *process;
}

/* Until the end of the block, what is allocated belongs to no process. */
#define AS_WORLD                                                                                   \
    __attribute__((cleanup(world_return_to), unused)) struct process *world_caller =               \
        world_enter(NULL)

/* schedule.c */
void event_schedule(struct event *event, struct process *process, int64_t delay_us,
                    loop_callback *fire, void *owner);
void event_cancel(struct event *event);
void schedule_clear(void);

static inline bool event_scheduled(const struct event *event)
{
    return event->place != 0 || event->link.list != NULL;
}

/* Marks the innermost call as a job's `run`, or as the loop's again. */
void world_set_in_job(bool in_job);
bool world_in_job(void);

/* Lets the rest of the world go on for a while, as it does beside a worker thread. */
void world_yield(void);

/* Whether the running process has a world_call() to jump back to. */
bool world_can_unwind(void);

/* Does not return if the running process has died and can unwind. */
void world_unwind_if_dead(void);

/* machine.c */
struct machine *machine_find(struct slice name);

/* disk.c: a file's bytes, with no fault or count on the way. */
struct content *disk_content(const char *path);

/* These release what a process holds, and return how many things that was. */
size_t memory_forget(struct process *process, bool leaked);
size_t disk_forget(struct process *process);
size_t network_forget(struct process *process);

void disk_clear(void);
void network_clear(void);

/* Sends on what was held up by a partition or by a machine that was off. */
void network_retry(void);
