/* mq-produce: files or standard input into a topic. */
#include "base/notice.h"
#include "cli/command.h"
#include "cli/escapes.h"
#include "cli/feed.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/session.h"

#include <inttypes.h>

static struct settings {
    bool null;
    const char *delimiter;
    bool whole;
    const char *multiline;
    const char *key;
    const char *key_separator;
    struct option_list headers;
    struct feed_plan plan;
    struct producer_options producer;
} settings = {
    .plan.partition = PRODUCER_ANY_PARTITION,
    .producer = {.acks = KAFKA_ACKS_ALL, .batch_bytes = PRODUCER_BATCH_BYTES},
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
     OPTION_INT32(struct settings, plan.intake.key_field)},
    {"header", 'H', "NAME=VALUE", "add a header", OPTION_LIST(struct settings, headers)},
    {"json", 0, NULL, "read what mq-consume --json writes",
     OPTION_FLAG(struct settings, plan.intake.json)},
    {"key-type", 0, "TYPE", "int16 int32 int64 float double uuid hex base64",
     OPTION_DATUM_TYPE(struct settings, plan.intake.key_type)},
    {"value-type", 0, "TYPE", "the same for values",
     OPTION_DATUM_TYPE(struct settings, plan.intake.value_type)},
    {"partition", 'p', "N", "write to this partition",
     OPTION_INT32(struct settings, plan.partition)},
    {"partitioner", 0, "NAME", "murmur2 crc32 round-robin sticky random",
     OPTION_FIELD(parse_partitioner, enum partitioner_kind, struct settings, producer.partitioner)},
    {"acks", 0, "0|1|all", "who must have stored a record (all)",
     OPTION_FIELD(parse_acks, enum kafka_acks, struct settings, producer.acks)},
    {"compression", 'z', "CODEC", "gzip snappy lz4 zstd",
     OPTION_FIELD(parse_codec, enum codec_kind, struct settings, producer.codec)},
    {"linger", 0, "DURATION", "how long to wait for more input to batch (0)",
     OPTION_DURATION(struct settings, producer.linger_ms)},
    {"batch-size", 0, "SIZE", "the size of a full batch",
     OPTION_SIZE(struct settings, producer.batch_bytes)},
    {"oversize", 0, "ACTION", "fail, split, truncate or skip a record too large",
     OPTION_FIELD(parse_oversize, enum feed_oversize, struct settings, plan.oversize)});

static bool check_options(struct error *error)
{
    const struct feed_plan *plan = &settings.plan;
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
    return datum_parse_key_option(intake->key_type, settings.key, &intake->key, &made.key, error);
}

/* After a signal: the lines at hand still go out. */
static bool wind_up(struct feed *feed, struct error *error)
{
    size_t dropped = splitter_cut_off(&feed->splitter);
    if (dropped > 0)
        notice("%s: stopped inside a record, and left out the %zu bytes read of it", feed->name,
               dropped);
    return !feed->splitter.ended || feed_drain(feed, error);
}

static bool pump(struct producer *producer, struct input *input, struct feed *feed,
                 struct error *error)
{
    for (;;) {
        if (interrupt_pending())
            input_stop(input);
        enum input_status status = input_read(input, splitter_buffer(&feed->splitter), error);
        if (status == INPUT_FAILED)
            return false;
        if (status == INPUT_STOPPED)
            return wind_up(feed, error);
        feed->splitter.ended = status == INPUT_END;
        if (status == INPUT_END)
            return feed_drain(feed, error);
        if (status == INPUT_WAIT ? !producer_idle(producer, error)
                                 : !feed_drain(feed, error) || !producer_poll(producer, error))
            return false;
    }
}

static bool send_file(struct client *client, struct producer *producer, const char *path,
                      struct error *error)
{
    struct input input;
    if (!input_open(&input, path, client->loop, error))
        return false;
    struct feed feed;
    feed_start(&feed, &settings.plan, input.name);
    bool sent = pump(producer, &input, &feed, error);
    feed_free(&feed);
    input_close(&input);
    return sent;
}

