/* mq-produce: files or standard input into a topic. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/denial.h"
#include "cli/escapes.h"
#include "cli/interrupt.h"
#include "cli/produce/input.h"
#include "cli/progress.h"
#include "cli/session.h"
#include "cli/ship/ship.h"
#include "cli/suggest.h"

static struct settings {
    bool null;
    const char *delimiter;
    bool whole;
    const char *multiline;
    const char *key;
    const char *key_separator;
    const char *seal;
    struct option_list headers;
    bool atomic;
    int64_t multiline_timeout_ms;
    struct ship_plan plan;
} settings = {
    .multiline_timeout_ms = SECOND_MS,
    .plan = {.feed.partition = PRODUCER_ANY_PARTITION,
             .producer = {.acks = KAFKA_ACKS_ALL, .batch_bytes = PRODUCER_BATCH_BYTES},
             .atomic_ms = MINUTE_MS},
};

/* What the plan points into. */
static struct {
    struct buffer delimiter;
    struct buffer key;
    struct buffer key_separator;
    struct buffer headers;
    struct pattern first_line;
} made;

OPTION_CHOICE_PARSER(parse_partitioner, enum partitioner_kind, PARTITIONER_NAMES)
OPTION_CHOICE_PARSER(parse_oversize, enum feed_oversize, FEED_OVERSIZE_NAMES)
OPTION_CHOICE_PARSER(parse_start, bool, "beginning|end")

static bool parse_acks(const char *text, void *field, struct error *error)
{
    int index;
    if (!option_choose(strcmp(text, "-1") == 0 ? "all" : text, "0|1|all", &index, error))
        return false;
    *(enum kafka_acks *)field = index == 2 ? KAFKA_ACKS_ALL : (enum kafka_acks)index;
    return true;
}

static bool parse_codec(const char *text, void *field, struct error *error)
{
    return codec_from_name(text, field) ||
           error_set(error, ERROR_USAGE, "'%s' is not one of gzip|snappy|lz4|zstd|none", text);
}

static struct option_group options = OPTION_GROUP(
    settings,
    {"null", '0', NULL, "records end with NUL, not newline", OPTION_FLAG(struct settings, null)},
    {"delimiter", 'D', "STRING", "records end with STRING",
     OPTION_TEXT(struct settings, delimiter)},
    {"whole", 0, NULL, "each file is one record", OPTION_FLAG(struct settings, whole)},
    {"multiline", 0, "REGEX", "a record starts at each line that matches",
     OPTION_TEXT(struct settings, multiline)},
    {"key", 'k', "KEY", "every record has this key", OPTION_TEXT(struct settings, key)},
    {"key-separator", 'K', "SEP", "lines are KEY SEP VALUE",
     OPTION_TEXT(struct settings, key_separator)},
    {"key-field", 0, "N", "the key is the line's Nth word",
     OPTION_INT32(struct settings, plan.feed.intake.key_field)},
    {"header", 'H', "NAME=VALUE", "add a header", OPTION_LIST(struct settings, headers)},
    {"json", 0, NULL, "read what mq-consume --json writes",
     OPTION_FLAG(struct settings, plan.feed.intake.json)},
    {"key-type", 0, "TYPE", "int16 int32 int64 float double uuid hex base64",
     OPTION_DATUM_TYPE(struct settings, plan.feed.intake.key_type)},
    {"value-type", 0, "TYPE", "the same for values",
     OPTION_DATUM_TYPE(struct settings, plan.feed.intake.value_type)},
    {"seal", 0, "KEYFILE", NULL, OPTION_TEXT(struct settings, seal)},
    {"partition", 'p', "N", "write to this partition",
     OPTION_INT32(struct settings, plan.feed.partition)},
    {"partitioner", 0, "NAME", "murmur2 crc32 round-robin sticky random",
     OPTION_FIELD(parse_partitioner, enum partitioner_kind, struct settings,
                  plan.producer.partitioner)},
    {"acks", 0, "0|1|all", NULL,
     OPTION_FIELD(parse_acks, enum kafka_acks, struct settings, plan.producer.acks)},
    {"compression", 'z', "CODEC", "gzip snappy lz4 zstd",
     OPTION_FIELD(parse_codec, enum codec_kind, struct settings, plan.producer.codec)},
    {"linger", 0, "DURATION", NULL, OPTION_DURATION(struct settings, plan.producer.linger_ms)},
    {"batch-size", 0, "SIZE", NULL, OPTION_SIZE(struct settings, plan.producer.batch_bytes)},
    {"oversize", 0, "ACTION", "fail, split, truncate or skip a record too large",
     OPTION_FIELD(parse_oversize, enum feed_oversize, struct settings, plan.feed.oversize)},
    {"atomic", 0, NULL, "store all of the input or none", OPTION_FLAG(struct settings, atomic)},
    {"atomic-timeout", 0, "DURATION", NULL, OPTION_DURATION(struct settings, plan.atomic_ms)},
    {"follow", 'f', NULL, "keep reading the files, through rotation",
     OPTION_FLAG(struct settings, plan.follow)},
    {"multiline-timeout", 0, "DURATION", NULL,
     OPTION_DURATION(struct settings, multiline_timeout_ms)},
    {"resume", 0, "NAME", "ship each line once, across runs and crashes",
     OPTION_TEXT(struct settings, plan.name)},
    {"start", 0, "PLACE", "beginning or end, when there is no saved position",
     OPTION_FIELD(parse_start, bool, struct settings, plan.start_at_end)},
    {"takeover", 0, NULL, NULL, OPTION_FLAG(struct settings, plan.takeover)},
    {"cursor-field", 0, "NAME", "resume a pipe of JSON lines by this field",
     OPTION_TEXT(struct settings, plan.cursor_field)});

