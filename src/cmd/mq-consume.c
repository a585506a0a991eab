/* mq-consume: topics to standard output. */
#include "base/notice.h"
#include "cli/consume/appender.h"
#include "cli/consume/printer.h"
#include "cli/consume/relay.h"
#include "cli/consume/stage.h"
#include "cli/denial.h"
#include "cli/escapes.h"
#include "cli/interrupt.h"
#include "cli/session.h"
#include "cli/suggest.h"
#include "cli/times.h"
#include "client/consumer.h"
#include "client/directory.h"
#include "client/selection.h"
#include "client/topic_list.h"

#include <errno.h>
#include <signal.h>

#define DEFAULT_BATCH_RECORDS 10000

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
    const char *unseal;
    const char *group;
    struct position start;
    enum share_commit commit;
    const char *command;
    int64_t batch;
    const char *dead_letter;
    const char *into;
    const char *output;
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
    struct buffer delimiter;
    struct buffer key_separator;
    struct output output;
} made;

OPTION_CHOICE_PARSER(parse_commit, enum share_commit, SHARE_COMMIT_NAMES)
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
    {"key-type", 0, "TYPE", NULL, OPTION_DATUM_TYPE(struct settings, listing.render.key_type)},
    {"value-type", 0, "TYPE", NULL, OPTION_DATUM_TYPE(struct settings, listing.render.value_type)},
    {"group", 'g', "GROUP", "share partitions with it, and keep its position",
     OPTION_FIELD(option_parse_group, const char *, struct settings, group)},
    {"start", 0, "POSITION", "where a group with no position begins (beginning)",
     OPTION_POSITION(struct settings, start)},
    {"commit", 0, "WHEN", "after delivery, before it, or never (after)",
     OPTION_FIELD(parse_commit, enum share_commit, struct settings, commit)},
    {"exec", 0, "COMMAND", "feed it each batch, and commit when it exits 0",
     OPTION_TEXT(struct settings, command)},
    {"batch", 0, "N", NULL, OPTION_INT64(struct settings, batch)},
    {"dead-letter", 0, "TOPIC", NULL, OPTION_TEXT(struct settings, dead_letter)},
    {"into", 0, "TOPIC", "send the output there, exactly once", OPTION_TEXT(struct settings, into)},
    {"output", 0, "FILE", "append to FILE, exactly once", OPTION_TEXT(struct settings, output)},
    {"on-gap", 0, "fail|skip", NULL,
     OPTION_FIELD(parse_on_gap, bool, struct settings, source.skip_gaps)},
    {"isolation", 0, "LEVEL", NULL,
     OPTION_FIELD(parse_isolation, bool, struct settings, source.uncommitted)},
    {"unseal", 0, "KEYFILE", NULL, OPTION_TEXT(struct settings, unseal)},
    {"dir", 0, "DIR", NULL, OPTION_TEXT(struct settings, dir)});

static bool check_needs(struct error *error)
{
    static const char *const for_groups[] = {"start", "commit", "into", "output", "dead-letter"};
    for (size_t i = 0; i < COUNT_OF(for_groups); i++)
        if (!option_check_needs(&options, for_groups[i], "group", error))
            return false;
    if (!option_check_needs(&options, "dead-letter", "exec", error))
        return false;
    if (option_given(&options, "batch") && !settings.command && !settings.into)
        return error_set(error, ERROR_USAGE, "--batch needs --exec or --into");
    if (option_given(&options, "batch") && settings.batch == 0)
        return error_set(error, ERROR_USAGE, "--batch must be more than 0");
    return true;
}

static bool check_group_options(struct operands topics, struct error *error)
{
    if (settings.group && (option_given(&options, "from") || settings.tail >= 0))
        return error_set(error, ERROR_USAGE,
                         "a group reads from its position, not --from or --tail; move that with "
                         "'mq-offsets reset', or give a new group a --start");
    if (settings.command && slice_trim(slice_text(settings.command)).size == 0)
        return error_set(error, ERROR_USAGE,
                         "--exec has no command, and would discard the records");
    if ((settings.into || settings.output) && settings.commit != SHARE_AFTER)
        return error_set(error, ERROR_USAGE, "--into and --output commit with what they write");
    if (settings.dead_letter && settings.commit == SHARE_NEVER)
        return error_set(error, ERROR_USAGE, "--commit never only looks, and has no --dead-letter");
    for (int32_t i = 0; i < topics.count; i++)
        if ((settings.into && strcmp(settings.into, topics.items[i]) == 0) ||
            (settings.dead_letter && strcmp(settings.dead_letter, topics.items[i]) == 0))
            return error_set(error, ERROR_USAGE, "topic %s would feed itself", topics.items[i]);
    return check_needs(error) && option_check_exclusive(&options, "group partition", error) &&
           option_check_exclusive(&options, "group dir", error) &&
           option_check_exclusive(&options, "exec output dir", error) &&
           option_check_exclusive(&options, "exec tail", error) &&
           option_check_exclusive(&options, "exec partition", error) &&
           option_check_exclusive(&options, "into output", error) &&
           (settings.command ||
            (option_check_exclusive(&options, "into null delimiter format json", error) &&
             option_check_exclusive(&options, "into key-separator", error)));
}

