/* The event loop that owns a program's state: timers, deferred tasks and jobs
 * for worker threads. Every callback but a job's `run` is called on the loop's
 * thread, and never from inside the call that asked for it.
 *
 * The daemons reach the outside world through this, disk.h and net/channel.h
 * alone, so a test can link its own and run them from a seed. */
#pragma once

#include "base/list.h"

#include <stdint.h>

struct loop;
typedef void loop_callback(void *owner);

struct loop *loop_create(void);

/* Waits for the jobs under way. All else must have been stopped or closed. */
void loop_destroy(struct loop *loop);

/* Handles events until loop_stop(). It can be run again afterwards. */
void loop_run(struct loop *loop);
void loop_stop(struct loop *loop);

/* For what only libuv offers: signals, pipes, child processes. */
struct uv_loop_s *loop_uv(struct loop *loop);

/* A zeroed timer is stopped. */
struct timer {
    struct timer_state *state;
};

/* Calls `fire` once, after the delay. Starting a running timer replaces it. */
void timer_start(struct timer *timer, struct loop *loop, int64_t delay_ms, loop_callback *fire,
                 void *owner);
void timer_stop(struct timer *timer);

static inline bool timer_running(const struct timer *timer)
{
    return timer->state != NULL;
}

/* Work put off until the events at hand have been handled, so that it is done
 * once for all of them. A zeroed task is idle. */
struct task {
    struct list_link link;
    loop_callback *run;
    void *owner;
};

/* Does nothing to a task that is already waiting. */
void task_defer(struct task *task, struct loop *loop, loop_callback *run, void *owner);

static inline void task_cancel(struct task *task)
{
    list_remove(&task->link);
}

/* Each lane has threads of its own, so slow work never delays a flush. */
enum job_lane {
    LANE_COMMIT,     /* flushes that clients wait for; one at a time, in order */
    LANE_CHECKPOINT, /* flushes in the background; one at a time, in order */
    LANE_METADATA,   /* the cluster's state; one at a time, in order */
    LANE_DELETE,     /* removing files; one at a time, in order */
    LANE_CLEAN,      /* long passes over stored data; one at a time, in order */
    LANE_READ,       /* cold reads */
    LANE_COMPUTE,    /* codecs and hashing */
    LANE_BULKY,      /* the same, where it takes much memory; one at a time */
    LANE_COUNT,
};

/* `run` is called on a worker and may touch only what the job owns; `done`
 * follows on the loop. A job cannot be cancelled. */
void job_submit(struct loop *loop, enum job_lane lane, loop_callback *run, loop_callback *done,
                void *owner);
