/* mq-auth user: adding, changing, removing and listing those who log in by password. */
#pragma once

#include "cli/command.h"

extern const struct command users_command;
