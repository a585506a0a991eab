/* A state store in etcd, which several coordinators can share. */
#pragma once

#include "cluster/state_store.h"
#include "coord/etcd_client.h"

/* Connects to nothing yet. Its keys begin with `prefix`, and others see it as `name`,
 * which has no blanks. */
struct state_store *etcd_store_open(const struct etcd_access *access, const char *prefix,
                                    const char *name, struct error *error);
