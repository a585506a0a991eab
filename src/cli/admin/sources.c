#include "cli/admin/sources.h"

#include "base/clock.h"
#include "cli/denial.h"
#include "cli/report.h"
#include "cli/session.h"
#include "cli/ship/tenure.h"

#include <inttypes.h>
#include <stdlib.h>

static struct settings {
    int64_t max_silence_ms;
    bool forget;
    bool json;
} settings = {.max_silence_ms = -1};

static struct option_group options = OPTION_GROUP(
    settings,
    {"max-silence", 0, "DURATION", "exit 4 if one has not been seen for so long",
     OPTION_DURATION(struct settings, max_silence_ms)},
    {"forget", 0, NULL, "remove NAME's position", OPTION_FLAG(struct settings, forget)},
    {"json", 0, NULL, "print one JSON object a line", OPTION_FLAG(struct settings, json)});

static bool forget(struct client *client, const char *topic, const char *name, struct error *error)
{
    struct tenure tenure;
    tenure_start(&tenure, client, topic, name, true,
                 &(struct producer_options){.batch_bytes = PRODUCER_BATCH_BYTES});
    bool done = tenure_claim(&tenure, error);
    ARRAY_EACH (track, tenure.stored.tracks.list)
        (*track)->dirty = (*track)->dropped = true;
    done = done && tenure_write_tracks(&tenure, &tenure.stored.tracks, error) &&
           ledger_write(&tenure.ledger, tenure.positions, 0, NULL, error) &&
           transaction_commit(tenure.transaction, error) == TRANSACTION_COMMITTED;
    tenure_free(&tenure);
    return done;
}

static bool cursor_is_undecided(const struct ledger *ledger, int64_t before)
{
    LIST_EACH (entry, &ledger->open, struct ledger_entry, link)
        if (entry->number == 0 && entry->offset < before)
            return true;
    return false;
}

/* The next run starts from the cursor that we print, and a killed one's commit may yet succeed. */
static bool await_cursor(struct ledger *ledger, struct error *error)
{
    struct retry retry = {0};
    for (int64_t end = ledger->offset; cursor_is_undecided(ledger, end);) {
        error_format(error, ERROR_RETRY, "a transaction of %s is still open", ledger->name);
        if (!client_retry(ledger->client, &retry, error) || !ledger_read(ledger, -1, error))
            return false;
    }
    return true;
}

static void print_row(struct report *report, struct slice name,
                      const struct ledger_shipper *shipper, const struct trail *trail)
{
    report_text(report, name);
    report_text(report, shipper->self.host);
    report_text(report, trail ? trail->path : SLICE_NULL);
    if (trail)
        report_number(report, trail->mark.position);
    else
        report_text(report, shipper->self.cursor);
    report_time(report, shipper->seen_ms);
}

/* Of the rotated files, only those with something left to ship are of interest. */
static void print_shipper(struct report *report, struct slice name,
                          const struct ledger_shipper *shipper)
{
    int rows = 0;
    ARRAY_EACH (track, shipper->tracks.list) {
        const struct trail *trail = &(*track)->trail;
        if (trail->role == TRAIL_LIVE || (trail->role == TRAIL_ROTATED && trail_has_more(trail))) {
            print_row(report, name, shipper, trail);
            rows++;
        }
    }
    if (shipper->self.cursor.data || (rows == 0 && shipper->self.surveyed_ms > 0))
        print_row(report, name, shipper, NULL);
}

static int compare_names(const void *left, const void *right)
{
    return slice_compare(*(const struct slice *)left, *(const struct slice *)right);
}

struct names {
    ARRAY(struct slice) list;
};

static struct names list_names(const struct ledger *ledger)
{
    struct names names = {0};
    TABLE_EACH (entry, &ledger->committed, struct ledger_entry)
        if (entry->number == 0 && entry->value.data)
            *ARRAY_PUSH(names.list) = entry->name;
    if (names.list.count > 1)
        qsort(names.list.items, (size_t)names.list.count, sizeof *names.list.items, compare_names);
    return names;
}

static bool print_all(const struct ledger *ledger, const struct names *names, struct error *error)
{
    struct report report;
    struct buffer silent = {0};
    bool done = true;
    report_start(&report, "name host file position seen", settings.json);
    ARRAY_EACH (name, names->list) {
        struct ledger_shipper shipper = {0};
        done = done && ledger_load(ledger, *name, &shipper, error);
        int64_t silence_ms = clock_wall_ms() - shipper.seen_ms;
        if (done)
            print_shipper(&report, *name, &shipper);
        if (done && settings.max_silence_ms >= 0 && silence_ms > settings.max_silence_ms)
            buffer_printf(&silent, "%s%.*s for %" PRId64 " s", silent.size > 0 ? ", " : "",
                          SLICE_PRINT(*name), silence_ms / SECOND_MS);
        ledger_shipper_free(&shipper);
    }
    done = report_finish(&report, error) && done &&
           (silent.size == 0 || error_set(error, ERROR_FOUND, "silent: %s", buffer_text(&silent)));
    buffer_free(&silent);
    return done;
}

static bool act(struct ledger *ledger, struct error *error)
{
    struct names names = list_names(ledger);
    bool done;
    if (names.list.count == 0 && (settings.forget || settings.max_silence_ms >= 0))
        done = error_set(error, settings.forget ? ERROR_FAILED : ERROR_FOUND,
                         "topic %s has no shipper%s%s", ledger->topic, ledger->name ? " " : "s",
                         ledger->name ? ledger->name : "");
    else if (settings.forget)
        done = forget(ledger->client, ledger->topic, ledger->name, error);
    else
        done = print_all(ledger, &names, error);
    ARRAY_FREE(names.list);
    return done;
}

static bool sources(struct client *client, struct operands operands, struct error *error)
{
    struct ledger ledger = {client, operands.items[0],
                            .name = operands.count > 1 ? operands.items[1] : NULL};
    if (settings.forget && ledger.name == NULL)
        return error_set(error, ERROR_USAGE, "--forget needs the shipper's NAME");
    bool found;
    bool done = option_check_exclusive(&options, "forget max-silence", error) &&
                kafka_topic_name_check(slice_text(ledger.topic), error) &&
                ledger_find(&ledger, false, &found, error) &&
                (!found || ledger_read(&ledger, -1, error)) &&
                (ledger.name == NULL || settings.forget || await_cursor(&ledger, error)) &&
                act(&ledger, error);
    ledger_free(&ledger);
    return done;
}

SESSION_COMMAND(sources)

void sources_advise(struct operands operands, struct error *error)
{
    struct grant grant = {.job = GRANT_CONSUME, .topic = slice_text(SHIPPERS_TOPIC)};
    if (settings.forget && operands.count > 1)
        grant = (struct grant){.job = GRANT_PRODUCE,
                               .topic = slice_text(operands.items[0]),
                               .shipper = slice_text(operands.items[1])};
    denial_advise(grant, error);
}

const struct command sources_command = {
    .name = "sources",
    .operands = "TOPIC [NAME]",
    .summary = "Show how far each mq-produce --resume has come.",
    .examples = "mq-offsets sources access --max-silence 5m\n",
    .min_operands = 1,
    .max_operands = 2,
    .groups = {&options},
    .run = run_sources,
};
