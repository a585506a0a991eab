/* The answer to `PROGRAM --complete WORD...`, which is what the shells' completions ask.
 *
 * It comes from the tables that drive parsing, so it cannot differ from what the program takes.
 * It is one of the lines ":files", ":directories" and ":commands", for the shell to look up, or
 * else any number of lines WORD TAB DESCRIPTION. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

struct completion {
    const struct command *program;
    const struct command *command;    /* the program, until a subcommand is named */
    const struct option_spec *option; /* whose value the word is; NULL for any other word */
    void *values;                     /* of that option's group */
    int32_t operands_before;
    bool options_ended; /* by "--" */
    bool misread;       /* an earlier word did not parse, so the cluster is not known */
    struct slice lead;  /* "--name=", if the value stands in the option's own word */
    struct slice begun; /* what has been typed after that */
    struct buffer answer;
};

/* Prints the answer. Whatever it waits for, the process ends within a second. */
bool complete_answer(struct completion *completion, struct error *error);

/* Adds the word, if it begins as the user has begun and can be typed. */
void complete_offer(struct completion *completion, struct slice word, const char *description);

/* The same for each of "a|b|c". */
void complete_offer_choices(struct completion *completion, struct slice choices);

/* Whether the word is the value of the option with this name. */
bool complete_is_for(const struct completion *completion, const char *option);
