/* mq-offsets: positions in topics, and those of groups. */
#include "cli/admin/reposition.h"
#include "cli/admin/sources.h"
#include "cli/admin/standing.h"
#include "cli/command.h"
#include "cli/denial.h"
#include "cli/report.h"
#include "cli/session.h"
#include "cli/suggest.h"
#include "cli/times.h"
#include "client/consumer.h"
#include "client/selection.h"

static struct settings {
    int64_t at_ms;
    bool json;
    struct standing_limits limits;
    struct reposition_reset reset;
} settings = {.at_ms = -1, .limits = {-1, -1}, .reset.partition = SELECTION_ALL_PARTITIONS};

static bool parse_shift(const char *text, void *field, struct error *error)
{
    return slice_to_int64(slice_text(text + (text[0] == '+')), field) ||
           error_set(error, ERROR_USAGE, "'%s' is not a whole number", text);
}

static struct option_group table_options =
    OPTION_GROUP(settings, {"json", 0, NULL, "print one JSON object a line",
                            OPTION_FLAG(struct settings, json)});

static struct option_group range_options =
    OPTION_GROUP(settings, {"at", 0, "TIME", "start at the first record of that time or later",
                            OPTION_TIME(struct settings, at_ms)});

static struct option_group check_options =
    OPTION_GROUP(settings,
                 {"max-lag", 0, "N", "allow so many unread records in all",
                  OPTION_INT64(struct settings, limits.lag)},
                 {"max-age", 0, "DURATION", "allow an unread record to be so old",
                  OPTION_DURATION(struct settings, limits.age_ms)});

static struct option_group reset_options =
    OPTION_GROUP(settings,
                 {"to", 0, "POSITION", "beginning, end, an offset, or a time such as -2h",
                  OPTION_POSITION(struct settings, reset.to)},
                 {"shift", 0, "N", "forward by N offsets, or back if it is negative",
                  OPTION_FIELD(parse_shift, int64_t, struct settings, reset.shift)},
                 {"partition", 'p', "N", "in this partition only",
                  OPTION_INT32(struct settings, reset.partition)},
                 {"dry-run", 0, NULL, "only show what would change",
                  OPTION_FLAG(struct settings, reset.dry_run)});

static bool print_spans(const struct spans *spans, struct error *error)
{
    struct report report;
    report_start(&report, "topic partition start end", settings.json);
    ARRAY_EACH (span, spans->list) {
        report_text(&report, slice_text(span->topic));
        report_number(&report, span->partition);
        report_number(&report, span->from);
        report_number(&report, span->to);
    }
    return report_finish(&report, error);
}

static bool range(struct client *client, struct operands topics, struct error *error)
{
    struct source *source = consumer_open(client, &(struct source_options){0});
    struct position from = {settings.at_ms < 0 ? POSITION_BEGINNING : POSITION_TIME,
                            settings.at_ms};
    struct spans spans = {0};
    bool done =
        selection_add_topic(source, topics.items[0], SELECTION_ALL_PARTITIONS, &spans, error) &&
        selection_resolve(source, from, (struct position){.kind = POSITION_END}, &spans, error) &&
        print_spans(&spans, error);
    ARRAY_FREE(spans.list);
    source->close(source);
    return done;
}

static bool list(struct client *client, struct operands none, struct error *error)
{
    (void)none;
    return standing_list(client, settings.json, error);
}

SESSION_COMMAND(range)
SESSION_COMMAND(list)

/* `operand` is the one after the group's name, or NULL. */
typedef bool group_action(struct coordinator *group, const char *operand, struct error *error);

static bool with_group(group_action *action, struct operands operands, struct error *error)
{
    struct coordinator group = {.kind = COORDINATOR_GROUP};
    if (!option_parse_group(operands.items[0], &group.key, error))
        return false;
    group.client = session_open(false, error);
    if (group.client == NULL)
        return false;
    bool done = action(&group, operands.count > 1 ? operands.items[1] : NULL, error);
    coordinator_free(&group);
    client_destroy(group.client);
    return done;
}

