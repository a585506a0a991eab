#include "cli/admin/reposition.h"

#include "cli/admin/listed_positions.h"
#include "cli/produce/input.h"
#include "cli/report.h"
#include "client/consumer.h"
#include "client/lookup.h"
#include "client/selection.h"

#include <inttypes.h>
#include <unistd.h>

#define IMPORT_MAX_BYTES (64 * MIB)

static bool check_idle(struct coordinator *group, struct error *error)
{
    struct group_view view = {0};
    groups_sweep(group, &(struct groups_sweep){0});
    bool idle = groups_describe(group, &view, error);
    int32_t count = view.described.members.count;
    if (idle && count > 0) {
        const struct describe_groups_response_member *member = view.described.members.items;
        struct slice host = member->client_host;
        host = slice_after(host, host.size > 0 && host.data[0] == '/');
        idle = error_set(
            error, ERROR_RETRY, "group %s has a live member, %.*s (%.*s at %.*s)%s; stop %s first",
            group->key, SLICE_PRINT(groups_member_name(member)), SLICE_PRINT(member->client_id),
            SLICE_PRINT(host), count > 1 ? ", and more" : "", count > 1 ? "them" : "it");
    }
    group_view_free(&view);
    return idle;
}

/* After a failure: a member that has joined since we looked is the better explanation. */
static bool blame_member(struct coordinator *group, struct error *error)
{
    struct error busy;
    if (error->kind == ERROR_FAILED && !check_idle(group, &busy))
        *error = busy;
    return false;
}

static bool commit(struct coordinator *group, const struct bookmarks *positions,
                   struct error *error)
{
    struct bookmarks_committer outsider = {.generation = -1};
    if (bookmarks_commit(group, &outsider, positions, error))
        return true;
    blame_member(group, error);
    if (outsider.refused && error->kind != ERROR_RETRY)
        error_format(error, ERROR_RETRY, "group %s has live members; stop them first", group->key);
    return false;
}

static bool shift_span(const struct reposition_reset *reset, const struct bookmark *position,
                       struct span *span, struct error *error)
{
    int64_t from = position ? position->offset : span->from;
    int64_t start = MIN(span->from, from);
    if (reset->shift < start - from || reset->shift > span->to - from)
        return error_set(error, ERROR_FAILED,
                         "topic %s, partition %d runs from %" PRId64 " to %" PRId64
                         ", so offset %" PRId64 " cannot be shifted by %" PRId64,
                         span->topic, span->partition, span->from, span->to, from, reset->shift);
    span->from = from + reset->shift;
    return true;
}

static bool plan_reset(struct client *client, const struct reposition_reset *reset,
                       const struct bookmarks *old, struct bookmarks *plan, struct error *error)
{
    struct source *source = consumer_open(client, &(struct source_options){0});
    struct spans spans = {0};
    struct position from = reset->shifts ? (struct position){POSITION_BEGINNING, 0} : reset->to;
    bool planned =
        selection_add_topic(source, reset->topic, reset->partition, &spans, error) &&
        selection_resolve(source, from, (struct position){POSITION_END, 0}, &spans, error);
    ARRAY_EACH (span, spans.list) {
        if (planned && reset->shifts)
            planned =
                shift_span(reset, bookmarks_find(old, span->topic, span->partition), span, error);
        bookmarks_add(plan, slice_text(span->topic), span->partition, span->from);
    }
    ARRAY_FREE(spans.list);
    source->close(source);
    return planned;
}

static bool print_plan(const struct bookmarks *old, const struct bookmarks *plan, bool json,
                       struct error *error)
{
    struct report report;
    report_start(&report, "topic partition from to", json);
    ARRAY_EACH (each, plan->list) {
        const struct bookmark *before = bookmarks_find(old, each->topic, each->partition);
        report_text(&report, slice_text(each->topic));
        report_number(&report, each->partition);
        report_if_known(&report, before ? before->offset : -1);
        report_number(&report, each->offset);
    }
    return report_finish(&report, error);
}

bool reposition_reset(struct coordinator *group, const struct reposition_reset *reset,
                      struct error *error)
{
    struct group_view view = {0};
    struct bookmarks plan = {0};
    bool shown = reset->dry_run || reset->json || isatty(STDOUT_FILENO);
    bool done = (reset->dry_run || check_idle(group, error)) &&
                (reset->shifts ? reposition_view(group, &view, error)
                               : bookmarks_fetch_all(group, &view.bookmarks, error)) &&
                plan_reset(group->client, reset, &view.bookmarks, &plan, error) &&
                (reset->dry_run || commit(group, &plan, error)) &&
                (!shown || print_plan(&view.bookmarks, &plan, reset->json, error));
    group_view_free(&view);
    bookmarks_free(&plan);
    return done;
}

