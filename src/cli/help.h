/* The text of --help. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

/* `command` is the program itself or one of its subcommands. */
void help_write(struct buffer *out, const struct command *program, const struct command *command);
