#include "cluster/messages.h"

#define WIRE_DESCRIPTIONS "cluster/messages.def"
#include "wire/define.h"

const struct stored_kind messages_stored_change = {"mqCC", cluster_change_type};
