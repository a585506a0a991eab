/* mq-replicate: looking after brokers and the replicas on them. */
#include "cli/admin/rebalancing.h"
#include "cli/command.h"
#include "cli/denial.h"
#include "cli/mirror/mirror.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/session.h"
#include "cli/suggest.h"
#include "client/comparison.h"
#include "client/lookup.h"
#include "client/replicas.h"
#include "client/roster.h"
#include "client/topic_list.h"

static struct settings {
    int32_t partition;
    bool check;
    bool unclean;
    bool json;
    const char *from;
    const char *from_profile;
    bool follow;
} settings = {.partition = -1};

#define FIELD(kind, member) OPTION_##kind(struct settings, member)

static struct option_group table_options =
    OPTION_GROUP(settings, {"json", 0, NULL, "print one JSON object a line", FIELD(FLAG, json)});

static struct option_group partition_options = OPTION_GROUP(
    settings, {"partition", 'p', "N", "only this partition of TOPIC", FIELD(INT32, partition)});

static struct option_group status_options = OPTION_GROUP(
    settings, {"check", 0, NULL, "show only partitions that lack a replica; exit 4 if any do",
               FIELD(FLAG, check)});

static struct option_group elect_options = OPTION_GROUP(
    settings, {"unclean", 0, NULL, "where there is no leader, elect one that may lack records",
               FIELD(FLAG, unclean)});

static struct option_group mirror_options = OPTION_GROUP(
    settings, {"from", 0, "HOST:PORT,...", "the cluster to copy: mq or Kafka", FIELD(TEXT, from)},
    {"from-profile", 0, "NAME", "the same, from the settings file", FIELD(TEXT, from_profile)},
    {"follow", 'f', NULL, "keep copying what is new", FIELD(FLAG, follow)});

typedef bool partitions_action(struct client *client, struct spans *spans, struct error *error);

/* Calls the action with the partitions that the command line chooses. */
static bool on_partitions(partitions_action *action, struct client *client, struct operands names,
                          struct error *error)
{
    if (settings.partition >= 0 && names.count != 1)
        return error_set(error, ERROR_USAGE, "-p goes with one TOPIC");
    struct spans spans = {0};
    if (!topic_list_spans(client, names.items, names.count, true, &spans, error))
        return false;
    bool done = settings.partition < spans.list.count ||
                error_set(error, ERROR_FAILED, "topic %s has no partition %d", names.items[0],
                          settings.partition);
    if (done && settings.partition >= 0) {
        spans.list.items[0] = spans.list.items[settings.partition];
        spans.list.count = 1;
    }
    done = done && action(client, &spans, error);
    ARRAY_FREE(spans.list);
    return done;
}

static bool show_brokers(struct client *client, struct spans *spans, struct error *error)
{
    struct roster found = {0};
    if (!roster_load(client, spans, &found, error)) {
        roster_free(&found);
        return false;
    }
    roster_measure(client, &found);
    struct report report;
    report_start(&report, "id address rack state leaders replicas bytes", settings.json);
    ARRAY_EACH (broker, found.list) {
        report_number(&report, broker->id);
        if (broker->address.host[0])
            report_text(&report, slice_text(address_format(&broker->address).text));
        else
            report_none(&report);
        report_text(&report, broker->rack);
        report_text(&report, slice_text(broker->up ? "up" : "down"));
        report_number(&report, broker->leaders);
        report_number(&report, broker->replicas);
        report_if_known(&report, broker->size_bytes);
    }
    roster_free(&found);
    return report_finish(&report, error);
}

