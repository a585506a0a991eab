/* mq-auth user: adding, changing, removing and listing those who log in by password. */
#pragma once

#include "cli/command.h"

#define USERS_ACTION_NAMES "add|passwd|delete|list"

extern const struct command users_command;
