#include "cli/admin/trimming.h"

#include "base/notice.h"
#include "cli/report.h"
#include "cli/session.h"
#include "cli/times.h"
#include "client/groups.h"
#include "client/topic_list.h"
#include "client/trim.h"

static struct settings {
    struct trim_rule rule;
    struct option_list groups;
    bool dry_run;
    bool json;
} settings = {.rule = {.older_than_ms = -1, .keep_bytes = -1}};

#define FIELD(kind, member) OPTION_##kind(struct settings, member)

static struct option_group options = OPTION_GROUP(
    settings, {"before", 0, "POSITION", "delete what lies before it", FIELD(POSITION, rule.before)},
    {"older-than", 0, "DURATION", "delete what arrived longer ago",
     FIELD(DURATION, rule.older_than_ms)},
    {"keep-bytes", 0, "SIZE", "delete all but the newest SIZE of each partition",
     FIELD(SIZE, rule.keep_bytes)},
    {"keep-unread-by", 0, "GROUP", "but nothing that GROUP has yet to read", FIELD(LIST, groups)},
    {"dry-run", 'n', NULL, "only show what would go", FIELD(FLAG, dry_run)},
    {"json", 0, NULL, "show it as one JSON object a line", FIELD(FLAG, json)});

struct job {
    struct spans spans;
    int64_t *ends;
    int64_t *sizes_bytes;
    struct group_views kept; /* one for each --keep-unread-by */
    struct group_views all;
};

/* A group that has a member may not have committed yet. */
static bool load_group(struct client *client, const char *name, struct group_view *view,
                       struct error *error)
{
    struct coordinator group = {.client = client, .kind = COORDINATOR_GROUP, .key = name};
    bool known = bookmarks_fetch_all(&group, &view->bookmarks, error) &&
                 (view->bookmarks.list.count > 0 ||
                  (groups_describe(&group, view, error) &&
                   (view->described.members.count > 0 ||
                    error_set(error, ERROR_FAILED,
                              "there is no group '%s'; 'mq-offsets list' shows them all", name))));
    coordinator_free(&group);
    return known;
}

/* Whether it has a position in any partition of the topic. */
static bool reads_topic(const struct bookmarks *group, const char *topic)
{
    ARRAY_EACH (bookmark, group->list)
        if (strcmp(bookmark->topic, topic) == 0)
            return true;
    return false;
}

/* A group that never reads a topic would let it fill the disk unnoticed. */
static void spare_unread(struct job *job, const char *name, const struct bookmarks *group)
{
    const char *checked = NULL;
    for (int32_t i = 0; i < job->spans.list.count; i++) {
        struct span *span = &job->spans.list.items[i];
        int64_t unread = trim_first_unread(group, span, job->ends[i]);
        if (unread >= span->to)
            continue;
        span->to = unread;
        if (checked != span->topic && !reads_topic(group, span->topic))
            notice("group '%s' has no position in topic %s, so all of that is kept", name,
                   span->topic);
        checked = span->topic;
    }
}

static bool show(struct job *job, struct error *error)
{
    ARRAY(const struct group_view *) readers = {0};
    ARRAY(struct slice) names = {0};
    struct report report;
    report_start(&report, "topic partition before records bytes unread", settings.json);
    for (int32_t i = 0; i < job->spans.list.count; i++) {
        const struct span *span = &job->spans.list.items[i];
        if (span->partition == 0) {
            readers.count = 0;
            ARRAY_EACH (view, job->all.list)
                if (reads_topic(&view->bookmarks, span->topic))
                    *ARRAY_PUSH(readers) = view;
        }
        names.count = 0;
        ARRAY_EACH (view, readers)
            if (trim_first_unread(&(*view)->bookmarks, span, job->ends[i]) < span->to)
                *ARRAY_PUSH(names) = (*view)->described.group_id;
        report_text(&report, slice_text(span->topic));
        report_number(&report, span->partition);
        report_number(&report, span->to);
        report_number(&report, span->to - span->from);
        report_if_known(&report, job->sizes_bytes[i]);
        report_texts(&report, names.items, names.count);
    }
    ARRAY_FREE(readers);
    ARRAY_FREE(names);
    return report_finish(&report, error);
}

/* Positions are read before the ends, so that one beyond its end is surely stale. */
static bool run(struct client *client, struct operands names, struct job *job, struct error *error)
{
    if (!topic_list_spans(client, names.items, names.count, false, &job->spans, error) ||
        !trim_check_topics(client, &job->spans, error))
        return false;
    ARRAY_EACH (name, settings.groups.texts)
        if (!load_group(client, *name, ARRAY_PUSH(job->kept.list), error))
            return false;
    if (settings.dry_run && !groups_survey(client, &job->all, error))
        return false;
    job->ends = memory_zeroed(2 * (size_t)job->spans.list.count, sizeof *job->ends);
    job->sizes_bytes = job->ends + job->spans.list.count;
    if (!trim_find(client, &job->spans, &settings.rule, job->ends, error))
        return false;
    for (int32_t i = 0; i < job->kept.list.count; i++)
        spare_unread(job, settings.groups.texts.items[i], &job->kept.list.items[i].bookmarks);
    if (settings.dry_run)
        return trim_measure(client, &job->spans, job->sizes_bytes, error) && show(job, error);
    return trim_delete(client, &job->spans, error);
}

static bool trim(struct client *client, struct operands names, struct error *error)
{
    if (!option_check_exclusive(&options, "before older-than keep-bytes", error))
        return false;
    if (!option_given(&options, "before") && settings.rule.older_than_ms < 0 &&
        settings.rule.keep_bytes < 0)
        return error_set(error, ERROR_USAGE, "give --before, --older-than or --keep-bytes");
    if (settings.json && !settings.dry_run)
        return error_set(error, ERROR_USAGE, "--json goes with --dry-run");
    struct job job = {0};
    bool done = run(client, names, &job, error);
    group_views_free(&job.kept);
    group_views_free(&job.all);
    memory_free(job.ends);
    ARRAY_FREE(job.spans.list);
    return done;
}

SESSION_COMMAND(trim)

const struct command trimming_command = {
    .name = "trim",
    .operands = "TOPIC...",
    .summary = "Delete the oldest records.",
    .examples = "mq-topic trim access --older-than 3d --keep-unread-by loader\n"
                "mq-topic trim access --keep-bytes 10G --dry-run\n",
    .min_operands = 1,
    .max_operands = COMMAND_MANY,
    .groups = {&options},
    .run = run_trim,
};
