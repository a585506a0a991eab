/* mq-offsets: positions in topics. */
#include "cli/command.h"
#include "cli/report.h"
#include "cli/session.h"
#include "cli/sources.h"
#include "cli/times.h"
#include "client/consumer.h"
#include "client/selection.h"

static struct settings {
    int64_t at_ms;
    bool json;
} settings = {.at_ms = -1};

static struct option_group range_options = OPTION_GROUP(
    settings,
    {"at", 0, "TIME", "start at the first record of that time or later",
     OPTION_TIME(struct settings, at_ms)},
    {"json", 0, NULL, "print one JSON object a line", OPTION_FLAG(struct settings, json)});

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

SESSION_COMMAND(range)

static const struct command *const subcommands[] = {
    &(const struct command){
        .name = "range",
        .operands = "TOPIC",
        .summary = "Show where each partition starts and ends.",
        .examples = "mq-offsets range access --at -1h\n",
        .min_operands = 1,
        .max_operands = 1,
        .groups = {&range_options},
        .run = run_range,
    },
    &sources_command,
    NULL,
};

static const struct command program = {
    .name = "mq-offsets",
    .summary = "Show positions in topics.",
    .examples = "mq-offsets range access\n",
    .groups = {SESSION_OPTIONS},
    .subcommands = subcommands,
};

int main(int argc, char **argv)
{
    return command_main(&program, argc, argv);
}