static bool check_options(struct error *error)
{
    const struct feed_plan *plan = &settings.plan.feed;
    bool cuts = plan->oversize == FEED_SPLIT || plan->oversize == FEED_TRUNCATE;
    if (cuts && (plan->intake.json || plan->intake.value_type != DATUM_BYTES))
        return error_set(error, ERROR_USAGE,
                         "with --json or --value-type, --oversize can only fail or skip");
    if (option_given(&options, "key-field") && plan->intake.key_field == 0)
        return error_set(error, ERROR_USAGE, "--key-field counts from 1");
    return option_check_exclusive(&options, "null delimiter whole multiline", error) &&
           option_check_exclusive(&options, "key key-separator key-field json", error) &&
           option_check_exclusive(&options, "partition partitioner", error);
}

static bool plan_boundaries(struct feed_plan *plan, struct error *error)
{
    const char *delimiter = settings.delimiter ? settings.delimiter : settings.null ? "\\0" : "\\n";
    escapes_expand(&made.delimiter, slice_text(settings.whole ? "" : delimiter));
    plan->delimiter = buffer_slice(&made.delimiter);
    if (plan->delimiter.size == 0 && !settings.whole)
        return error_set(error, ERROR_USAGE, "--delimiter is empty; -0 ends records with NUL");
    plan->first_line = settings.multiline ? &made.first_line : NULL;
    return settings.multiline == NULL ||
           pattern_compile(&made.first_line, settings.multiline, error);
}

static bool plan_intake(struct intake *intake, struct error *error)
{
    escapes_expand(&made.key_separator, slice_text(settings.key_separator));
    intake->key_separator = buffer_slice(&made.key_separator);
    if (settings.key_separator && intake->key_separator.size == 0)
        return error_set(error, ERROR_USAGE, "--key-separator is empty");
    ARRAY_EACH (text, settings.headers.texts) {
        struct record_header header;
        if (!option_split_pair(*text, &header.name, &header.value, error))
            return error_wrap(error, "--header");
        builder_encode_header(&made.headers, header);
    }
    intake->headers = buffer_slice(&made.headers);
    intake->header_count = settings.headers.texts.count;
    if (settings.plan.name && settings.key == NULL) {
        intake->key = slice_text(settings.plan.name);
        return true;
    }
    return datum_parse_key_option(intake->key_type, settings.key, &intake->key, &made.key, error);
}

static bool check_name(const char *name, struct error *error)
{
    struct buffer shown = {0};
    text_escape(&shown, slice_text(name));
    bool plain = slice_is(buffer_slice(&shown), name) && strchr(name, '\t') == NULL;
    buffer_free(&shown);
    return (plain && name[0] != '\0' && strlen(name) <= NAME_MAX) ||
           error_set(error, ERROR_USAGE, "--resume takes a name of 1 to %d printable bytes",
                     NAME_MAX);
}

