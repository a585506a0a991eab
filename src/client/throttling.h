/* Giving moves a throttle, through Kafka's settings. mq takes it away when they end; Kafka leaves
 * that to us. */
#pragma once

#include "client/plan.h"
#include "client/roster.h"

/* No broker that takes part sends more than `rate` bytes a second for the moves, or receives more.
 * On mq this reaches only moves that are under way, so give moves_start() the rate as well. */
bool throttling_set(struct client *client, const struct roster *brokers, const struct plan *plan,
                    int64_t rate, struct error *error);

/* From the plan's topics, and from all brokers unless some move is still under way. */
bool throttling_clear(struct client *client, const struct roster *brokers, const struct plan *plan,
                      struct error *error);

/* From the spans' topics and all brokers, whatever is under way. */
bool throttling_lift(struct client *client, const struct roster *brokers, const struct spans *spans,
                     struct error *error);
