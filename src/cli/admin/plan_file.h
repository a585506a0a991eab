/* A plan as text: a line of TOPIC PARTITION FROM TO for each move. mq-replicate(1) has the rest. */
#pragma once

#include "client/plan.h"

bool plan_file_print(const struct plan *plan, bool json, struct error *error);

/* Fills an empty plan, in order of topic and partition. A failure is ERROR_USAGE, and names the
 * line. */
bool plan_file_parse(struct slice text, struct plan *plan, struct error *error);
