#include "base/clock.h"
#include "cli/mirror/mirror_state.h"
#include "cli/progress.h"
#include "client/lookup.h"
#include "client/request.h"
#include "cluster/cluster.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* A round of --follow copies for this long, and longer if the rest of it takes over a tenth. */
#define ROUND_MS SECOND_MS
#define CHORES_FRACTION 10

#define REST_MS 100

void mirror_warn(struct mirror *mirror, const char *text, ...)
{
    char line[sizeof(struct error)];
    va_list arguments;
    va_start(arguments, text);
    vsnprintf(line, sizeof line, text, arguments);
    va_end(arguments);
    if (table_get(&mirror->warnings, slice_text(line)))
        return;
    char *kept = slice_to_string(slice_text(line));
    table_put(&mirror->warnings, slice_text(kept), kept);
    mirror->target->warn("%s", kept);
}

bool mirror_blame_source(struct error *error)
{
    return error_wrap(error, "source");
}

bool mirror_blame_target(struct error *error)
{
    return error_wrap(error, "target");
}

static void note_absence(struct mirror *mirror, const struct error *why)
{
    if (mirror->absence.message[0] == '\0')
        error_format(&mirror->absence, ERROR_RETRY, "%s", why->message);
}

void mirror_leave_out(struct mirror *mirror, struct mirror_lane *lane, const struct error *why)
{
    lane->away = true;
    lane->began_empty = false;
    note_absence(mirror, why);
}

struct mirror_lane *mirror_lane_at(const struct mirror *mirror, int32_t index)
{
    const struct span *span = &mirror->spans.list.items[index];
    const struct mirror_topic *topic = table_get(&mirror->topics, slice_text(span->topic));
    return &topic->lanes[span->partition];
}

bool mirror_has_caught_up(const struct mirror_topic *topic)
{
    for (int32_t i = 0; i < topic->lane_count; i++)
        if (topic->lanes[i].away || topic->lanes[i].sent_offset < topic->lanes[i].source_end)
            return false;
    return true;
}

static bool accept_answer(void *owner, const void *response, struct error *error)
{
    (void)owner, (void)response, (void)error;
    return true;
}

static bool check_clusters(struct mirror *mirror, struct error *error)
{
    if (!catalog_load(mirror->source, CATALOG_NAMED, error))
        return mirror_blame_source(error);
    if (!catalog_load(mirror->target, CATALOG_NAMED, error))
        return mirror_blame_target(error);
    if (strcmp(mirror->source->catalog.cluster_id, mirror->target->catalog.cluster_id) == 0)
        return error_set(error, ERROR_USAGE, "the source and the target are the same cluster");
    struct client_request nothing = {
        .api = &mirror_api, .message = &(struct mirror_request){0}, .read = accept_answer};
    if (request_make(mirror->target, &nothing, error))
        return true;
    if (error->kind != ERROR_RETRY)
        error_prefix(error, "only mq can take records at given offsets");
    return mirror_blame_target(error);
}

/* One offset of each kind for every span, or -1 where no leader answers. */
struct bounds {
    int64_t *source_starts, *source_ends, *source_stables, *target_ends;
};

static bool find_bounds(struct mirror *mirror, struct bounds *bounds, struct error *error)
{
    const struct spans *spans = &mirror->spans;
    size_t count = (size_t)spans->list.count;
    int64_t *all = arena_allocate(&mirror->arena, 4 * count, sizeof *all);
    *bounds = (struct bounds){all, all + count, all + 2 * count, all + 3 * count};
    /* The target first, so that another mirror cannot take it past the source's end as found. */
    if (!lookup_offsets_at_hand(mirror->target, spans, KAFKA_TIME_LATEST, bounds->target_ends,
                                error))
        return mirror_blame_target(error);
    struct client *source = mirror->source;
    return (lookup_offsets_at_hand(source, spans, KAFKA_TIME_EARLIEST, bounds->source_starts,
                                   error) &&
            lookup_offsets_at_hand(source, spans, KAFKA_TIME_LATEST, bounds->source_ends, error) &&
            lookup_stable_offsets_at_hand(source, spans, bounds->source_stables, error)) ||
           mirror_blame_source(error);
}

static void describe_leaderless(const char *side, const char *topic, int32_t partition,
                                struct error *why)
{
    error_format(why, ERROR_RETRY, "%s: %s-%d has no leader that answers", side, topic, partition);
}

