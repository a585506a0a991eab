#include "cli/command.h"

#include "base/notice.h"
#include "base/version.h"
#include "cli/complete.h"
#include "cli/help.h"
#include "cli/print.h"

#include <fcntl.h>
#include <getopt.h>
#include <sysexits.h>
#include <unistd.h>

/* What getopt_long() returns, besides letters. */
enum { GOT_OPERAND = 1, GOT_NO_VALUE = ':', GOT_HELP = 'h', GOT_VERSION = 256, GOT_FIRST_SPEC };

struct known_option {
    struct option_group *group;
    const struct option_spec *spec;
    int code;
};

struct parser {
    const struct command *program;
    const struct command *command;
    ARRAY(struct known_option) known;
    ARRAY(struct option) long_options;
    struct buffer letters;
    ARRAY(char *) operands;
    struct buffer answer; /* to --help or --version */
};

static void learn_options(struct parser *parser, const struct command *command)
{
    parser->command = command;
    for (size_t i = 0; i < COMMAND_GROUPS_MAX && command->groups[i]; i++) {
        struct option_group *group = command->groups[i];
        for (const struct option_spec *spec = group->specs; spec < group->specs + group->count;
             spec++) {
            int code = spec->letter ? spec->letter : GOT_FIRST_SPEC + parser->known.count;
            *ARRAY_PUSH(parser->known) = (struct known_option){group, spec, code};
            *ARRAY_INSERT(parser->long_options, 0) = (struct option){
                spec->name, spec->argument ? required_argument : no_argument, NULL, code};
            if (spec->letter)
                buffer_printf(&parser->letters, "%c%s", spec->letter, spec->argument ? ":" : "");
        }
    }
}

static const struct known_option *find_known(const struct parser *parser, int code)
{
    ARRAY_EACH (known, parser->known)
        if (known->code == code)
            return known;
    return NULL;
}

static bool take_operand(struct parser *parser, char *word, struct error *error)
{
    if (parser->command->subcommands == NULL) {
        *ARRAY_PUSH(parser->operands) = word;
        return true;
    }
    for (const struct command *const *each = parser->command->subcommands; *each; each++) {
        if (strcmp((*each)->name, word) == 0) {
            learn_options(parser, *each);
            return true;
        }
    }
    return error_set(error, ERROR_USAGE, "there is no command '%s'", word);
}

static bool refuse_option(const struct parser *parser, const char *word, struct error *error)
{
    const struct known_option *known = find_known(parser, optopt);
    if (known && known->spec->argument)
        return error_set(error, ERROR_USAGE, "--%s needs its %s", known->spec->name,
                         known->spec->argument);
    if (known)
        return error_set(error, ERROR_USAGE, "--%s takes no value", known->spec->name);
    if (optopt != 0 && optopt != GOT_HELP && optopt != GOT_VERSION)
        return error_set(error, ERROR_USAGE, "there is no option -%c", optopt);
    return error_set(error, ERROR_USAGE, "there is no option %s", word);
}

static bool take(struct parser *parser, int code, const char *word, struct error *error)
{
    const struct known_option *known = find_known(parser, code);
    if (known)
        return option_set(known->group, known->spec, optarg, error);
    if (code == GOT_OPERAND)
        return take_operand(parser, optarg, error);
    if (code == GOT_HELP)
        help_write(&parser->answer, parser->program, parser->command);
    else if (code == GOT_VERSION)
        buffer_printf(&parser->answer, "%s %s\n", parser->program->name, MQ_VERSION);
    else
        return refuse_option(parser, word, error);
    return true;
}

static bool check_operands(const struct parser *parser, struct error *error)
{
    const struct command *command = parser->command;
    if (command->subcommands)
        return error_set(error, ERROR_USAGE, "a command is missing");
    if (parser->operands.count < command->min_operands)
        return error_set(error, ERROR_USAGE, "expected %s", command->operands);
    if (parser->operands.count > command->max_operands)
        return error_set(error, ERROR_USAGE, "'%s' is one operand too many",
                         parser->operands.items[command->max_operands]);
    return true;
}

