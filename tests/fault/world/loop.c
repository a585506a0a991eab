/* loop.h in the simulated world. */
#include "fault/world/inside.h"

/* Events this close together count as being at hand in one turn of the loop. */
#define TURN_US 50

struct timer_state {
    struct event event;
    struct timer *timer;
    loop_callback *fire;
    void *owner;
};

struct job {
    struct event event;
    struct list_link link;
    struct loop *loop;
    enum job_lane lane;
    loop_callback *run;
    loop_callback *done;
    void *owner;
};

static void *allocate_in(struct loop *loop, size_t size)
{
    CHECK(!loop->process->dead && !world_in_job());
    struct process *caller = world_enter(loop->process);
    void *block = memory_zeroed(1, size);
    world_enter(caller);
    return block;
}

struct loop *loop_create(void)
{
    CHECK(world.running != NULL);
    return &world.running->loop;
}

void loop_destroy(struct loop *loop)
{
    while (loop->jobs > 0)
        CHECK(world_step());
}

/* The whole world goes on meanwhile. */
void loop_run(struct loop *loop)
{
    while (!loop->stopped && !loop->process->dead)
        CHECK(world_step());
    loop->stopped = false;
}

void loop_stop(struct loop *loop)
{
    loop->stopped = true;
}

struct uv_loop_s *loop_uv(struct loop *loop)
{
    FAIL("a process on %s reached for libuv, which is outside the simulated world",
         loop->process->machine->name);
}

static void expire(void *owner)
{
    struct timer_state state = *(struct timer_state *)owner;
    timer_stop(state.timer);
    state.fire(state.owner);
}

void timer_start(struct timer *timer, struct loop *loop, int64_t delay_ms, loop_callback *fire,
                 void *owner)
{
    timer_stop(timer);
    struct timer_state *state = timer->state = allocate_in(loop, sizeof *state);
    *state = (struct timer_state){.timer = timer, .fire = fire, .owner = owner};
    int64_t delay_us = MIN(MAX(delay_ms, 1), INT64_MAX / 4000) * 1000;
    event_schedule(&state->event, loop->process, delay_us + dice_below(&world.dice, TURN_US),
                   expire, state);
}

void timer_stop(struct timer *timer)
{
    if (timer->state)
        event_cancel(&timer->state->event);
    memory_free(timer->state);
    timer->state = NULL;
}

static void end_turn(void *owner)
{
    struct loop *loop = owner;
    while (loop->tasks.count > 0) {
        struct task *task = LIST_SHIFT(&loop->tasks, struct task, link);
        task->run(task->owner);
    }
}

void task_defer(struct task *task, struct loop *loop, loop_callback *run, void *owner)
{
    if (task->link.list == NULL) {
        *task = (struct task){.run = run, .owner = owner};
        list_append(&loop->tasks, &task->link);
    }
    if (!event_scheduled(&loop->turn))
        event_schedule(&loop->turn, loop->process, dice_below(&world.dice, TURN_US), end_turn,
                       loop);
}

static void go_on(struct job *job, loop_callback *step)
{
    event_schedule(&job->event, job->loop->process, dice_skewed(&world.dice, world.delays.job_us),
                   step, job);
}

static void fill_lane(struct lane *lane, int width);

static int width_of(enum job_lane lane)
{
    return lane == LANE_READ || lane == LANE_COMPUTE ? 2 : 1;
}

static void report(void *owner)
{
    struct job job = *(struct job *)owner;
    memory_free(owner);
    job.loop->jobs--;
    job.loop->lanes[job.lane].running--;
    fill_lane(&job.loop->lanes[job.lane], width_of(job.lane));
    job.done(job.owner);
}

static void work(void *owner)
{
    struct job *job = owner;
    world_set_in_job(true);
    job->run(job->owner);
    world_set_in_job(false);
    go_on(job, report);
}

static void fill_lane(struct lane *lane, int width)
{
    for (; !lane->held && lane->running < width && lane->waiting.count > 0; lane->running++)
        go_on(LIST_SHIFT(&lane->waiting, struct job, link), work);
}

void job_submit(struct loop *loop, enum job_lane lane, loop_callback *run, loop_callback *done,
                void *owner)
{
    struct job *job = allocate_in(loop, sizeof *job);
    *job = (struct job){.loop = loop, .lane = lane, .run = run, .done = done, .owner = owner};
    loop->jobs++;
    list_append(&loop->lanes[lane].waiting, &job->link);
    fill_lane(&loop->lanes[lane], width_of(lane));
}

void process_hold_lane(struct process *process, enum job_lane lane, bool held)
{
    process->loop.lanes[lane].held = held;
    fill_lane(&process->loop.lanes[lane], width_of(lane));
}

bool process_idle(const struct process *process)
{
    return process->loop.jobs == 0 && process->loop.tasks.count == 0;
}
