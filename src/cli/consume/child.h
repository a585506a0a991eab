/* Running the user's command in a shell, while the loop goes on. */
#pragma once

#include "base/loop.h"
#include "cli/consume/spool.h"

struct child {
    const char *command;
    char *const *variables; /* NAME=VALUE, to add to the environment; NULL ends them */
    struct slice input;
    struct spool *output; /* or NULL to share our standard output */

    int exit_status;
    int signal_number; /* that ended it, or 0 */
};

/* Returns when it has ended and its output is closed. How it ended is not a failure. */
bool child_run(struct child *child, struct loop *loop, struct error *error);
