/* mq-log: dumps, verifies and repairs a data directory, with no daemon running. */
#include "cli/admin/dump.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cluster/keeper.h"
#include "log/archive.h"
#include "log/repair.h"
#include "record/record.h"

#include <inttypes.h>

static struct own_settings {
    bool json;
    bool records;
    bool force;
} settings;

#define FLAG(member) OPTION_FLAG(struct own_settings, member)

static struct option_group common_options =
    OPTION_GROUP(settings, {"json", 0, NULL, "print one JSON object a line", FLAG(json)});
static struct option_group dump_group = OPTION_GROUP(
    settings, {"records", 0, NULL, "a row for each record, not each batch", FLAG(records)});
static struct option_group repair_group = OPTION_GROUP(
    settings, {"force", 0, NULL, "also mend partitions that have other replicas", FLAG(force)});

/* Problems, a row each. */
struct findings {
    struct report report;
    int64_t count;
};

/* `log` is NULL for a file that belongs to no partition. */
static void add_finding(struct findings *findings, const struct log *log, int64_t from, int64_t to,
                        const char *text)
{
    findings->count++;
    report_text(&findings->report, slice_text(log ? log->topic : NULL));
    report_if_known(&findings->report, log ? log->id.partition : -1);
    report_if_known(&findings->report, from);
    report_if_known(&findings->report, to);
    report_text(&findings->report, slice_text(text));
}

static bool finish_findings(struct findings *findings, bool done, struct error *error)
{
    return report_finish(&findings->report, done ? error : &(struct error){0}) && done;
}

static bool dump(struct operands paths, struct error *error)
{
    return dump_path(paths.items[0], &(struct dump_options){settings.records, settings.json},
                     error);
}

static bool records_are_sound(struct record_reader *records, const struct batch *batch,
                              struct error *error)
{
    if (!record_reader_open(records, batch, error))
        return false;
    for (struct record record; record_next(records, &record);)
        continue;
    return record_reader_finish(records, error);
}

static bool verify_log(const struct log *log, struct findings *findings, struct error *error)
{
    if (log->health == LOG_LOST)
        add_finding(findings, log, -1, log->start_offset, "the partition's files are gone");
    else if (log->health > LOG_HEALTHY && log->has_directory && !log->has_state)
        add_finding(findings, log, -1, -1, "the partition's state file is damaged or missing");
    struct archive_reader *reader = archive_read(log, log->start_offset, -1);
    struct record_reader records = {0};
    struct batch batch;
    enum archive_result result;
    while ((result = archive_next(reader, &batch, error)) != ARCHIVE_END &&
           result != ARCHIVE_FAILED) {
        struct archive_place place = archive_place(reader);
        progress_add(result == ARCHIVE_BATCH ? (int64_t)batch.size : 0);
        if (result == ARCHIVE_DAMAGE)
            add_finding(findings, log, place.from_offset, place.to_offset, error->message);
        else if (!records_are_sound(&records, &batch, error))
            add_finding(findings, log, batch.base_offset, batch_end_offset(&batch), error->message);
    }
    record_reader_free(&records);
    archive_reader_free(reader);
    return result == ARCHIVE_END;
}

static bool state_is_sound(const char *directory, const char *name, struct error *error)
{
    struct state_store *store = state_file_open(path_format("%s/%s", directory, name).text, -1);
    struct cluster cluster;
    cluster_init(&cluster);
    bool sound = keeper_load(store, &cluster, &(int64_t){0}, error);
    cluster_free(&cluster);
    store->close(store);
    return sound;
}

