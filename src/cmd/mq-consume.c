/* mq-consume: topics to standard output. */
#include "base/notice.h"
#include "cli/command.h"
#include "cli/escapes.h"
#include "cli/listing.h"
#include "cli/session.h"
#include "cli/times.h"
#include "client/consumer.h"
#include "client/directory.h"
#include "client/selection.h"

static struct settings {
    bool follow;
    struct position from;
    struct position to;
    int64_t tail;
    int32_t partition;
    bool null;
    const char *delimiter;
    const char *key_separator;
    const char *format;
    const char *grep;
    const char *key;
    const char *dir;
    struct listing listing;
    struct source_options source;
} settings = {
    .to.kind = POSITION_END,
    .tail = -1,
    .partition = SELECTION_ALL_PARTITIONS,
    .listing.left = INT64_MAX,
    .source.warn = notice,
};

/* What the listing points into. */
static struct {
    struct pattern grep;
    struct buffer key;
    struct output output;
} made;

OPTION_CHOICE_PARSER(parse_on_gap, bool, "fail|skip")
OPTION_CHOICE_PARSER(parse_isolation, bool, "committed|uncommitted")

static struct option_group options = OPTION_GROUP(
    settings,
    {"follow", 'f', NULL, "keep waiting for new records", OPTION_FLAG(struct settings, follow)},
    {"from", 0, "POSITION", "beginning, end, an offset, or a time such as -2h",
     OPTION_POSITION(struct settings, from)},
    {"to", 0, "POSITION", "stop before this", OPTION_POSITION(struct settings, to)},
    {"tail", 0, "N", "start with the topic's last N records", OPTION_INT64(struct settings, tail)},
    {"count", 'c', "N", "stop after printing N records",
     OPTION_INT64(struct settings, listing.left)},
    {"partition", 'p', "N", "read this partition only", OPTION_INT32(struct settings, partition)},
    {"grep", 0, "REGEX", "only records whose value matches", OPTION_TEXT(struct settings, grep)},
    {"key", 'k', "KEY", "only records with this key", OPTION_TEXT(struct settings, key)},
    {"null", '0', NULL, "end records with NUL, not newline", OPTION_FLAG(struct settings, null)},
    {"delimiter", 'D', "STRING", "end records with STRING",
     OPTION_TEXT(struct settings, delimiter)},
    {"key-separator", 'K', "SEP", "print KEY SEP VALUE",
     OPTION_TEXT(struct settings, key_separator)},
    {"format", 0, "FORMAT", "print by kcat's tokens, as '%t %p %o %T %k %s\\n'",
     OPTION_TEXT(struct settings, format)},
    {"json", 0, NULL, "print all of each record, as JSON",
     OPTION_FLAG(struct settings, listing.render.json)},
    {"key-type", 0, "TYPE", "int16 int32 int64 float double uuid hex base64",
     OPTION_DATUM_TYPE(struct settings, listing.render.key_type)},
    {"value-type", 0, "TYPE", "the same for values",
     OPTION_DATUM_TYPE(struct settings, listing.render.value_type)},
    {"on-gap", 0, "fail|skip", "when records to be read are gone (fail)",
     OPTION_FIELD(parse_on_gap, bool, struct settings, source.skip_gaps)},
    {"isolation", 0, "LEVEL", "committed, or uncommitted to see all transactions",
     OPTION_FIELD(parse_isolation, bool, struct settings, source.uncommitted)},
    {"dir", 0, "DIR", "read a data directory itself, with no broker",
     OPTION_TEXT(struct settings, dir)});

static bool check_options(struct error *error)
{
    return option_check_exclusive(&options, "null delimiter format json", error) &&
           option_check_exclusive(&options, "key-separator format json", error) &&
           option_check_exclusive(&options, "follow to", error) &&
           option_check_exclusive(&options, "follow dir", error);
}

static void add_token_and_text(struct render *render, const char *token, const char *text)
{
    struct buffer bytes = {0};
    escapes_expand(&bytes, slice_text(text));
    render_add_format(render, token, NULL);
    render_add_text(render, buffer_slice(&bytes));
    buffer_free(&bytes);
}

static bool plan_listing(struct listing *listing, struct error *error)
{
    struct render *render = &listing->render;
    render->output = &made.output;
    if (settings.format && !render_add_format(render, settings.format, error))
        return error_wrap(error, "--format");
    if (settings.key_separator)
        add_token_and_text(render, "%k", settings.key_separator);
    if (!settings.format && !render->json)
        add_token_and_text(render, "%s",
                           settings.delimiter ? settings.delimiter
                           : settings.null    ? "\\0"
                                              : "\\n");
    listing->grep = settings.grep ? &made.grep : NULL;
    return (settings.grep == NULL || pattern_compile(&made.grep, settings.grep, error)) &&
           datum_parse_key_option(render->key_type, settings.key, &listing->key, &made.key, error);
}

static bool select_spans(struct source *source, struct operands topics, struct spans *spans,
                         struct error *error)
{
    for (int32_t i = 0; i < topics.count; i++)
        if (!selection_add_topic(source, topics.items[i], settings.partition, spans, error))
            return false;
    return selection_resolve(source, settings.from, settings.to, spans, error) &&
           (settings.tail < 0 || selection_keep_tail(source, settings.tail, spans, error));
}

static void assign_spans(struct source *source, struct spans *spans)
{
    ARRAY_EACH (span, spans->list) {
        if (settings.follow)
            span->to = SPAN_ENDLESS;
        source->assign(source, span);
        bool last_of_topic = span == &ARRAY_LAST(spans->list) || span[1].topic != span->topic;
        if (settings.follow && last_of_topic && settings.partition == SELECTION_ALL_PARTITIONS)
            consumer_follow_growth(source, span->topic, span->partition + 1);
    }
}

static bool consume(struct source *source, struct operands topics, struct error *error)
{
    struct spans spans = {0};
    output_open(&made.output, source->loop);
    if (settings.follow)
        output_die_with_reader(&made.output);
    bool done = select_spans(source, topics, &spans, error);
    if (done) {
        assign_spans(source, &spans);
        done = listing_print_all(&settings.listing, source, error);
    }
    done = output_close(&made.output, error) && done;
    ARRAY_FREE(spans.list);
    render_free(&settings.listing.render);
    source->close(source);
    return done;
}

static bool run(struct operands topics, struct error *error)
{
    if (!check_options(error) || !plan_listing(&settings.listing, error))
        return false;
    memory_keep_warm();
    if (settings.dir) {
        struct source *source = directory_open(settings.dir, &settings.source, error);
        return source && consume(source, topics, error);
    }
    struct client *client = session_open(settings.follow, error);
    if (client == NULL)
        return false;
    bool done = consume(consumer_open(client, &settings.source), topics, error);
    client_destroy(client);

    return done;
}

static const struct command program = {
    .name = "mq-consume",
    .operands = "TOPIC...",
    .summary = "Print the records of each TOPIC, from the beginning to the end as it stands now.",
    .examples = "mq-consume syslog --from yesterday --to today --grep sshd\n"
                "mq-consume -f --tail 10 access\n",
    .min_operands = 1,
    .max_operands = COMMAND_MANY,
    .groups = {&options, SESSION_OPTIONS},
    .run = run,
};

int main(int argc, char **argv)
{
    return command_main(&program, argc, argv);
}
