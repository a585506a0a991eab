/* Naming the open transaction that keeps a reader from the end of a partition. */
#pragma once

#include "client/route.h"

/* Adds to the message whose transaction begins at `offset`, as far as the cluster tells soon. */
void blocker_name(struct client *client, const struct route *route, int64_t offset,
                  struct error *error);
