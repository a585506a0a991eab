/* mq-offsets sources: listing, checking and forgetting a topic's shippers. */
#pragma once

#include "cli/command.h"

extern const struct command sources_command;

/* Adds to a denial what would allow it. */
void sources_advise(struct operands operands, struct error *error);
