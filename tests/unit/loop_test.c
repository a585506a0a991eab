#include "base/clock.h"
#include "base/loop.h"
#include "unit/test.h"

#include <pthread.h>
#include <semaphore.h>

static struct loop *loop;
static char trace[16];
static struct timer timer;
static struct task task;

static void begin(void)
{
    loop = loop_create();
    memset(trace, 0, sizeof trace);
}

static void end(const char *expected)
{
    loop_run(loop);
    loop_destroy(loop);
    CHECK_TEXT(slice_text(trace), expected);
}

/* The owner points at a letter for the trace, and a '.' ends the run. */
static void note(void *owner)
{
    trace[strlen(trace)] = *(char *)owner;
    if (*(char *)owner == '.')
        loop_stop(loop);
}

static void do_nothing(void *owner)
{
    (void)owner;
}

TEST(timers_fire_once_unless_stopped_or_replaced)
{
    begin();
    struct timer others[2] = {0};
    timer_start(&timer, loop, 0, note, &(char){'x'});
    timer_start(&timer, loop, 1, note, &(char){'a'});
    timer_start(&others[0], loop, 2, note, &(char){'x'});
    timer_start(&others[1], loop, 5, note, &(char){'.'});
    timer_stop(&others[0]);
    CHECK(timer_running(&timer) && !timer_running(&others[0]));
    end("a.");
    CHECK(!timer_running(&timer));
}

TEST(a_task_runs_once_however_often_it_is_deferred)
{
    begin();
    struct task others[2] = {0};
    char letter = 'a';
    task_defer(&task, loop, note, &letter);
    task_defer(&others[0], loop, note, &(char){'x'});
    task_defer(&others[1], loop, note, &(char){'.'});
    task_defer(&task, loop, note, &letter);
    task_cancel(&others[0]);
    end("a.");
}

static void restart_timer(void *owner)
{
    timer_start(&timer, loop, 0, restart_timer, owner);
}

static void stop_timer(void *owner)
{
    timer_stop(&timer);
    note(owner);
}

TEST(a_timer_that_restarts_itself_starves_nothing)
{
    begin();
    restart_timer(NULL);
    job_submit(loop, LANE_READ, do_nothing, stop_timer, &(char){'.'});
    end(".");
}

TEST(an_ordered_lane_runs_its_jobs_in_order_and_destroying_waits_for_them)
{
    begin();
    char letters[] = "abcdefgh";
    for (char *letter = letters; *letter; letter++)
        job_submit(loop, LANE_COMMIT, note, do_nothing, letter);
    loop_destroy(loop);
    CHECK_TEXT(slice_text(trace), letters);
}

static sem_t gate;

static void wait_at_gate(void *owner)
{
    CHECK(!pthread_equal(*(pthread_t *)owner, pthread_self()));
    sem_wait(&gate);
    sem_post(&gate);
}

static void open_gate(void *owner)
{
    sem_post(&gate);
    note(owner);
}

TEST(a_commit_goes_through_while_every_other_lane_is_stuck)
{
    begin();
    sem_init(&gate, 0, 0);
    pthread_t loop_thread = pthread_self();
    for (int lane = LANE_COMMIT + 1; lane < LANE_COUNT; lane++)
        for (int i = 0; i < 20; i++)
            job_submit(loop, (enum job_lane)lane, wait_at_gate, do_nothing, &loop_thread);
    job_submit(loop, LANE_COMMIT, do_nothing, open_gate, &(char){'.'});
    end(".");
}