static bool check_mode(const struct ship_plan *plan, bool piped, struct error *error)
{
    if (!option_check_needs(&options, "takeover", "resume", error) ||
        !option_check_needs(&options, "cursor-field", "resume", error) ||
        !option_check_needs(&options, "atomic-timeout", "atomic", error) ||
        !option_check_needs(&options, "multiline-timeout", "multiline", error))
        return false;
    if (plan->name && piped && plan->cursor_field == NULL)
        return error_set(
            error, ERROR_USAGE,
            "--resume cannot go back in a pipe; name the files, or add --cursor-field");
    if (plan->cursor_field && !piped)
        return error_set(error, ERROR_USAGE, "--cursor-field reads standard input");
    if ((plan->name || plan->follow) && piped && plan->files.count > 1)
        return error_set(error, ERROR_USAGE, "standard input cannot be followed beside files");
    if (option_given(&options, "start") && (piped || !(plan->name || plan->follow)))
        return error_set(error, ERROR_USAGE, "--start needs files, and --follow or --resume");
    if ((plan->name || settings.atomic) && plan->producer.acks != KAFKA_ACKS_ALL)
        return error_set(error, ERROR_USAGE, "--atomic and --resume need --acks all");
    return (plan->name == NULL || check_name(plan->name, error)) &&
           option_check_exclusive(&options, "atomic follow", error) &&
           option_check_exclusive(&options, "whole follow", error) &&
           option_check_exclusive(&options, "atomic resume", error) &&
           option_check_exclusive(&options, "whole resume", error) &&
           option_check_exclusive(&options, "multiline cursor-field", error);
}

/* A shipper runs unattended, so no line may stop it or wait for ever. */
static void set_defaults(struct ship_plan *plan)
{
    struct feed_plan *feed = &plan->feed;
    bool unattended = plan->follow || plan->name;
    bool splittable = !feed->intake.json && feed->intake.value_type == DATUM_BYTES;
    if (unattended && !option_given(&options, "oversize"))
        feed->oversize = splittable ? FEED_SPLIT : FEED_FAIL;
    if (unattended || option_given(&options, "multiline-timeout"))
        feed->lull_ms = MAX(settings.multiline_timeout_ms, 1);
    feed->repartition =
        option_given(&options, "partition") || option_given(&options, "partitioner");
}

/* Not over what the user is typing. A single pass over logs finds out for itself what is left. */
static void start_progress(const struct ship_plan *plan, bool piped, bool logs)
{
    if (plan->follow || (piped && isatty(STDIN_FILENO)) ||
        !progress_start("read", PROGRESS_BYTES) || logs)
        return;
    int64_t total_bytes = 0;
    for (int32_t i = 0; i < plan->files.count; i++) {
        int64_t size_bytes = input_size(plan->files.items[i]);
        if (size_bytes < 0)
            return;
        total_bytes += size_bytes;
    }
    progress_expect(total_bytes);
}

static bool run(struct operands operands, struct error *error)
{
    static char dash[] = "-";
    static char *standard_input = dash;
    struct ship_plan *plan = &settings.plan;
    plan->topic = operands.items[0];
    plan->files = operands.count > 1 ? (struct operands){operands.items + 1, operands.count - 1}
                                     : (struct operands){&standard_input, 1};
    bool piped = false;
    for (int32_t i = 0; i < plan->files.count; i++)
        piped |= strcmp(plan->files.items[i], "-") == 0;
    set_defaults(plan);
    if (!check_options(error) || !check_mode(plan, piped, error) ||
        !plan_boundaries(&plan->feed, error) || !plan_intake(&plan->feed.intake, error) ||
        !seal_load(settings.seal, &plan->feed.seal, error))
        return false;
    /* All of them first, so that the command can be corrected and run again with no duplicates. */
    bool logs = (plan->follow || plan->name) && !piped;
    for (int32_t i = 0; !logs && i < plan->files.count; i++)
        if (!input_check(plan->files.items[i], error))
            return false;

    memory_keep_warm();
    struct client *client = session_open(plan->follow, error);
    if (client == NULL)
        return false;
    start_progress(plan, piped, logs);
    bool done = (logs              ? ship_logs
                 : plan->name      ? ship_with_cursor
                 : settings.atomic ? ship_atomically
                                   : ship_plainly)(client, plan, error);
    progress_stop();
    interrupt_release();
    feed_plan_free(&plan->feed);
    seal_free(plan->feed.seal);
    client_destroy(client);
    if (done)
        interrupt_obey();
    return done;
}

static void advise(const char *command, struct operands operands, struct error *error)
{
    (void)command;
    denial_advise((struct grant){.job = GRANT_PRODUCE,
                                 .topic = slice_text(operands.items[0]),
                                 .shipper = slice_text(settings.plan.name)},
                  error);
}

static const struct command program = {
    .name = "mq-produce",
    .operands = "TOPIC [FILE]...",
    .summary = "Append each line of the files, or of standard input, to TOPIC.",
    .examples = "mq-produce syslog < /var/log/syslog\n"
                "mq-produce --follow --resume web1 access /var/log/nginx/access.log\n",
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