static bool check_options(struct error *error)
{
    return option_check_exclusive(&options, "null delimiter format json", error) &&
           option_check_exclusive(&options, "key-separator format json", error) &&
           option_check_exclusive(&options, "follow to", error) &&
           option_check_exclusive(&options, "follow dir", error);
}

static void add_token_and_text(struct render *render, const char *token, const struct buffer *text)
{
    render_add_format(render, token, NULL);
    render_add_text(render, buffer_slice(text));
}

static bool plan_listing(struct listing *listing, struct error *error)
{
    struct render *render = &listing->render;
    render->output = &made.output;
    if (settings.format && !render_add_format(render, settings.format, error))
        return error_wrap(error, "--format");
    escapes_expand(&made.key_separator,
                   slice_text(settings.key_separator ? settings.key_separator : ""));
    escapes_expand(&made.delimiter, slice_text(settings.delimiter ? settings.delimiter
                                               : settings.null    ? "\\0"
                                                                  : "\\n"));
    if (settings.key_separator)
        add_token_and_text(render, "%k", &made.key_separator);
    if (!settings.format && !render->json)
        add_token_and_text(render, "%s", &made.delimiter);
    listing->grep = settings.grep ? &made.grep : NULL;
    return seal_load(settings.unseal, &listing->seal, error) &&
           (settings.grep == NULL || pattern_compile(&made.grep, settings.grep, error)) &&
           datum_parse_key_option(render->key_type, settings.key, &listing->key, &made.key, error);
}

static bool select_spans(struct source *source, struct operands topics, struct spans *spans,
                         struct error *error)
{
    return selection_add_topics(source, topics.items, topics.count, settings.partition, spans,
                                error) &&
           selection_resolve(source, settings.from, settings.to, spans, error) &&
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
    listing_free(&settings.listing);
    source->close(source);
    return done;
}

/* The command's output is read in the form that its input was printed in. */
static struct sink *open_sink(struct share *share)
{
    if (settings.output)
        return bundler_open(share, appender_open(share, settings.output));
    if (!settings.command && !settings.into)
        return printer_open(share);
    const struct render *render = &settings.listing.render;
    struct onward onward = {.share = share,
                            .into = settings.into,
                            .dead_letter = settings.dead_letter,
                            .plan = {.delimiter = buffer_slice(&made.delimiter),
                                     .repartition = true,
                                     .seal = settings.listing.seal,
                                     .intake = {.key_separator = buffer_slice(&made.key_separator),
                                                .json = render->json,
                                                .key_type = render->key_type,
                                                .value_type = render->value_type}}};
    if (settings.command == NULL)
        return relay_open(&onward, settings.batch ? settings.batch : INT64_MAX);
    int64_t batch = settings.batch ? settings.batch : DEFAULT_BATCH_RECORDS;
    return bundler_open(share, stage_open(&onward, settings.command, batch));
}

static bool consume_share(struct client *client, struct operands topics, struct error *error)
{
    struct share share = {.client = client,
                          .group = settings.group,
                          .topics = topics,
                          .commit = settings.group ? settings.commit : SHARE_NEVER,
                          .start = settings.group ? settings.start : settings.from,
                          .to = settings.to,
                          .follow = settings.follow,
                          .source = settings.source,
                          .listing = &settings.listing};
    struct sink *sink = open_sink(&share);
    bool done = share_run(&share, sink, error);
    sink->close(sink);
    listing_free(&settings.listing);
    if (!done && error->number == EPIPE && error->kind == ERROR_FAILED)
        interrupt_die(SIGPIPE);
    if (!done && interrupt_pending() && error->number != EINTR)
        notice("%s", error->message);
    interrupt_obey();
    return done;
}

static bool run(struct operands topics, struct error *error)
{
    if (!check_options(error) || !check_group_options(topics, error) ||
        !plan_listing(&settings.listing, error))
        return false;
    memory_keep_warm();
    if (settings.dir) {
        struct source *source = directory_open(settings.dir, &settings.source, error);
        return source && consume(source, topics, error);
    }
    struct client *client = session_open(settings.follow, error);
    if (client == NULL)
        return false;
    bool done = topic_list_announce(client, topics.items, topics.count, error) &&
                (settings.group || settings.command
                     ? consume_share(client, topics, error)
                     : consume(consumer_open(client, &settings.source), topics, error));
    client_destroy(client);
    return done;
}

static void advise(const char *command, struct operands topics, struct error *error)
{
    (void)command;
    denial_advise_each(GRANT_CONSUME, topics, settings.group, error);
    const char *targets[] = {settings.into, settings.dead_letter};
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (targets[i])
            denial_advise((struct grant){.job = GRANT_PRODUCE, .topic = slice_text(targets[i])},
                          error);
}

static const struct command program = {
    .name = "mq-consume",
    .operands = "TOPIC...",
    .summary = "Print the records of each TOPIC, from the beginning to the end as it stands now.",
    .examples = "mq-consume syslog --from yesterday --to today --grep sshd\n"
                "mq-consume -f --tail 10 access\n"
                "mq-consume -g loader --exec ./load-batch --dead-letter access.bad access\n",
    .min_operands = 1,
    .max_operands = COMMAND_MANY,
    .groups = {&options, SESSION_OPTIONS},
    .run = run,
    .advise = advise,
    .suggest = suggest_for_tool,
};

int main(int argc, char **argv)
{
    return command_main(&program, argc, argv);
}