/* The files of the logs are checked as they are opened. */
static bool refuse_newer(const char *directory, struct error *error)
{
    static const char *const names[] = {"identity", "cluster", "coord/state"};
    if (!file_check_root(directory, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!stored_refuse_newer(path_format("%s/%s", directory, names[i]).text, error))
            return false;
    return true;
}

static bool verify(struct operands paths, struct error *error)
{
    const char *directory = paths.items[0];
    struct store *store = refuse_newer(directory, error) ? archive_open(directory, error) : NULL;
    if (store == NULL)
        return false;
    struct findings findings = {0};
    report_start(&findings.report, "topic partition from to problem", settings.json);
    if (store_lost_journal(store))
        add_finding(&findings, NULL, -1, -1, "the journal is damaged or missing");
    if (!state_is_sound(directory, "cluster", error))
        add_finding(&findings, NULL, -1, -1, error->message);
    if (!state_is_sound(directory, "coord/state", error))
        add_finding(&findings, NULL, -1, -1, error->message);
    size_t count;
    struct log **logs = archive_logs(store, &count);
    int64_t left_bytes = 0;
    for (size_t i = 0; i < count; i++)
        left_bytes += logs[i]->size_bytes;
    progress_start("checked", PROGRESS_BYTES);
    bool read = true;
    for (size_t i = 0; read && i < count; left_bytes -= logs[i++]->size_bytes) {
        progress_expect(left_bytes);
        read = verify_log(logs[i], &findings, error);
    }
    progress_stop();
    memory_free(logs);
    store_free(store);
    return finish_findings(&findings, read, error) &&
           (findings.count == 0 ||
            error_set(error, ERROR_DATA,
                      "%s is damaged in %" PRId64 " place%s; see mq-log(1) on repair", directory,
                      findings.count, findings.count == 1 ? "" : "s"));
}

static int64_t skipped_count;

static void on_repaired(void *owner, const struct repair_finding *finding)
{
    if (finding->skipped)
        skipped_count++;
    else
        add_finding(owner, finding->log, finding->from_offset, finding->to_offset,
                    finding->saved_as);
}

/* The broker's own copy needs no such check, since the coordinator restores it. */
static bool check_coordinator(const char *directory, struct error *error)
{
    struct error damage;
    return state_is_sound(directory, "coord/state", &damage) ||
           error_set(error, damage.kind, "%s%s", damage.message,
                     damage.kind == ERROR_DATA
                         ? "; move it away, and start mq-brokerd with --recover"
                         : "");
}

static bool repair(struct operands paths, struct error *error)
{
    if (!refuse_newer(paths.items[0], error))
        return false;
    struct findings findings = {0};
    report_start(&findings.report, "topic partition from to saved", settings.json);
    struct repair_options options = {paths.items[0], settings.force, on_repaired, &findings};
    return finish_findings(&findings, repair_directory(&options, error), error) &&
           check_coordinator(paths.items[0], error) &&
           (skipped_count == 0 ||
            error_set(error, ERROR_DATA,
                      "left damage alone in partitions that have other replicas: start the broker, "
                      "and it copies them afresh; if none is left, use --force"));
}

#define SUBCOMMAND(function, operand, ...)                                                         \
    &(const struct command)                                                                        \
    {                                                                                              \
        .name = #function, .operands = (operand), .min_operands = 1, .max_operands = 1,            \
        .run = (function), __VA_ARGS__                                                             \
    }

static const struct command *const subcommands[] = {
    SUBCOMMAND(dump, "PATH", .groups = {&dump_group},
               .summary = "Show the batches of a data directory, a partition or a segment.",
               .examples = "mq-log dump ~/.local/share/mq/syslog-0\n"),
    SUBCOMMAND(verify, "DIR", .summary = "Check everything in a data directory.",
               .examples = "mq-log verify /srv/mq\n"),
    SUBCOMMAND(repair, "DIR", .groups = {&repair_group},
               .summary = "Set damaged bytes aside, so that the rest can be read.",
               .examples = "mq-log repair /srv/mq\n"),
    NULL,
};

static const struct command program = {
    .name = "mq-log",
    .summary = "Look into a broker's data directory, and mend it.",
    .examples = "mq-log verify ~/.local/share/mq\n"
                "mq-log dump --records ~/.local/share/mq/syslog-0 | head\n",
    .groups = {&common_options},
    .subcommands = subcommands,
};

int main(int argc, char **argv)
{
    return command_main(&program, argc, argv);
}