static bool plan_lane(struct mirror *mirror, const struct bounds *bounds, int32_t i,
                      struct error *error)
{
    struct span span = mirror->spans.list.items[i];
    const struct mirror_topic *topic = table_get(&mirror->topics, slice_text(span.topic));
    int64_t start = bounds->source_starts[i];
    int64_t end = bounds->source_ends[i];
    int64_t copied = bounds->target_ends[i];
    if (topic->just_claimed && copied > 0)
        return mirror_disown(mirror, span.topic, error);
    if (copied < 0 || start < 0 || end < 0 || bounds->source_stables[i] < 0) {
        struct error why;
        describe_leaderless(copied < 0 ? "target" : "source", span.topic, span.partition, &why);
        mirror_leave_out(mirror, &topic->lanes[span.partition], &why);
        return true;
    }
    if (copied > end)
        return error_set(error, ERROR_DATA,
                         "%s-%d ends at %" PRId64 " on the source, and at %" PRId64
                         " on the target: the source has lost records",
                         span.topic, span.partition, end, copied);
    if (copied > 0 && copied < start)
        mirror_warn(mirror,
                    "%s-%d: the source deleted offsets %" PRId64 " to %" PRId64
                    " before they were copied",
                    span.topic, span.partition, copied, start - 1);
    span.from = MAX(copied, start);
    span.to = mirror->options.follow ? SPAN_ENDLESS : bounds->source_stables[i];
    span.from_beginning = true; /* what expires meanwhile goes from the target too */
    if (span.to < end)
        mirror_warn(mirror,
                    "%s-%d: a transaction is open at offset %" PRId64 ", so the copy ends there",
                    span.topic, span.partition, span.to);
    topic->lanes[span.partition] =
        (struct mirror_lane){.span = span,
                             .target = catalog_get(mirror->target, slice_text(span.topic)),
                             .source_start = start,
                             .source_end = end,
                             .read_offset = start == end ? end : copied,
                             .sent_offset = copied,
                             .began_empty = copied <= start,
                             .read_epoch = -1,
                             .sent_epoch = -1};
    return true;
}

static bool lacks_leader(struct mirror *mirror, const struct client *client, const char *name)
{
    const struct catalog_topic *topic = catalog_get(client, slice_text(name));
    for (int32_t i = 0; i < topic->partitions.count; i++) {
        if (topic->partitions.items[i].leader_id >= 0)
            continue;
        struct error why;
        describe_leaderless(client == mirror->source ? "source" : "target", name, i, &why);
        note_absence(mirror, &why);
        return true;
    }
    return false;
}

/* Records must not wait for positions that cannot be read or written. */
static bool check_positions(struct mirror *mirror, struct client *client, struct error *error)
{
    catalog_add(client, slice_text(SHIPPERS_TOPIC));
    catalog_add(client, slice_text(CLUSTER_OFFSETS_TOPIC));
    if (!catalog_load(client, CATALOG_NAMED, error))
        return client == mirror->source ? mirror_blame_source(error) : mirror_blame_target(error);
    mirror->shippers_away |= lacks_leader(mirror, client, SHIPPERS_TOPIC);
    mirror->groups_away |= lacks_leader(mirror, client, CLUSTER_OFFSETS_TOPIC);
    return true;
}

static bool plan(struct mirror *mirror, struct error *error)
{
    struct bounds bounds;
    if (!check_clusters(mirror, error) || !mirror_prepare_topics(mirror, error) ||
        !check_positions(mirror, mirror->source, error) ||
        !check_positions(mirror, mirror->target, error) ||
        !(mirror->shippers_away || mirror_read_shippers(mirror, error)) ||
        !find_bounds(mirror, &bounds, error))
        return false;
    int64_t left = 0;
    for (int32_t i = 0; i < mirror->spans.list.count; i++) {
        if (!plan_lane(mirror, &bounds, i, error))
            return false;
        int64_t from = MAX(MAX(bounds.source_starts[i], bounds.target_ends[i]), 0);
        if (bounds.source_stables[i] > from)
            left += MIN(bounds.source_stables[i] - from, INT64_MAX - left);
    }
    progress_expect(left);
    return mirror_check_history(mirror, error);
}

