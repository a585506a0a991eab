/* The commands of mq-replicate that move replicas and remove brokers. */
#pragma once

#include "cli/command.h"

extern const struct command rebalancing_plan, rebalancing_apply, rebalancing_throttle,
    rebalancing_cancel, rebalancing_forget;
