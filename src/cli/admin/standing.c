#include "cli/admin/standing.h"

#include "base/clock.h"
#include "cli/admin/lag.h"
#include "cli/admin/reposition.h"
#include "cli/report.h"
#include "cluster/cluster.h"

#include <inttypes.h>

static bool print_groups(const struct group_views *views, const struct lag_sums *sums, bool json,
                         struct error *error)
{
    struct report report;
    report_start(&report, "group state members lag", json);
    int32_t next = 0;
    ARRAY_EACH (view, views->list) {
        const struct describe_groups_response_group *group = &view->described;
        int64_t lag = 0;
        while (next < sums->list.count && sums->list.items[next].group == view)
            lag = lag_add(lag, sums->list.items[next++].lag);
        report_text(&report, group->group_id);
        report_text(&report, group->state);
        report_if_known(&report, group->members.count);
        report_if_known(&report, lag);
    }
    return report_finish(&report, error);
}

static bool check_coordinators(const struct catalog_topic *offsets, struct error *error)
{
    for (int32_t i = 0; i < offsets->partitions.count; i++)
        if (offsets->partitions.items[i].leader_id < 0)
            return error_set(error, ERROR_RETRY, "cannot list the groups: %s-%d has no leader",
                             offsets->name, i);
    return true;
}

/* Each broker lists the groups that it coordinates, so nobody would miss those that none does. */
static bool await_coordinators(struct client *client, struct error *error)
{
    const struct catalog_topic *offsets = catalog_add(client, slice_text(CLUSTER_OFFSETS_TOPIC));
    for (struct retry retry = {0}; catalog_load(client, CATALOG_NAMED, error);) {
        if (check_coordinators(offsets, error))
            return true;
        if (!client_retry(client, &retry, error))
            break;
    }
    return false;
}

bool standing_list(struct client *client, bool json, struct error *error)
{
    struct group_views views = {0};
    struct lag_sums sums = {0};
    bool done = await_coordinators(client, error) && groups_survey(client, &views, error) &&
                lag_sum_up(client, &views, &sums, error) &&
                print_groups(&views, &sums, json, error);
    ARRAY_FREE(sums.list);
    group_views_free(&views);
    return done;
}

static bool measure(struct coordinator *group, struct group_view *view, struct lag_table *table,
                    bool ages, struct error *error)
{
    return reposition_view(group, view, error) && lag_measure(group->client, view, table, error) &&
           (!ages || lag_measure_ages(group->client, table, error));
}

static bool print_rows(const struct lag_table *table, bool json, struct error *error)
{
    struct report report;
    report_start(&report, "topic partition committed end lag age member", json);
    ARRAY_EACH (row, table->rows) {
        report_text(&report, slice_text(row->topic));
        report_number(&report, row->partition);
        report_if_known(&report, row->committed);
        report_if_known(&report, row->end);
        report_if_known(&report, lag_of(row));
        report_if_known(&report, row->age_ms < 0 ? -1 : row->age_ms / SECOND_MS);
        report_text(&report, row->member);
    }
    return report_finish(&report, error);
}

bool standing_show(struct coordinator *group, bool json, struct error *error)
{
    struct group_view view = {0};
    struct lag_table table = {0};
    bool done = measure(group, &view, &table, true, error) && print_rows(&table, json, error);
    ARRAY_FREE(table.rows);
    group_view_free(&view);
    return done;
}

static bool check_row(const struct lag_row *row, struct standing_limits limits, struct error *error)
{
    if (lag_of(row) < 0)
        return error_set(error, ERROR_RETRY, "its leader does not answer");
    if (row->committed > row->end)
        return error_set(error, ERROR_FOUND, "its position, %" PRId64 ", is beyond the end",
                         row->committed);
    if (limits.age_ms >= 0 && row->age_ms > limits.age_ms)
        return error_set(error, ERROR_FOUND,
                         "a record has been waiting for %.1f s, which is more than %g",
                         (double)row->age_ms / SECOND_MS, (double)limits.age_ms / SECOND_MS);
    return true;
}

static bool check_table(const char *group, const struct lag_table *table,
                        struct standing_limits limits, struct error *error)
{
    if (table->rows.count == 0)
        return error_set(error, ERROR_FAILED, "group %s has no position in any topic", group);
    int64_t lag = 0;
    ARRAY_EACH (row, table->rows) {
        if (!check_row(row, limits, error))
            return error_wrap(error, "group %s, topic %s, partition %d", group, row->topic,
                              row->partition);
        lag = lag_add(lag, lag_of(row));
    }
    return limits.lag < 0 || lag <= limits.lag ||
           error_set(error, ERROR_FOUND,
                     "group %s has a lag of %" PRId64 ", which is more than %" PRId64, group, lag,
                     limits.lag);
}

bool standing_check(struct coordinator *group, struct standing_limits limits, struct error *error)
{
    struct group_view view = {0};
    struct lag_table table = {0};
    bool passed = measure(group, &view, &table, limits.age_ms >= 0, error) &&
                  check_table(group->key, &table, limits, error);
    ARRAY_FREE(table.rows);
    group_view_free(&view);
    return passed;
}
