/* clock.h, random.h and notice.h in the simulated world. */
#include "base/clock.h"
#include "base/notice.h"
#include "base/random.h"
#include "fault/world/inside.h"

#include <stdio.h>
#include <stdlib.h>

#define BOOTED_MS HOUR_MS
#define BEGAN_MS INT64_C(1700000000000)

int64_t clock_steady_ms(void)
{
    return BOOTED_MS + world.now_us / 1000;
}

int64_t clock_steady_us(void)
{
    return BOOTED_MS * 1000 + world.now_us;
}

int64_t clock_wall_ms(void)
{
    int64_t shift_ms = world.running ? world.running->machine->clock_shift_ms : 0;
    return BEGAN_MS + world.now_us / 1000 + shift_ms;
}

void random_fill(void *bytes, size_t size)
{
    dice_fill(&world.dice, bytes, size);
}

void notice(const char *text, ...)
{
    const char *speaker = world.running ? world.running->machine->name : "test";
    AS_WORLD;
    char message[2048];
    va_list arguments;
    va_start(arguments, text);
    vsnprintf(message, sizeof message, text, arguments);
    va_end(arguments);
    buffer_printf(&world.notices, "%s: %s\n", speaker, message);
    if (getenv("TRACE"))
        fprintf(stderr, "# %10.6f %s: %s\n", (double)world.now_us / 1e6, speaker, message);
}

/* The world has no terminal. */
void notice_status(const char *text)
{
    (void)text;
}

/* The trace shows times in any case. */
void notice_show_times(void)
{
}

const char *world_notices(void)
{
    AS_WORLD;
    return buffer_text(&world.notices);
}