static bool show_status(struct client *client, struct spans *spans, struct error *error)
{
    int64_t *lags = memory_zeroed((size_t)spans->list.count, sizeof *lags);
    replicas_measure_lag(client, spans, lags);
    int32_t lacking = 0;
    int32_t leaderless = 0;
    struct report report;
    report_start(&report, "topic partition leader replicas isr lag", settings.json);
    for (int32_t i = 0; i < spans->list.count; i++) {
        const struct span *span = &spans->list.items[i];
        const struct catalog_partition *partition = catalog_partition_of(client, span);
        if (settings.check && partition->leader_id >= 0 && lags[i] >= 0 &&
            partition->in_sync.count >= partition->replicas.count)
            continue;
        lacking += settings.check;
        leaderless += partition->leader_id < 0;
        report_text(&report, slice_text(span->topic));
        report_number(&report, span->partition);
        report_if_known(&report, partition->leader_id);
        report_numbers(&report, partition->replicas.items, partition->replicas.count);
        report_numbers(&report, partition->in_sync.items, partition->in_sync.count);
        report_if_known(&report, lags[i]);
    }
    memory_free(lags);
    return report_finish(&report, error) &&
           (lacking == 0 ||
            error_set(error, ERROR_FOUND, "%d of %d partitions lack a replica, and %d a leader",
                      lacking, spans->list.count, leaderless));
}

static bool elect_leaders(struct client *client, struct spans *spans, struct error *error)
{
    return replicas_elect(client, spans, settings.unclean, error);
}

/* Sets each span to all that is committed. Its ends are -1 if it has no leader. */
static bool find_committed(struct client *client, struct spans *spans, struct error *error)
{
    int64_t *starts = memory_zeroed(2 * (size_t)spans->list.count, sizeof *starts);
    int64_t *ends = starts + spans->list.count;
    bool found = lookup_offsets_at_hand(client, spans, KAFKA_TIME_EARLIEST, starts, error) &&
                 lookup_offsets_at_hand(client, spans, KAFKA_TIME_LATEST, ends, error);
    for (int32_t i = 0; i < spans->list.count; i++) {
        spans->list.items[i].from = starts[i];
        spans->list.items[i].to = ends[i];
    }
    memory_free(starts);
    return found;
}

static int64_t count_offsets(const struct spans *spans)
{
    int64_t count = 0;
    ARRAY_EACH (span, spans->list)
        if (span->from >= 0 && span->to > span->from)
            count += MIN(span->to - span->from, INT64_MAX - count);
    return count;
}

static bool verify_replicas(struct client *client, struct spans *spans, struct error *error)
{
    static const char *const names[] = {[VERDICT_SAME] = "same",
                                        [VERDICT_INCOMPLETE] = "incomplete",
                                        [VERDICT_DIFFERENT] = "different",
                                        [VERDICT_DAMAGED] = "damaged"};
    if (!find_committed(client, spans, error))
        return false;
    int32_t counts[COUNT_OF(names)] = {0};
    bool read = true;
    struct report report;
    report_start(&report, "topic partition start end state broker offset", settings.json);
    progress_start("compared", PROGRESS_RECORDS);
    progress_expect(count_offsets(spans));
    ARRAY_EACH (span, spans->list) {
        struct finding finding = {VERDICT_INCOMPLETE, -1, -1};
        if (span->from >= 0 && span->to >= 0 &&
            !(read = comparison_run(client, span, progress_add, &finding, error)))
            break;
        counts[finding.verdict]++;
        report_text(&report, slice_text(span->topic));
        report_number(&report, span->partition);
        report_if_known(&report, span->from);
        report_if_known(&report, span->to);
        report_text(&report, slice_text(names[finding.verdict]));
        report_if_known(&report, finding.broker);
        report_if_known(&report, finding.offset);
    }
    progress_stop();
    if (!report_finish(&report, error) || !read)
        return false;
    int32_t wrong = counts[VERDICT_DIFFERENT] + counts[VERDICT_DAMAGED];
    if (wrong > 0)
        return error_set(error, ERROR_DATA,
                         "%d of %d partitions have a replica that is damaged or different; "
                         "see mq-operations(7)",
                         wrong, spans->list.count);
    return counts[VERDICT_INCOMPLETE] == 0 ||
           error_set(error, ERROR_FOUND, "%d of %d partitions lack a replica to compare",
                     counts[VERDICT_INCOMPLETE], spans->list.count);
}

static bool brokers(struct client *client, struct operands names, struct error *error)
{
    return on_partitions(show_brokers, client, names, error);
}

