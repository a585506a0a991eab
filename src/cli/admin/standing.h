/* Reports on how groups stand. */
#pragma once

#include "client/coordinator.h"

/* What a check allows; -1 for no limit. */
struct standing_limits {
    int64_t lag;
    int64_t age_ms;
};

bool standing_list(struct client *client, bool json, struct error *error);
bool standing_show(struct coordinator *group, bool json, struct error *error);

/* Fails with ERROR_FOUND beyond a limit. */
bool standing_check(struct coordinator *group, struct standing_limits limits, struct error *error);
