/* The names that completion gets from the cluster and from settings: for a program's `suggest`. */
#pragma once

#include "cli/complete.h"

/* Topics, groups, profiles, mechanisms and the settings of topics. */
void suggest_for_tool(struct completion *completion, struct slice placeholder);
