/* How far a partition's replicas have come, and which of them leads. */
#pragma once

#include "client/client.h"
#include "client/span.h"

/* For each span's partition, how many offsets its slowest replica is behind the furthest.
 * It is -1 unless all of them answer soon. */
void replicas_measure_lag(struct client *client, const struct spans *spans, int64_t *lags);

/* Gives each span's partition to its preferred replica. With `unclean`, it gives each that
 * has no leader to a replica that may lack committed records. Those that can be are
 * done, though others fail. */
bool replicas_elect(struct client *client, const struct spans *spans, bool unclean,
                    struct error *error);
