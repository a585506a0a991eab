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

/* The rows of several groups, one group after another. */
struct lag_table {
    ARRAY(struct lag_row) rows;
};

/* Appends a row for each partition of the topics that each group has positions in or is reading.
 * Group i's end at `ends[i]`. Topics that are gone have none. The rows point into the views. */
bool lag_measure(struct client *client, struct group_view *views, int32_t count,
                 struct lag_table *table, int32_t *ends, struct error *error);

/* Fills in `age_ms`, for the rows of one group. */
bool lag_measure_ages(struct client *client, struct lag_table *table, struct error *error);

/* The number of offsets that are unread. */
int64_t lag_of(const struct lag_row *row);

/* The sum, or -1 if any is not known. */
int64_t lag_total(const struct lag_row *rows, int32_t count);
