#include "cli/admin/watching.h"

#include "base/clock.h"
#include "cli/admin/dashboard.h"
#include "cli/print.h"
#include "cli/report.h"
#include "cli/session.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

#define SHORTEST_INTERVAL_MS 100

#define HOME "\033[H"
#define ERASE_SCREEN "\033[2J"
#define ERASE_LINE "\033[K"
#define ERASE_BELOW "\033[J"

static struct settings {
    int64_t interval_ms;
    int64_t count;
    bool internal;
    bool json;
} settings = {.interval_ms = SECOND_MS, .count = -1};

#define FIELD(kind, member) OPTION_##kind(struct settings, member)

static struct option_group options = OPTION_GROUP(
    settings,
    {"interval", 0, "DURATION", "the time between looks (1s)", FIELD(DURATION, interval_ms)},
    {"count", 'c', "N", "exit after N intervals", FIELD(INT64, count)},
    {"internal", 0, NULL, "include the cluster's own topics", FIELD(FLAG, internal)},
    {"json", 0, NULL, "print one JSON object a line", FIELD(FLAG, json)});

/* It changes no mode of the terminal, so any signal may end or stop it, and the last picture stays.
 */
static struct screen {
    struct activity activity;
    char trouble[sizeof(struct error)];
    bool drawn;
    uv_signal_t resized;
} screen;

static bool draw(struct error *error)
{
    if (!terminal_is_ours(STDOUT_FILENO))
        return true;
    struct terminal terminal = terminal_measure(STDOUT_FILENO);
    struct buffer lines = {0};
    dashboard_draw(&screen.activity, screen.trouble, &terminal, &lines);
    struct buffer frame = {0};
    buffer_printf(&frame, "%s" HOME, screen.drawn ? "" : HOME ERASE_SCREEN);
    for (struct slice rest = buffer_slice(&lines), line; slice_split(&rest, '\n', &line);)
        buffer_printf(&frame, "%.*s%s", SLICE_PRINT(line),
                      rest.data ? ERASE_LINE "\n" : ERASE_BELOW);
    screen.drawn = true;
    bool printed = print_bytes(buffer_slice(&frame), error);
    buffer_free(&lines);
    buffer_free(&frame);
    return printed;
}

/* A failure to draw is met again, and reported, after the next look. */
static void on_resized(uv_signal_t *handle, int number)
{
    (void)handle, (void)number;
    if (screen.drawn)
        draw(&(struct error){0});
}

PRINTF_LIKE(1, 2) static void show_trouble(const char *text, ...)
{
    va_list arguments;
    va_start(arguments, text);
    vsnprintf(screen.trouble, sizeof screen.trouble, text, arguments);
    va_end(arguments);
    draw(&(struct error){0});
}

static bool print_rows(const struct activity *activity, struct error *error)
{
    struct report report;
    report_start(&report, "time topic partitions offline records_per_s bytes_per_s bytes lag group",
                 settings.json);
    ARRAY_EACH (row, activity->rows) {
        report_time(&report, activity->looked_wall_ms);
        report_text(&report, slice_text(row->topic));
        report_number(&report, row->partitions);
        report_number(&report, row->offline);
        report_if_known(&report, activity_round(row->records_per_second));
        report_if_known(&report, activity_round(row->bytes_per_second));
        report_if_known(&report, row->size_bytes);
        report_if_known(&report, row->lag);
        report_text(&report, row->group);
    }
    return report_finish(&report, error);
}

/* The first look has no rates, and is worth only a picture. */
static bool keep_looking(struct client *client, bool draws, struct error *error)
{
    for (int64_t intervals = 0;; intervals++) {
        int64_t next_ms = clock_steady_ms() + settings.interval_ms;
        if (!activity_look(&screen.activity, client, error))
            return false;
        client_recovered(client);
        screen.trouble[0] = '\0';
        if (draws ? !draw(error) : intervals > 0 && !print_rows(&screen.activity, error))
            return false;
        if (intervals == settings.count)
            return true;
        client_rest(client, MAX(next_ms - clock_steady_ms(), settings.interval_ms / 2));
    }
}

static bool run(struct operands names, struct error *error)
{
    if (settings.interval_ms < SHORTEST_INTERVAL_MS)
        return error_set(error, ERROR_USAGE, "--interval: the shortest is %dms",
                         SHORTEST_INTERVAL_MS);
    struct client *client = session_open(settings.count < 0, error);
    if (client == NULL)
        return false;
    screen.activity = (struct activity){.names = names, .internal = settings.internal};
    bool draws = !settings.json && terminal_can_draw(STDOUT_FILENO);
    if (draws) {
        client->warn = show_trouble;
        uv_signal_init(loop_uv(client->loop), &screen.resized);
        uv_signal_start(&screen.resized, on_resized, SIGWINCH);
    }
    bool done = keep_looking(client, draws, error);
    if (draws)
        uv_close((uv_handle_t *)&screen.resized, NULL);
    activity_free(&screen.activity);
    client_destroy(client);
    return done;
}

const struct command watching_command = {
    .name = "watch",
    .operands = "[TOPIC]...",
    .summary = "Show rates, sizes and lag as they change.",
    .examples = "mq-topic watch\n"
                "mq-topic watch access --interval 10s -c 1 --json | jq .records_per_s\n",
    .max_operands = COMMAND_MANY,
    .groups = {&options},
    .run = run,
};
