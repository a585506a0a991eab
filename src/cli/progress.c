#include "cli/progress.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/notice.h"
#include "cli/units.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define TICK_MS 250
#define TICKS_UNSEEN 4
#define TICKS_IN_RATE 20

/* The terminal's own "^C" lands there. */
#define MARGIN "   "
#define GAP "  "

#define BAR_MIN 8
#define BAR_MAX 30

static struct {
    _Atomic int64_t done;
    _Atomic int64_t total;
    struct progress_view view;
    bool running;
    pthread_t thread;
    sem_t stop;
} progress;

static struct units_text amount_text(enum progress_unit unit, int64_t amount)
{
    return unit == PROGRESS_BYTES ? units_format_size(amount) : units_format_count(amount);
}

/* In the order that they are shown. */
enum { PART_AMOUNT, PART_PERCENT, PART_RATE, PART_TIME, PARTS };
#define PART_BYTES 64

static void write_parts(const struct progress_view *view, char parts[PARTS][PART_BYTES])
{
    bool known = view->total > 0;
    snprintf(parts[PART_AMOUNT], PART_BYTES, "%s %s%s%s%s", view->verb,
             amount_text(view->unit, view->done).text, known ? " of " : "",
             known ? amount_text(view->unit, MAX(view->total, view->done)).text : "",
             view->unit == PROGRESS_RECORDS ? " records" : "");
    snprintf(parts[PART_RATE], PART_BYTES, "%s/s",
             amount_text(view->unit, (int64_t)MIN(view->per_second, 1e18)).text);
    if (!known)
        return;
    snprintf(parts[PART_PERCENT], PART_BYTES, "%3d%%",
             (int)(100 * MIN((double)view->done / (double)view->total, 1)));
    if (view->done >= view->total)
        return;
    double left_ms = (double)(view->total - view->done) * SECOND_MS / MAX(view->per_second, 1e-3);
    if (view->per_second <= 0)
        snprintf(parts[PART_TIME], PART_BYTES, "waiting");
    else
        snprintf(parts[PART_TIME], PART_BYTES, "%s left",
                 units_format_duration((int64_t)MIN(left_ms, 999.0 * DAY_MS)).text);
}

void progress_describe(const struct progress_view *view, const struct terminal *terminal,
                       struct buffer *out)
{
    static const int by_worth[PARTS] = {PART_PERCENT, PART_TIME, PART_RATE, PART_AMOUNT};
    char parts[PARTS][PART_BYTES] = {""};
    write_parts(view, parts);
    int room = terminal->columns - (int)strlen(MARGIN);
    for (int i = 0; i < PARTS; i++) {
        char *part = parts[by_worth[i]];
        int width = part[0] ? (int)(strlen(part) + strlen(GAP)) : 0;
        if (width <= room)
            room -= width;
        else
            part[0] = '\0';
    }
    const char *gap = MARGIN;
    for (int i = 0; i < PARTS; i++) {
        /* In steps, so that it does not twitch as the numbers change. */
        int width = MIN((room - (int)strlen(GAP)) / BAR_MIN * BAR_MIN, BAR_MAX);
        if (i == PART_PERCENT && view->total > 0 && width > 0) {
            buffer_append(out, slice_text(gap));
            terminal_put_bar(terminal, out, (double)view->done / (double)view->total, width);
            gap = GAP;
        }
        if (parts[i][0]) {
            buffer_printf(out, "%s%s", gap, parts[i]);
            gap = GAP;
        }
    }
}

/* False once it is to stop. */
static bool await_tick(void)
{
    int64_t at_ms = clock_steady_ms() + TICK_MS;
    struct timespec at = {at_ms / SECOND_MS, at_ms % SECOND_MS * 1000000};
    return TEMP_FAILURE_RETRY(sem_clockwait(&progress.stop, CLOCK_MONOTONIC, &at)) != 0;
}

static void *draw(void *unused)
{
    struct sample {
        int64_t at_ms;
        int64_t done;
    } samples[TICKS_IN_RATE];
    for (int i = 0; i < TICKS_IN_RATE; i++)
        samples[i] = (struct sample){clock_steady_ms(), 0};
    struct progress_view *view = &progress.view;
    struct buffer line = {0};
    for (int64_t tick = 1; await_tick(); tick++) {
        struct sample *oldest = &samples[tick % TICKS_IN_RATE];
        struct sample now = {clock_steady_ms(), progress.done};
        view->done = now.done;
        view->total = progress.total;
        view->per_second = (double)MAX(now.done - oldest->done, 0) * SECOND_MS /
                           (double)MAX(now.at_ms - oldest->at_ms, 1);
        *oldest = now;
        if (tick < TICKS_UNSEEN || (view->done == 0 && view->total <= 0) ||
            !terminal_is_ours(STDERR_FILENO))
            continue;
        struct terminal terminal = terminal_measure(STDERR_FILENO);
        line.size = 0;
        progress_describe(view, &terminal, &line);
        notice_status(buffer_text(&line));
    }
    buffer_free(&line);
    return unused;
}

bool progress_start(const char *verb, enum progress_unit unit)
{
    if (!terminal_can_draw(STDERR_FILENO))
        return false;
    progress.view = (struct progress_view){.verb = verb, .unit = unit};
    progress_set(0, PROGRESS_UNKNOWN);
    sem_init(&progress.stop, 0, 0);
    progress.running = pthread_create(&progress.thread, NULL, draw, NULL) == 0;
    return progress.running;
}

void progress_stop(void)
{
    if (!progress.running)
        return;
    progress.running = false;
    sem_post(&progress.stop);
    pthread_join(progress.thread, NULL);
    if (terminal_is_ours(STDERR_FILENO))
        notice_status("");
}

/* Amounts come from other machines, and may be anything. */
static int64_t after(int64_t amount)
{
    int64_t done = progress.done;
    return done + MIN(MAX(amount, 0), INT64_MAX - done);
}

void progress_add(int64_t amount)
{
    progress.done = after(amount);
}

void progress_expect(int64_t amount)
{
    progress.total = amount < 0 ? PROGRESS_UNKNOWN : after(amount);
}

void progress_set(int64_t done, int64_t total)
{
    progress.done = MAX(done, 0);
    progress.total = total;
}
