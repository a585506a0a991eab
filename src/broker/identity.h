/* Which broker of which cluster a data directory belongs to. */
#pragma once

#include "cluster/cluster.h"

#define WIRE_DESCRIPTIONS "broker/identity.def"
#include "wire/declare.h"

/* Reads it, or makes it for a new directory. `wanted_id` is -1 or must agree with it.
 * `remembered` is the cluster's state as found in the directory. */
bool identity_open(struct identity *identity, const char *directory, int32_t wanted_id,
                   const struct cluster *remembered, struct error *error);

bool identity_save(const struct identity *identity, const char *directory, struct error *error);
