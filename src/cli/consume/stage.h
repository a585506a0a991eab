/* The outlet behind --exec, --dead-letter and --into. */
#pragma once

#include "cli/consume/bundler.h"
#include "cli/consume/onward.h"

/* With no command, records go into the other topic as they are. */
NEVER_NULL struct outlet *stage_open(const struct onward *onward, const char *command,
                                     int64_t batch_records);
