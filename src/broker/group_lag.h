/* The metrics of the groups that this broker coordinates. It knows their positions, and asks other
 * brokers for the ends of the partitions that it does not have in sync itself. */
#pragma once

#include "broker/state.h"

/* Calls `done` at once, or when the others have answered or been given up. */
void group_lag_report(struct broker *broker, struct metrics *page, loop_callback *done,
                      void *owner);
