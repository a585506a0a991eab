#include "base/loop.h"

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

struct lane {
    struct list waiting;
    int running;
};

struct loop {
    uv_loop_t uv;
    uv_prepare_t before_waiting;
    struct list tasks;
    struct lane lanes[LANE_COUNT];
};

struct timer_state {
    uv_timer_t uv;
    struct timer *timer;
    loop_callback *fire;
    void *owner;
};

struct job {
    uv_work_t uv;
    struct list_link link;
    struct loop *loop;
    enum job_lane lane;
    loop_callback *run;
    loop_callback *done;
    void *owner;
};

static int lane_width(enum job_lane lane)
{
    return lane == LANE_COMPUTE ? 4 : lane == LANE_READ ? 2 : 1;
}

static void run_tasks(uv_prepare_t *handle)
{
    struct loop *loop = handle->data;
    for (struct task *task; (task = LIST_SHIFT(&loop->tasks, struct task, link));)
        task->run(task->owner);
}

struct loop *loop_create(void)
{
    /* libuv has one pool, sized by this variable at its first job. */
    int threads = 0;
    for (int lane = 0; lane < LANE_COUNT; lane++)
        threads += lane_width((enum job_lane)lane);
    char size[16];
    snprintf(size, sizeof size, "%d", threads);
    setenv("UV_THREADPOOL_SIZE", size, 1);

    struct loop *loop = MEMORY_NEW(struct loop);
    if (uv_loop_init(&loop->uv) != 0)
        abort();
    uv_prepare_init(&loop->uv, &loop->before_waiting);
    loop->before_waiting.data = loop;
    uv_prepare_start(&loop->before_waiting, run_tasks);
    return loop;
}

void loop_destroy(struct loop *loop)
{
    uv_close((uv_handle_t *)&loop->before_waiting, NULL);
    while (uv_run(&loop->uv, UV_RUN_DEFAULT) != 0)
        continue;
    uv_loop_close(&loop->uv);
    memory_free(loop);
}

void loop_run(struct loop *loop)
{
    uv_run(&loop->uv, UV_RUN_DEFAULT);
}

void loop_stop(struct loop *loop)
{
    uv_stop(&loop->uv);
}

struct uv_loop_s *loop_uv(struct loop *loop)
{
    return &loop->uv;
}

static void free_timer(uv_handle_t *handle)
{
    memory_free(handle->data);
}

static void fire_timer(uv_timer_t *handle)
{
    struct timer_state *state = handle->data;
    timer_stop(state->timer);
    state->fire(state->owner);
}

void timer_start(struct timer *timer, struct loop *loop, int64_t delay_ms, loop_callback *fire,
                 void *owner)
{
    if (timer->state == NULL) {
        timer->state = MEMORY_NEW(struct timer_state);
        uv_timer_init(&loop->uv, &timer->state->uv);
        timer->state->uv.data = timer->state;
    }
    timer->state->timer = timer;
    timer->state->fire = fire;
    timer->state->owner = owner;
    uv_update_time(&loop->uv);
    /* With no delay at all, a timer that restarts itself would keep libuv from polling. */
    uv_timer_start(&timer->state->uv, fire_timer, (uint64_t)MAX(delay_ms, 1), 0);
}

void timer_stop(struct timer *timer)
{
    if (timer->state)
        uv_close((uv_handle_t *)&timer->state->uv, free_timer);
    timer->state = NULL;
}

void task_defer(struct task *task, struct loop *loop, loop_callback *run, void *owner)
{
    if (task->link.list)
        return;
    task->run = run;
    task->owner = owner;
    list_append(&loop->tasks, &task->link);
}

static void start_jobs(struct loop *loop, enum job_lane lane);

static void run_job(uv_work_t *work)
{
    struct job *job = work->data;
    job->run(job->owner);
}

static void finish_job(uv_work_t *work, int status)
{
    (void)status;
    struct job *job = work->data;
    job->loop->lanes[job->lane].running--;
    start_jobs(job->loop, job->lane);
    job->done(job->owner);
    memory_free(job);
}

static void start_jobs(struct loop *loop, enum job_lane lane)
{
    struct lane *queue = &loop->lanes[lane];
    while (queue->running < lane_width(lane) && queue->waiting.count > 0) {
        struct job *job = LIST_SHIFT(&queue->waiting, struct job, link);
        queue->running++;
        job->uv.data = job;
        uv_queue_work(&loop->uv, &job->uv, run_job, finish_job);
    }
}

void job_submit(struct loop *loop, enum job_lane lane, loop_callback *run, loop_callback *done,
                void *owner)
{
    struct job *job = memory_allocate(sizeof *job);
    *job = (struct job){.loop = loop, .lane = lane, .run = run, .done = done, .owner = owner};
    list_append(&loop->lanes[lane].waiting, &job->link);
    start_jobs(loop, lane);
}
