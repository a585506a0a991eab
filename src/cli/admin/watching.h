/* mq-topic watch. */
#pragma once

#include "cli/command.h"

extern const struct command watching_command;
