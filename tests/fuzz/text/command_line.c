/* Command lines, also those for --complete, of a program that has every kind of option. */
#include "cli/command.h"
#include "fuzz/text/parsers.h"

#include <fcntl.h>
#include <unistd.h>

enum side { LEFT, RIGHT };
OPTION_CHOICE_PARSER(parse_side, enum side, "left|right")

static struct values {
    bool quiet;
    const char *broker;
    const char *from;
    struct option_list extras;
    int32_t count;
    int64_t wait_ms;
    int64_t size_bytes;
    enum side side;
} values;

static struct option_group general =
    OPTION_GROUP(values, {"quiet", 'q', NULL, "say nothing", OPTION_FLAG(struct values, quiet)},
                 {"broker", 'b', "HOST", NULL, OPTION_TEXT(struct values, broker)});

static struct option_group particular = OPTION_GROUP(
    values, {"from", 0, "POSITION", "where to begin", OPTION_TEXT(struct values, from)},
    {"extra", 'x', "FILE", NULL, OPTION_LIST(struct values, extras)},
    {"count", 'n', "N", NULL, OPTION_INT32(struct values, count)},
    {"wait", 0, "DURATION", NULL, OPTION_DURATION(struct values, wait_ms)},
    {"size", 0, "SIZE", NULL, OPTION_SIZE(struct values, size_bytes)},
    {"side", 0, "SIDE", NULL, OPTION_FIELD(parse_side, enum side, struct values, side)});

static int32_t operand_count;

static bool run(struct operands operands, struct error *error)
{
    operand_count = operands.count;
    return option_check_exclusive(&particular, "from size", error);
}

static const struct command add = {.name = "add",
                                   .operands = "TOPIC [FILE]...",
                                   .summary = "Add.",
                                   .min_operands = 1,
                                   .max_operands = 3,
                                   .groups = {&particular},
                                   .run = run};
static const struct command list = {.name = "list", .summary = "List.", .run = run};
static const struct command program = {.name = "mq-fuzzed",
                                       .summary = "Parse.",
                                       .groups = {&general},
                                       .subcommands =
                                           (const struct command *const[]){&add, &list, NULL}};

static int run_unheard(int argc, char **argv)
{
    int output = dup(STDOUT_FILENO);
    int nothing = open("/dev/null", O_WRONLY);
    dup2(nothing, STDOUT_FILENO);
    int status = command_main(&program, argc, argv);
    dup2(output, STDOUT_FILENO);
    close(nothing);
    close(output);
    return status;
}

/* A word a line. */
void try_command_line(struct slice text)
{
    ARRAY(char *) words = {0};
    *ARRAY_PUSH(words) = slice_to_string(slice_text(program.name));
    for (struct slice word; slice_split(&text, '\n', &word);)
        *ARRAY_PUSH(words) = slice_to_string(word);
    *ARRAY_PUSH(words) = NULL;
    char **argv = memory_copy(words.items, words.count * sizeof *argv); /* parsing changes it */

    general.given = particular.given = 0;
    operand_count = 0;
    int status = run_unheard(words.count - 1, argv);
    CHECK(status == 0 || status == 2);
    CHECK(operand_count <= add.max_operands);
    CHECK(values.count >= 0 && values.wait_ms >= 0 && values.size_bytes >= 0);

    ARRAY_FREE(values.extras.texts);
    values = (struct values){0};
    memory_free(argv);
    ARRAY_EACH (word, words)
        memory_free(*word);
    ARRAY_FREE(words);
}
