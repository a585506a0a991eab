/* The outlet behind --exec, with its --dead-letter and --into. */
#pragma once

#include "cli/consume/bundler.h"
#include "cli/consume/onward.h"

NEVER_NULL struct outlet *stage_open(const struct onward *onward, const char *command,
                                     int64_t batch_records);
