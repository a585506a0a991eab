/* The world's beginning and end, and the lives of its machines and processes. */
#include "fault/world/inside.h"
#include "fault/world/tree.h"

#include <stdio.h>

struct world world;

void world_begin(uint64_t seed)
{
    world_end();
    world.dice.state = ~seed; /* so that a test's own dice, given the seed, roll differently */
    world.delays = (struct world_delays){.job_us = 8000, .network_us = 2000};
}

void world_end(void)
{
    world.call = NULL;
    world_enter(NULL);
    ARRAY_EACH (machine, world.machines)
        ARRAY_EACH (process, (*machine)->processes)
            process_kill(*process);
    network_clear();
    disk_clear();
    schedule_clear();
    ARRAY_EACH (machine, world.machines) {
        ARRAY_EACH (process, (*machine)->processes)
            memory_free(*process);
        ARRAY_FREE((*machine)->processes);
        ARRAY_FREE((*machine)->blocked);
        tree_free((*machine)->tree);
        memory_free(*machine);
    }
    ARRAY_FREE(world.machines);
    buffer_free(&world.notices);
    world = (struct world){0};
}

struct world_delays *world_delays(void)
{
    return &world.delays;
}

struct dice *world_dice(void)
{
    return &world.dice;
}

uint64_t world_fingerprint(void)
{
    return world.fingerprint;
}

struct machine *machine_find(struct slice name)
{
    ARRAY_EACH (machine, world.machines)
        if (slice_is(name, (*machine)->name))
            return *machine;
    return NULL;
}

struct machine *machine_add(const char *name)
{
    AS_WORLD;
    CHECK(machine_find(slice_text(name)) == NULL);
    struct machine *machine = MEMORY_NEW(struct machine);
    snprintf(machine->name, sizeof machine->name, "%s", name);
    machine->tree = tree_create();
    *ARRAY_PUSH(world.machines) = machine;
    return machine;
}

void machine_shift_clock(struct machine *machine, int64_t change_ms)
{
    machine->clock_shift_ms += change_ms;
}

struct process *process_start(struct machine *machine)
{
    AS_WORLD;
    struct process *process = MEMORY_NEW(struct process);
    process->machine = machine;
    process->loop.process = process;
    *ARRAY_PUSH(machine->processes) = process;
    machine->off = false;
    network_retry();
    return process;
}

struct loop *process_loop(struct process *process)
{
    return &process->loop;
}

bool process_alive(const struct process *process)
{
    return !process->dead;
}

void process_pause(struct process *process, bool paused)
{
    process->paused = paused;
    for (struct event *event; !paused && (event = LIST_SHIFT(&process->held, struct event, link));)
        event_schedule(event, process, 0, event->fire, event->owner);
}

/* Memory goes last: the lists that the rest leave run through it. */
static void bury(struct process *process, bool was_orderly)
{
    if (process->dead)
        return;
    if (world.running == process)
        world_enter(NULL);
    size_t sockets = network_forget(process);
    size_t files = disk_forget(process);
    process_pause(process, false);
    LIST_EACH (event, &process->events, struct event, link)
        event_cancel(event);
    size_t blocks = memory_forget(process, was_orderly);
    process->loop = (struct loop){.process = process};
    process->dead = true;
    if (was_orderly && sockets + files + blocks > 0)
        FAIL("a process on %s left %zu sockets, %zu files and %zu blocks of memory",
             process->machine->name, sockets, files, blocks);
}

void process_kill(struct process *process)
{
    bury(process, false);
    world_unwind_if_dead();
}

void process_exit(struct process *process)
{
    bury(process, true);
    world_unwind_if_dead();
}

static void settle_disk(struct machine *machine)
{
    AS_WORLD;
    tree_lose_power(machine->tree, &world.dice, false);
}

void machine_lose_power(struct machine *machine)
{
    machine->off = true;
    ARRAY_EACH (process, machine->processes)
        bury(*process, false);
    settle_disk(machine);
    world_unwind_if_dead();
}