static bool status(struct client *client, struct operands names, struct error *error)
{
    return on_partitions(show_status, client, names, error);
}

static bool elect(struct client *client, struct operands names, struct error *error)
{
    if (settings.unclean && names.count == 0)
        return error_set(error, ERROR_USAGE, "--unclean may lose records, so name the topics");
    return on_partitions(elect_leaders, client, names, error);
}

static bool verify(struct client *client, struct operands names, struct error *error)
{
    return on_partitions(verify_replicas, client, names, error);
}

static bool mirror(struct client *client, struct operands names, struct error *error)
{
    if (!settings.from == !settings.from_profile)
        return error_set(error, ERROR_USAGE, "give either --from or --from-profile");
    struct client *source = session_open_other(client, settings.from, settings.from_profile, error);
    if (source == NULL)
        return false;
    struct mirror_options options = {names.items, names.count, settings.follow};
    bool done = mirror_run(source, client, &options, error);
    if (!done && strncmp(error->message, "source", strlen("source")) == 0)
        session_speak_of(source);
    client_destroy(source);
    return done;
}

static bool promote(struct client *client, struct operands names, struct error *error)
{
    return mirror_promote(client, names.items, names.count, error);
}

SESSION_COMMAND(mirror)
SESSION_COMMAND(promote)
SESSION_COMMAND(brokers)
SESSION_COMMAND(status)
SESSION_COMMAND(elect)
SESSION_COMMAND(verify)

static const struct command *const subcommands[] = {
    &(const struct command){
        .name = "brokers",
        .summary = "Show each broker, and how much it carries.",
        .examples = "mq-replicate brokers\n",
        .groups = {&table_options},
        .run = run_brokers,
    },
    &(const struct command){
        .name = "status",
        .operands = "[TOPIC]...",
        .summary = "Show each partition's replicas, and how far they lag.",
        .examples = "until mq-replicate status --check; do sleep 1; done\n",
        .max_operands = COMMAND_MANY,
        .groups = {&status_options, &partition_options, &table_options},
        .run = run_status,
    },
    &rebalancing_plan,
    &rebalancing_apply,
    &rebalancing_throttle,
    &rebalancing_cancel,
    &rebalancing_forget,
    &(const struct command){
        .name = "elect",
        .operands = "[TOPIC]...",
        .summary = "Give each partition to its preferred leader now.",
        .examples = "mq-replicate elect\n"
                    "mq-replicate elect --unclean access -p 3\n",
        .max_operands = COMMAND_MANY,
        .groups = {&elect_options, &partition_options},
        .run = run_elect,
    },
    &(const struct command){
        .name = "verify",
        .operands = "[TOPIC]...",
        .summary = "Read every replica, and see that they hold the same.",
        .examples = "mq-replicate verify access\n",
        .max_operands = COMMAND_MANY,
        .groups = {&partition_options, &table_options},
        .run = run_verify,
    },
    &(const struct command){
        .name = "mirror",
        .operands = "[TOPIC]...",
        .summary = "Copy topics and their positions from another cluster, offset for offset.",
        .examples = "mq-replicate mirror --from kafka1:9092 --follow\n",
        .max_operands = COMMAND_MANY,
        .groups = {&mirror_options},
        .run = run_mirror,
    },
    &(const struct command){
        .name = "promote",
        .operands = "[TOPIC]...",
        .summary = "End the mirroring of topics, so that producers may write.",
        .examples = "mq-replicate promote access\n",
        .max_operands = COMMAND_MANY,
        .run = run_promote,
    },
    NULL,
};

static const struct command program = {
    .name = "mq-replicate",
    .summary = "Look after brokers and the replicas on them.",
    .examples = "mq-replicate brokers\n"
                "mq-replicate status --check\n",
    .groups = {SESSION_OPTIONS},
    .subcommands = subcommands,
    .advise = denial_advise_cluster_admin,
    .suggest = suggest_for_tool,
};

int main(int argc, char **argv)
{
    return command_main(&program, argc, argv);
}
