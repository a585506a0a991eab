/* The records of the cluster's state, and the messages between broker and coordinator. */
#pragma once

#include "wire/kafka.h"
#include "wire/stored.h"

#define WIRE_DESCRIPTIONS "cluster/messages.def"
#include "wire/declare.h"

#define LINK_VERSION 1
#define LINK_PUSH_ID 0
#define LINK_FRAME_MAX_BYTES (128 * MIB)
#define LINK_DEFAULT_PORT 9091

enum replica_condition {
    REPLICA_SOUND,
    REPLICA_SUSPECT, /* it may have lost its newest records */
    REPLICA_DAMAGED,
    REPLICA_LOST,
};

extern const struct stored_kind messages_stored_change;
