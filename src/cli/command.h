/* A program's command line: its options, operands and subcommands, --help,
 * --version, completion, and the exit status. A main() is one call to command_main(). */
#pragma once

#include "cli/options.h"

#include <limits.h>

#define COMMAND_GROUPS_MAX 6
#define COMMAND_MANY INT_MAX

struct operands {
    char **items;
    int32_t count;
};

struct completion;

struct command {
    const char *name;
    const char *operands; /* as --help shows them: "TOPIC [FILE]..." */
    const char *summary;
    const char *examples; /* whole lines, or NULL */
    int min_operands;
    int max_operands;

    /* A subcommand also takes those of its program. */
    struct option_group *groups[COMMAND_GROUPS_MAX];

    /* One or the other. The list ends with NULL. */
    bool (*run)(struct operands operands, struct error *error);
    const struct command *const *subcommands;

    /* A program's, if it has one: may add to the error of any of its commands what to do. */
    void (*advise)(const char *command, struct operands operands, struct error *error);

    /* A program's, if it has one: offers words for what --help calls `placeholder`. */
    void (*suggest)(struct completion *completion, struct slice placeholder);
};

/* Parses the arguments and runs the command. A failure becomes one line on
 * stderr. Returns the exit status: 0, or by the error's kind 1, 2, 3, 4 or 75. */
int command_main(const struct command *program, int argc, char **argv);
