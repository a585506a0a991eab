/* The order of events, and running code as a process that can die in the middle. */
#include "fault/world/inside.h"

/* Each job that yields stays on the stack until those after it return. */
#define YIELDS_NESTED_MAX 3

struct call {
    jmp_buf death;
    struct call *outer;
    struct process *process;
    bool in_job;
};

struct alarm {
    struct event event;
    struct list_link link;
    loop_callback *fire;
    void *owner;
};

static struct {
    ARRAY(struct event *) heap;
    uint64_t order;
    struct list alarms;
    int yields;
} schedule;

static bool comes_before(const struct event *a, const struct event *b)
{
    return a->at_us != b->at_us ? a->at_us < b->at_us : a->order < b->order;
}

static struct event *heap_get(int32_t place)
{
    return schedule.heap.items[place - 1];
}

static void heap_set(int32_t place, struct event *event)
{
    schedule.heap.items[place - 1] = event;
    event->place = place;
}

/* Puts `event` where it belongs, starting from the free `place`. */
static void heap_settle(int32_t place, struct event *event)
{
    for (; place > 1 && comes_before(event, heap_get(place / 2)); place /= 2)
        heap_set(place, heap_get(place / 2));
    for (int32_t child; (child = place * 2) <= schedule.heap.count; place = child) {
        child += child < schedule.heap.count && comes_before(heap_get(child + 1), heap_get(child));
        if (!comes_before(heap_get(child), event))
            break;
        heap_set(place, heap_get(child));
    }
    heap_set(place, event);
}

void event_cancel(struct event *event)
{
    list_remove(&event->link);
    if (event->place == 0)
        return;
    struct event *last = schedule.heap.items[--schedule.heap.count];
    if (last != event)
        heap_settle(event->place, last);
    event->place = 0;
}

void event_schedule(struct event *event, struct process *process, int64_t delay_us,
                    loop_callback *fire, void *owner)
{
    AS_WORLD;
    event_cancel(event);
    *event = (struct event){.process = process,
                            .fire = fire,
                            .owner = owner,
                            .at_us = world.now_us + delay_us,
                            .order = schedule.order++};
    if (process)
        list_append(&process->events, &event->link);
    *ARRAY_PUSH(schedule.heap) = event;
    heap_settle(schedule.heap.count, event);
}

void schedule_clear(void)
{
    LIST_EACH (alarm, &schedule.alarms, struct alarm, link)
        memory_free(alarm);
    ARRAY_FREE(schedule.heap);
    memset(&schedule, 0, sizeof schedule);
}

static void ring(void *owner)
{
    struct alarm *alarm = owner;
    list_remove(&alarm->link);
    struct alarm copy = *alarm;
    memory_free(alarm);
    copy.fire(copy.owner);
}

void world_after(int64_t delay_us, loop_callback *fire, void *owner)
{
    AS_WORLD;
    struct alarm *alarm = memory_copy(&(struct alarm){.fire = fire, .owner = owner}, sizeof *alarm);
    list_append(&schedule.alarms, &alarm->link);
    event_schedule(&alarm->event, NULL, delay_us, ring, alarm);
}

struct process *world_enter(struct process *process)
{
    struct process *before = world.running;
    world.running = process;
    return before;
}

bool world_can_unwind(void)
{
    return world.call && world.call->process;
}

void world_unwind_if_dead(void)
{
    if (world_can_unwind() && world.call->process->dead)
        longjmp(world.call->death, 1);
}

bool world_call(struct process *process, loop_callback *call, void *owner)
{
    CHECK(process == NULL || !process->dead);
    struct call frame;
    frame.outer = world.call;
    frame.process = process;
    frame.in_job = false;
    struct process *before = world_enter(process);
    world.call = &frame;
    if (setjmp(frame.death) == 0)
        call(owner);
    world.call = frame.outer;
    world_enter(before);
    world_unwind_if_dead();
    return process == NULL || !process->dead;
}

void world_set_in_job(bool in_job)
{
    world.call->in_job = in_job;
}

bool world_in_job(void)
{
    return world.call && world.call->in_job;
}

static bool step_until(int64_t limit_us)
{
    if (schedule.heap.count == 0 || heap_get(1)->at_us > limit_us)
        return false;
    struct event *event = heap_get(1);
    event_cancel(event);
    world.now_us = event->at_us;
    world.fingerprint = dice_roll(&(struct dice){world.fingerprint ^ (uint64_t)world.now_us});
    if (event->process && event->process->paused)
        list_append(&event->process->held, &event->link);
    else
        world_call(event->process, event->fire, event->owner);
    return true;
}

static void run_for(int64_t duration_us)
{
    int64_t end_us = world.now_us + duration_us;
    while (step_until(end_us))
        continue;
    world.now_us = MAX(world.now_us, end_us);
}

bool world_step(void)
{
    return step_until(INT64_MAX);
}

void world_run(int64_t duration_ms)
{
    run_for(duration_ms * 1000);
}

bool world_run_until(bool (*done)(void *owner), void *owner, int64_t limit_ms)
{
    int64_t end_us = world.now_us + limit_ms * 1000;
    while (!done(owner)) {
        if (!step_until(end_us)) {
            world.now_us = MAX(world.now_us, end_us);
            return done(owner);
        }
    }
    return true;
}

static void run_meanwhile(void *owner)
{
    (void)owner;
    schedule.yields++;
    run_for(dice_skewed(&world.dice, world.delays.job_us));
    schedule.yields--;
}

void world_yield(void)
{
    if (world_in_job() && schedule.yields < YIELDS_NESTED_MAX && dice_one_in(&world.dice, 3))
        world_call(NULL, run_meanwhile, NULL);
}
