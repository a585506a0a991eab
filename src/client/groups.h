/* Groups as seen from outside: which there are, who is in them, and removing either. */
#pragma once

#include "client/bookmarks.h"
#include "client/seat.h"

/* Zeroed is empty. */
struct group_view {
    struct describe_groups_response_group described;
    struct bookmarks bookmarks;
    struct arena arena;
};

struct group_views {
    ARRAY(struct group_view) list;
};

void group_view_free(struct group_view *view);
void group_views_free(struct group_views *views);

/* Fills in `described`. A group that does not exist is in the state Dead. */
bool groups_describe(struct coordinator *group, struct group_view *view, struct error *error);

/* Every group, with its members and positions, in the order of their names. */
bool groups_survey(struct client *client, struct group_views *views, struct error *error);

/* The name by which people know a member. */
static inline struct slice groups_member_name(const struct describe_groups_response_member *member)
{
    return member->instance_id.size > 0 ? member->instance_id : member->member_id;
}

/* Takes a member out of the group, if that can be done soon; else its session will time out. */
void groups_remove(struct coordinator *group, struct slice instance_id);

/* Set what is wanted, and zero the rest. */
struct groups_sweep {
    const struct seat *own;
    void (*found_dead)(void *owner, const struct seat *seat); /* called while holding its seat */
    void *owner;
};

/* Removes the members that ran on this machine and have died, as far as it can. */
void groups_sweep(struct coordinator *group, const struct groups_sweep *sweep);

bool groups_delete(struct coordinator *group, struct error *error);