/* With no cluster to send to, counts the records at hand, to say how much was not stored. */
static int64_t count_unsent(struct client *client, const char *path, bool *all)
{
    struct error ignored;
    struct input input;
    if (!input_open(&input, path, client->loop, &ignored))
        return 0;
    struct splitter splitter = {.delimiter = settings.plan.delimiter,
                                .first_line = settings.plan.first_line,
                                .max_bytes = MIB};
    enum input_status status = INPUT_BYTES;
    for (int reads = 0; reads < 4 && status == INPUT_BYTES; reads++) {
        status = input_read(&input, splitter_buffer(&splitter), &ignored);
        *all = splitter.ended = status == INPUT_END;
        for (struct slice piece; splitter_next(&splitter, &piece) != SPLITTER_NONE;)
            continue;
    }
    buffer_free(&splitter.bytes);
    input_close(&input);
    return splitter.finished_count;
}

static bool add_tally(const struct producer *producer, int64_t count, bool all, struct error *error)
{
    struct error cause = *error;
    return error_set(error, cause.kind,
                     "%s; %" PRId64 " of %" PRId64 " records %swere acknowledged", cause.message,
                     producer_acknowledged(producer), count, all ? "" : "read so far ");
}

static bool send_files(struct client *client, struct producer *producer, struct operands files,
                       struct error *error)
{
    int32_t count = producer_partition_count(settings.plan.topic);
    if (settings.plan.partition >= count)
        return error_set(error, ERROR_FAILED, "the topic has no partition %d; its last is %d",
                         settings.plan.partition, count - 1);
    interrupt_catch(client->loop);
    bool read = true;
    for (int32_t i = 0; read && i < files.count && !interrupt_pending(); i++)
        read = send_file(client, producer, files.items[i], error);
    /* What came before a bad line is still delivered. */
    bool flushed = producer_flush(producer, error);
    interrupt_release();
    return (read && flushed) || add_tally(producer, settings.plan.record_count, read, error);
}

static bool produce(struct client *client, const char *topic, struct operands files,
                    struct error *error)
{
    struct producer *producer = producer_create(client, &settings.producer);
    settings.plan.topic = producer_open(producer, topic, error);
    bool done = settings.plan.topic && send_files(client, producer, files, error);
    if (settings.plan.topic == NULL && error->kind == ERROR_RETRY) {
        bool all = false;
        int64_t count = count_unsent(client, files.items[0], &all);
        add_tally(producer, count, all && files.count == 1, error);
    }
    producer_destroy(producer);
    intake_free(&settings.plan.intake);
    return done;
}

static bool run(struct operands operands, struct error *error)
{
    char *standard_input = (char[]){"-"};
    struct operands files = {operands.items + 1, operands.count - 1};
    if (files.count == 0)
        files = (struct operands){&standard_input, 1};
    settings.plan.repartition =
        option_given(&options, "partition") || option_given(&options, "partitioner");
    if (!check_options(error) || !plan_boundaries(&settings.plan, error) ||
        !plan_intake(&settings.plan.intake, error))
        return false;
    /* All of them first, so that the command can be corrected and run again with no duplicates. */
    for (int32_t i = 0; i < files.count; i++)
        if (!input_check(files.items[i], error))
            return false;

    memory_keep_warm();
    struct client *client = session_open(false, error);
    if (client == NULL)
        return false;
    bool done = produce(client, operands.items[0], files, error);
    client_destroy(client);
    if (done)
        interrupt_obey();
    return done;
}

static const struct command program = {
    .name = "mq-produce",
    .operands = "TOPIC [FILE]...",
    .summary = "Append each line of the files, or of standard input, to TOPIC.",
    .examples = "mq-produce syslog < /var/log/syslog\n"
                "mq-produce --key-field 1 -z zstd access access.log.2.gz access.log.1\n",
    .min_operands = 1,
    .max_operands = COMMAND_MANY,
    .groups = {&options, SESSION_OPTIONS},
    .run = run,
};

int main(int argc, char **argv)
{
    return command_main(&program, argc, argv);
}
