/* The sink behind --into with no command: records go straight into an open transaction. */
#pragma once

#include "cli/consume/onward.h"

/* A transaction takes at most `batch_records`. */
NEVER_NULL struct sink *relay_open(const struct onward *onward, int64_t batch_records);