#define GROUP_COMMAND(action)                                                                      \
    static bool run_##action(struct operands operands, struct error *error)                        \
    {                                                                                              \
        return with_group(action, operands, error);                                                \
    }

static bool show(struct coordinator *group, const char *none, struct error *error)
{
    (void)none;
    return standing_show(group, settings.json, error);
}

static bool check(struct coordinator *group, const char *none, struct error *error)
{
    (void)none;
    if (check_options.given == 0)
        settings.limits.lag = 0;
    return standing_check(group, settings.limits, error);
}

static bool reset(struct coordinator *group, const char *topic, struct error *error)
{
    settings.reset.topic = topic;
    settings.reset.json = settings.json;
    settings.reset.shifts = option_given(&reset_options, "shift");
    if (settings.reset.shifts == option_given(&reset_options, "to"))
        return error_set(error, ERROR_USAGE, "give either --to or --shift");
    return reposition_reset(group, &settings.reset, error);
}

static bool import(struct coordinator *group, const char *path, struct error *error)
{
    return reposition_import(group, path ? path : "-", error);
}

GROUP_COMMAND(show)
GROUP_COMMAND(check)
GROUP_COMMAND(reset)
GROUP_COMMAND(import)
GROUP_COMMAND(reposition_delete)

static const struct command *const subcommands[] = {
    &(const struct command){
        .name = "list",
        .summary = "Show each group's state, members and lag.",
        .examples = "mq-offsets list | sort -k4,4nr | head\n",
        .groups = {&table_options},
        .run = run_list,
    },
    &(const struct command){
        .name = "show",
        .operands = "GROUP",
        .summary = "Show its position and lag in each partition.",
        .examples = "mq-offsets show loader > loader.tsv\n",
        .min_operands = 1,
        .max_operands = 1,
        .groups = {&table_options},
        .run = run_show,
    },
    &(const struct command){
        .name = "check",
        .operands = "GROUP",
        .summary = "Exit 4 if it is too far behind.",
        .examples = "mq-offsets check loader --max-lag 100000 --max-age 15m\n",
        .min_operands = 1,
        .max_operands = 1,
        .groups = {&check_options},
        .run = run_check,
    },
    &(const struct command){
        .name = "reset",
        .operands = "GROUP TOPIC",
        .summary = "Move its positions.",
        .examples = "mq-offsets reset loader access --to -2h --dry-run\n",
        .min_operands = 2,
        .max_operands = 2,
        .groups = {&reset_options, &table_options},
        .run = run_reset,
    },
    &(const struct command){
        .name = "import",
        .operands = "GROUP [FILE]",
        .summary = "Set its positions to those that show printed.",
        .examples = "mq-offsets import loader < loader.tsv\n",
        .min_operands = 1,
        .max_operands = 2,
        .run = run_import,
    },
    &(const struct command){
        .name = "delete",
        .operands = "GROUP [TOPIC]",
        .summary = "Forget it, or its positions in one topic.",
        .examples = "mq-offsets delete scratch\n",
        .min_operands = 1,
        .max_operands = 2,
        .run = run_reposition_delete,
    },
    &(const struct command){
        .name = "range",
        .operands = "TOPIC",
        .summary = "Show where each partition starts and ends.",
        .examples = "mq-offsets range access --at -1h\n",
        .min_operands = 1,
        .max_operands = 1,
        .groups = {&range_options, &table_options},
        .run = run_range,
    },
    &sources_command,
    NULL,
};

static void advise(const char *command, struct operands operands, struct error *error)
{
    if (strcmp(command, sources_command.name) == 0)
        sources_advise(operands, error);
    else
        denial_advise_positions(command, operands, error);
}

static const struct command program = {
    .name = "mq-offsets",
    .summary = "Show and change the positions of groups in topics.",
    .examples = "mq-offsets show loader\n"
                "mq-offsets reset loader access --to yesterday\n",
    .groups = {SESSION_OPTIONS},
    .subcommands = subcommands,
    .advise = advise,
    .suggest = suggest_for_tool,
};

int main(int argc, char **argv)
{
    return command_main(&program, argc, argv);
}