static void start_parsing(struct parser *parser)
{
    /* The dash has operands handed over in their place, so a subcommand can add
     * its options on the way, and POSIXLY_CORRECT changes nothing. */
    buffer_printf(&parser->letters, "-:h");
    *ARRAY_PUSH(parser->long_options) = (struct option){"help", no_argument, NULL, GOT_HELP};
    *ARRAY_PUSH(parser->long_options) = (struct option){"version", no_argument, NULL, GOT_VERSION};
    *ARRAY_PUSH(parser->long_options) = (struct option){0};
    learn_options(parser, parser->program);
    optind = 0;
}

static int next_code(struct parser *parser, int argc, char **argv)
{
    return getopt_long(argc, argv, buffer_text(&parser->letters), parser->long_options.items, NULL);
}

static bool parse(struct parser *parser, int argc, char **argv, struct error *error)
{
    for (int code; (code = next_code(parser, argc, argv)) != -1;) {
        if (!take(parser, code, argv[optind - 1], error))
            return false;
        if (parser->answer.size > 0)
            return true;
    }
    for (; optind < argc; optind++)
        if (!take_operand(parser, argv[optind], error))
            return false;
    return check_operands(parser, error);
}

/* The last word is the one being typed. Those before it are read as far as they make sense, since
 * they say which command this is, and which cluster. */
static bool complete(struct parser *parser, int argc, char **argv, struct error *error)
{
    char *last = argv[--argc];
    struct completion completion = {.program = parser->program, .begun = slice_text(last)};
    char *equals = strncmp(last, "--", 2) == 0 ? strchr(last, '=') : NULL;
    char *name = equals ? slice_to_string(slice_make(last, equals - last)) : NULL;
    if (name) {
        completion.lead = slice_make(last, equals + 1 - last);
        completion.begun = slice_text(equals + 1);
        argv[argc++] = name;
    }
    for (int code; (code = next_code(parser, argc, argv)) != -1;) {
        const struct known_option *open = code == GOT_NO_VALUE ? find_known(parser, optopt) : NULL;
        completion.option = open ? open->spec : NULL;
        completion.values = open ? open->group->values : NULL;
        completion.misread |= !open && !take(parser, code, argv[optind - 1], error);
    }
    completion.options_ended = strcmp(argv[optind - 1], "--") == 0;
    for (; optind < argc; optind++)
        completion.misread |= !take_operand(parser, argv[optind], error);
    completion.command = parser->command;
    completion.operands_before = parser->operands.count;
    bool done = (name && !completion.option) || complete_answer(&completion, error);
    memory_free(name);
    return done;
}

static bool run_command(const struct parser *parser, struct error *error)
{
    struct operands operands = {parser->operands.items, parser->operands.count};
    bool done = parser->command->run(operands, error);
    if (!done && parser->program->advise)
        parser->program->advise(parser->command->name, operands, error);
    return done;
}

static bool obey(struct parser *parser, int argc, char **argv, struct error *error)
{
    start_parsing(parser);
    if (argc > 2 && strcmp(argv[1], "--complete") == 0)
        return complete(parser, argc - 1, argv + 1, error);
    if (!parse(parser, argc, argv, error))
        return false;
    return parser->answer.size > 0 ? print_bytes(buffer_slice(&parser->answer), error)
                                   : run_command(parser, error);
}

static int report_failure(const struct parser *parser, const struct error *error)
{
    bool nested = parser->command != parser->program;
    if (error->kind == ERROR_USAGE)
        notice("%s; see '%s%s%s --help'", error->message, parser->program->name, nested ? " " : "",
               nested ? parser->command->name : "");
    else
        notice("%s", error->message);
    static const int statuses[] = {[ERROR_FAILED] = 1,
                                   [ERROR_USAGE] = 2,
                                   [ERROR_DATA] = 3,
                                   [ERROR_FOUND] = 4,
                                   [ERROR_RETRY] = EX_TEMPFAIL};
    return statuses[error->kind];
}

/* Else a socket or a data file would get a closed one's number, and our output with it.
 * They are opened the wrong way round, so that using them still fails. */
static void occupy_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int command_main(const struct command *program, int argc, char **argv)
{
    occupy_standard_descriptors();
    struct parser parser = {.program = program};
    struct error error;
    int status = obey(&parser, argc, argv, &error) ? 0 : report_failure(&parser, &error);
    ARRAY_FREE(parser.known);
    ARRAY_FREE(parser.long_options);
    ARRAY_FREE(parser.operands);
    buffer_free(&parser.letters);
    buffer_free(&parser.answer);
    return status;
}
