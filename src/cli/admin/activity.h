/* What is going on in some topics, from one look at the cluster to the next. It asks only what
 * Kafka answers too. */
#pragma once

#include "cli/command.h"
#include "client/client.h"

#define ACTIVITY_HISTORY 60

/* What is not known is -1. Partitions that do not answer are left out of the sums. */
struct activity_row {
    char *topic;
    int32_t partitions;
    int32_t offline;
    double records_per_second;
    double bytes_per_second;
    int64_t size_bytes;
    int64_t lag;                     /* of the group that is furthest behind */
    struct slice group;              /* null if none reads it */
    float history[ACTIVITY_HISTORY]; /* of records a second, the latest last */

    struct uuid id;
    ARRAY(struct activity_mark {
        int64_t at_ms; /* 0 until its leader has answered */
        int64_t start;
        int64_t end;
        int64_t size_bytes;
    }) marks;
};

/* Set the first two, and zero the rest. */
struct activity {
    struct operands names; /* with none, all topics as they come and go */
    bool internal;

    ARRAY(struct activity_row) rows; /* by name; they change only once a look has all its answers */
    int64_t looked_ms;
    int64_t looked_wall_ms;
};

bool activity_look(struct activity *activity, struct client *client, struct error *error);
void activity_free(struct activity *activity);

/* To the nearest whole number, but a trickle is not shown as nothing. */
int64_t activity_round(double amount);
