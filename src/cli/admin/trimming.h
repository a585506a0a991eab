/* mq-topic trim. */
#pragma once

#include "cli/command.h"

extern const struct command trimming_command;
