#include "cli/admin/activity.h"

#include "base/clock.h"
#include "cli/admin/lag.h"
#include "client/lookup.h"
#include "client/request.h"
#include "client/topic_list.h"

#include <stdlib.h>

/* The answers of one look. The numbers go with the spans. */
struct look {
    struct spans spans;
    int64_t *starts;
    int64_t *ends;
    int64_t *sizes;
    int64_t at_ms;
    struct group_views groups;
    struct lag_sums lags;
    struct arena arena;
};

static void free_row(struct activity_row *row)
{
    memory_free(row->topic);
    slice_free(row->group);
    ARRAY_FREE(row->marks);
}

void activity_free(struct activity *activity)
{
    ARRAY_EACH (row, activity->rows)
        free_row(row);
    ARRAY_FREE(activity->rows);
}

int64_t activity_round(double amount)
{
    return amount > 0 ? (int64_t)MIN(MAX(amount + 0.5, 1), 1e18) : (int64_t)amount;
}

static int compare_to_row(const void *name, const void *row)
{
    return strcmp(name, ((const struct activity_row *)row)->topic);
}

static struct activity_row *find_row(const struct activity *activity, const char *topic)
{
    return activity->rows.count == 0
               ? NULL
               : bsearch(topic, activity->rows.items, (size_t)activity->rows.count,
                         sizeof(struct activity_row), compare_to_row);
}

/* Rates matter most when the cluster is in trouble, so the groups are not waited for. */
static void ask_groups(struct client *client, struct look *look)
{
    int64_t timeout_ms = client->timeout_ms;
    bool outlast = client->outlast;
    client->timeout_ms = request_at_hand_ms(client);
    client->outlast = false;
    struct error ignored;
    if (groups_survey(client, &look->groups, &ignored) && look->groups.list.count > 0)
        lag_sum_up(client, &look->groups, &look->lags, &ignored);
    client->timeout_ms = timeout_ms;
    client->outlast = outlast;
}

static bool ask(const struct activity *activity, struct client *client, struct look *look,
                struct error *error)
{
    struct spans *spans = &look->spans;
    catalog_forget(client); /* which would keep topics that are gone */
    if (!topic_list_spans(client, activity->names.items, activity->names.count, activity->internal,
                          spans, error))
        return false;
    size_t count = (size_t)spans->list.count;
    look->starts = arena_allocate(&look->arena, 3 * count, sizeof *look->starts);
    look->ends = look->starts + count;
    look->sizes = look->ends + count;
    if (!lookup_offsets_at_hand(client, spans, KAFKA_TIME_EARLIEST, look->starts, error))
        return false;
    look->at_ms = clock_steady_ms();
    if (!lookup_offsets_at_hand(client, spans, KAFKA_TIME_LATEST, look->ends, error))
        return false;
    lookup_sizes(client, spans, look->sizes);
    ask_groups(client, look);
    return true;
}

static void add_rate(double *sum, double amount, int64_t time_ms)
{
    *sum = MAX(*sum, 0) + amount * SECOND_MS / (double)MAX(time_ms, 1);
}

static void add_partition(struct activity_row *row, struct activity_mark *was,
                          struct activity_mark now)
{
    if (now.start < 0 || now.end < 0) {
        row->offline++;
        return;
    }
    if (now.size_bytes >= 0)
        row->size_bytes =
            MAX(row->size_bytes, 0) + MIN(now.size_bytes, INT64_MAX - MAX(row->size_bytes, 0));
    if (was->at_ms > 0) {
        double records = (double)MAX(now.end - MAX(was->end, 0), 0);
        add_rate(&row->records_per_second, records, now.at_ms - was->at_ms);
        /* Where records have gone meanwhile, the new ones are taken to be of the usual size. */
        bool only_grew =
            was->size_bytes >= 0 && now.size_bytes >= was->size_bytes && now.start == was->start;
        double usual_bytes = (double)now.size_bytes / (double)MAX(now.end - now.start, 1);
        if (now.size_bytes >= 0)
            add_rate(&row->bytes_per_second,
                     only_grew ? (double)(now.size_bytes - was->size_bytes) : records * usual_bytes,
                     now.at_ms - was->at_ms);
    }
    *was = now;
}

/* Takes over what `before` knows of the topic. */
static struct activity_row begin_row(const struct activity *before,
                                     const struct catalog_topic *topic)
{
    struct activity_row row = {.topic = slice_to_string(slice_text(topic->name)),
                               .id = topic->id,
                               .records_per_second = -1,
                               .bytes_per_second = -1,
                               .size_bytes = -1,
                               .lag = -1};
    struct activity_row *old = find_row(before, topic->name);
    if (old && uuid_equal(old->id, topic->id)) {
        ARRAY_ASSIGN(row.marks, old->marks);
        memcpy(row.history, old->history + 1, sizeof row.history - sizeof *row.history);
    }
    return row;
}

static void take_partitions(struct activity *next, const struct activity *before,
                            const struct client *client, const struct look *look)
{
    for (int32_t i = 0; i < look->spans.list.count; i++) {
        const struct span *span = &look->spans.list.items[i];
        if (i == 0 || span->topic != span[-1].topic)
            *ARRAY_PUSH(next->rows) =
                begin_row(before, catalog_get(client, slice_text(span->topic)));
        struct activity_row *row = &ARRAY_LAST(next->rows);
        /* One that is new since the last look was empty then. */
        if (row->partitions++ == row->marks.count)
            *ARRAY_PUSH(row->marks) =
                (struct activity_mark){before->looked_ms, look->starts[i], look->starts[i], 0};
        add_partition(
            row, &row->marks.items[span->partition],
            (struct activity_mark){look->at_ms, look->starts[i], look->ends[i], look->sizes[i]});
        row->history[ACTIVITY_HISTORY - 1] = (float)MAX(row->records_per_second, 0);
    }
}

static void take_lags(struct activity *next, const struct look *look)
{
    ARRAY_EACH (sum, look->lags.list) {
        struct activity_row *row = find_row(next, sum->topic);
        if (row && sum->lag > row->lag) {
            row->lag = sum->lag;
            slice_free(row->group);
            row->group = slice_copy(sum->group->described.group_id);
        }
    }
}

bool activity_look(struct activity *activity, struct client *client, struct error *error)
{
    struct look look = {0};
    bool answered = ask(activity, client, &look, error);
    if (answered) {
        struct activity next = {.names = activity->names,
                                .internal = activity->internal,
                                .looked_ms = look.at_ms,
                                .looked_wall_ms = clock_wall_ms()};
        take_partitions(&next, activity, client, &look);
        take_lags(&next, &look);
        activity_free(activity);
        *activity = next;
    }
    ARRAY_FREE(look.spans.list);
    ARRAY_FREE(look.lags.list);
    group_views_free(&look.groups);
    arena_free(&look.arena);
    return answered;
}
