/* mq-offsets sources: listing, checking and forgetting a topic's shippers. */
#pragma once

#include "cli/command.h"

extern const struct command sources_command;