/* `chores_ms` is what the last round spent on all but records. */
static bool run_round(struct mirror *mirror, int64_t *chores_ms, struct error *error)
{
    int64_t began_ms = clock_steady_ms();
    mirror->began_wall_ms = clock_wall_ms();
    if (!plan(mirror, error))
        return false;
    int64_t planned_ms = clock_steady_ms();
    int64_t length_ms = MIN(MAX(ROUND_MS, *chores_ms * CHORES_FRACTION), MINUTE_MS);
    if (!mirror_copy(mirror, mirror->options.follow ? planned_ms + length_ms : INT64_MAX, error))
        return false;
    int64_t copied_ms = clock_steady_ms();
    if (!mirror_note_current(mirror, error) ||
        !(mirror->shippers_away || mirror_write_shippers(mirror, error)) ||
        !(mirror->groups_away || mirror_copy_groups(mirror, error)))
        return false;
    *chores_ms = clock_steady_ms() - copied_ms + planned_ms - began_ms;
    return true;
}

/* Topics may have been deleted or made anew by the next round, so it starts with no catalog. */
static void forget_round(struct mirror *mirror)
{
    mirror_remember_ends(mirror);
    table_free(&mirror->topics);
    ledger_free(&mirror->shippers);
    ARRAY_FREE(mirror->spans.list);
    arena_free(&mirror->arena);
    mirror->left_out_count = 0;
    mirror->shippers_away = mirror->groups_away = false;
    mirror->absence.message[0] = '\0';
    catalog_forget(mirror->source);
    catalog_forget(mirror->target);
}

static bool is_finished(const struct mirror *mirror)
{
    return !mirror->options.follow || (mirror->options.name_count > 0 && mirror->topics.count == 0);
}

static bool has_lost_topic(const struct mirror *mirror)
{
    TABLE_EACH (topic, &mirror->topics, struct mirror_topic) {
        const struct catalog_topic *known = catalog_get(mirror->source, slice_text(topic->name));
        if (known->replaced || known->missing_since_ms > 0)
            return true;
    }
    return false;
}

/* After a round that fell short: waits a moment, and says whether to try another. */
static bool bear(struct mirror *mirror, int64_t since_ms, const struct error *error)
{
    struct client *target = mirror->target;
    bool overdue = clock_steady_ms() - since_ms >= target->timeout_ms;
    if ((error->kind != ERROR_RETRY && !has_lost_topic(mirror)) ||
        (overdue && !mirror->options.follow))
        return false;
    if (overdue && !mirror->in_outage)
        target->warn("%s; waiting for the cluster to come back", error->message);
    mirror->in_outage |= overdue;
    mirror->wary = true;
    client_rest(target, REST_MS);
    return true;
}

static bool run_rounds(struct mirror *mirror, struct error *error)
{
    mirror->progress_ms = clock_steady_ms();
    for (int64_t chores_ms = 0;; forget_round(mirror)) {
        if (!run_round(mirror, &chores_ms, error)) {
            if (!bear(mirror, mirror->progress_ms, error))
                return false;
            continue;
        }
        mirror->progress_ms = clock_steady_ms();
        if (mirror->absence.message[0] != '\0') {
            if (mirror->away_since_ms == 0)
                mirror->away_since_ms = mirror->progress_ms;
            *error = mirror->absence;
            if (!bear(mirror, mirror->away_since_ms, error))
                return error_wrap(error, "all else was copied");
            continue;
        }
        if (is_finished(mirror))
            return mirror->left_out_count == 0 ||
                   error_set(error, ERROR_FAILED,
                             "%d of the topics and groups could not be mirrored",
                             mirror->left_out_count);
        if (mirror->in_outage)
            mirror->target->warn("the cluster is back");
        mirror->in_outage = mirror->wary = false;
        mirror->away_since_ms = 0;
    }
}

bool mirror_run(struct client *source, struct client *target, const struct mirror_options *options,
                struct error *error)
{
    struct mirror mirror = {.source = source, .target = target, .options = *options};
    progress_start("copied", PROGRESS_RECORDS);
    bool done = run_rounds(&mirror, error);
    progress_stop();
    forget_round(&mirror);
    mirror_remember_ends(&mirror); /* there are none now */
    TABLE_EACH (line, &mirror.warnings, char)
        memory_free(line);
    table_free(&mirror.warnings);
    return done;
}