static bool read_rows(struct client *client, const char *path, struct bookmarks *rows,
                      struct error *error)
{
    struct input input;
    if (!input_open(&input, path, client->loop, error))
        return false;
    struct buffer text = {0};
    enum input_status status = INPUT_BYTES;
    while ((status == INPUT_BYTES || status == INPUT_WAIT) && text.size <= IMPORT_MAX_BYTES)
        if ((status = input_read(&input, &text, error)) == INPUT_WAIT)
            client_wait(client, CLIENT_NO_LIMIT);
    if (text.size > IMPORT_MAX_BYTES)
        error_format(error, ERROR_FAILED, "%s is larger than any list of positions", input.name);
    bool read = status == INPUT_END && listed_positions_parse(buffer_slice(&text), rows, error) &&
                (rows->list.count > 0 ||
                 error_set(error, ERROR_FAILED, "%s holds no positions", input.name));
    input_close(&input);
    buffer_free(&text);
    bookmarks_sort(rows);
    return read;
}

static bool check_row(struct client *client, const struct bookmark *row,
                      const struct bookmark *before, struct error *error)
{
    if (before && bookmarks_compare(before, row) == 0)
        return error_set(error, ERROR_FAILED, "topic %s, partition %d is on %.*s too", row->topic,
                         row->partition, SLICE_PRINT(before->note));
    const struct catalog_topic *topic = catalog_find(client, row->topic, false, error);
    return topic && (row->partition < topic->partitions.count ||
                     error_set(error, ERROR_FAILED, "topic %s has no partition %d; its last is %d",
                               row->topic, row->partition, topic->partitions.count - 1));
}

static bool check_rows(struct client *client, const struct bookmarks *rows, struct error *error)
{
    ARRAY_EACH (row, rows->list)
        catalog_add(client, slice_text(row->topic));
    if (!catalog_load(client, CATALOG_NAMED, error))
        return false;
    ARRAY_EACH (row, rows->list)
        if (!check_row(client, row, row > rows->list.items ? row - 1 : NULL, error))
            return error_wrap(error, "%.*s", SLICE_PRINT(row->note));
    struct spans spans = {0};
    ARRAY_EACH (row, rows->list)
        *ARRAY_PUSH(spans.list) = (struct span){.topic = row->topic, .partition = row->partition};
    int64_t *ends = memory_zeroed((size_t)spans.list.count, sizeof *ends);
    bool sound = lookup_offsets(client, &spans, KAFKA_TIME_LATEST, ends, error);
    for (int32_t i = 0; sound && i < rows->list.count; i++) {
        const struct bookmark *row = &rows->list.items[i];
        sound = selection_check_offset(&spans.list.items[i], row->offset, ends[i], error) ||
                error_wrap(error, "%.*s", SLICE_PRINT(row->note));
    }
    memory_free(ends);
    ARRAY_FREE(spans.list);
    return sound;
}

/* A position is removed by committing -1, which every client takes for none. A request of its own
 * could fail after the commit, and leave the import half done. */
bool reposition_import(struct coordinator *group, const char *path, struct error *error)
{
    struct bookmarks rows = {0};
    struct bookmarks old = {0};
    struct bookmarks set = {0};
    bool done = read_rows(group->client, path, &rows, error) &&
                check_rows(group->client, &rows, error) && check_idle(group, error) &&
                bookmarks_fetch_all(group, &old, error);
    ARRAY_EACH (row, rows.list)
        if (row->offset >= 0 || bookmarks_find(&old, row->topic, row->partition))
            bookmarks_add(&set, slice_text(row->topic), row->partition, row->offset);
    done = done && commit(group, &set, error);
    bookmarks_free(&rows);
    bookmarks_free(&old);
    bookmarks_free(&set);
    return done;
}

bool reposition_view(struct coordinator *group, struct group_view *view, struct error *error)
{
    return groups_describe(group, view, error) &&
           bookmarks_fetch_all(group, &view->bookmarks, error) &&
           (!slice_is(view->described.state, "Dead") || view->bookmarks.list.count > 0 ||
            error_set(error, ERROR_FAILED, "there is no group %s; 'mq-offsets list' shows them all",
                      group->key));
}

bool reposition_delete(struct coordinator *group, const char *topic, struct error *error)
{
    struct group_view view = {0};
    struct bookmarks doomed = {0};
    bool done = reposition_view(group, &view, error);
    ARRAY_EACH (each, view.bookmarks.list)
        if (topic && strcmp(each->topic, topic) == 0)
            *ARRAY_PUSH(doomed.list) = *each;
    if (done && topic && doomed.list.count == 0)
        done = error_set(error, ERROR_FAILED, "group %s has no positions in topic %s", group->key,
                         topic);
    done = done && check_idle(group, error) &&
           ((topic ? bookmarks_delete(group, &doomed, error) : groups_delete(group, error)) ||
            blame_member(group, error));
    bookmarks_free(&doomed);
    group_view_free(&view);
    return done;
}
