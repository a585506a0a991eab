/* Changing a group's positions from outside it. All is checked before anything is changed. */
#pragma once

#include "client/groups.h"
#include "client/position.h"

struct reposition_reset {
    const char *topic;
    int32_t partition; /* or SELECTION_ALL_PARTITIONS */
    struct position to;
    bool shifts; /* by `shift` offsets, in place of `to` */
    int64_t shift;
    bool dry_run;
    bool json;
};

/* Each fails with ERROR_RETRY if the group has a live member. */
bool reposition_reset(struct coordinator *group, const struct reposition_reset *reset,
                      struct error *error);
bool reposition_import(struct coordinator *group, const char *path, struct error *error);

/* With no topic, the whole group. */
bool reposition_delete(struct coordinator *group, const char *topic, struct error *error);

/* Fills in the whole view. That there is no such group is an error. */
bool reposition_view(struct coordinator *group, struct group_view *view, struct error *error);
