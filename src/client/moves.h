/* Starting moves of replicas, following them, and calling them off. */
#pragma once

#include "client/client.h"
#include "client/plan.h"

/* Replaces `found` with the moves under way: all, or those of the partitions in `among`. */
bool moves_list(struct client *client, const struct plan *among, struct plan *found,
                struct error *error);

/* ERROR_RETRY while any is under way. */
bool moves_check_idle(struct client *client, struct error *error);

/* The cluster takes each move by itself, so after a failure the others may be under way. */
/* mq throttles them in the same step, if `rate` is above 0. */
bool moves_start(struct client *client, const struct plan *plan, int64_t rate, struct error *error);
bool moves_cancel(struct client *client, const struct plan *plan, struct error *error);

/* Told about once a second how much has been copied, and how much there is to copy as the
 * partitions are now, or -1 if a leader does not tell. */
typedef void moves_observer(int64_t copied_bytes, int64_t total_bytes);

/* Returns once the partitions lie as the plan says; their topics must be in the catalog. It fails
 * if one ends elsewhere, and at the timeout if nothing is copied. `observer` may be NULL. */
bool moves_await(struct client *client, const struct plan *plan, moves_observer *observer,
                 struct error *error);
