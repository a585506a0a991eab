/* How far a group is behind. */
#pragma once

#include "client/groups.h"

/* Numbers that are not known are -1. */
struct lag_row {
    const char *topic;
    int32_t partition;
    int64_t committed;
    int64_t start;
    int64_t end;
    int64_t age_ms; /* of the first record that is unread; 0 if none is */
    struct slice member;
};

struct lag_table {
    ARRAY(struct lag_row) rows;
};

/* The lag of one group in one topic. */
struct lag_sum {
    const struct group_view *group;
    const char *topic;
    int64_t lag;
};

struct lag_sums {
    ARRAY(struct lag_sum) list;
};

/* Appends a row for each partition of the topics that the group has positions in or is reading.
 * Topics that are gone have none. The rows point into the view. */
bool lag_measure(struct client *client, struct group_view *view, struct lag_table *table,
                 struct error *error);

/* Appends the sum of those rows for each group and topic, in the order of the groups. */
bool lag_sum_up(struct client *client, struct group_views *views, struct lag_sums *sums,
                struct error *error);

/* Fills in `age_ms`. */
bool lag_measure_ages(struct client *client, struct lag_table *table, struct error *error);

/* The number of offsets that are unread. */
int64_t lag_of(const struct lag_row *row);

static inline int64_t lag_add(int64_t one, int64_t other)
{
    return one < 0 || other < 0 ? -1 : one + MIN(other, INT64_MAX - one);
}
