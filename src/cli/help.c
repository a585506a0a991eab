#include "cli/help.h"

#define LEFT_COLUMNS 28
#define SCREEN_COLUMNS 80

/* Ends the line that began at `start`, with `text` in its second column. */
static void finish_line(struct buffer *out, size_t start, const char *text)
{
    int used = (int)(out->size - start);
    buffer_printf(out, "%*s%s\n", MAX(LEFT_COLUMNS - used, 2), "", text);
}

static void write_option(struct buffer *out, const struct option_spec *spec)
{
    size_t start = out->size;
    if (spec->letter)
        buffer_printf(out, "  -%c, --%s", spec->letter, spec->name);
    else
        buffer_printf(out, "      --%s", spec->name);
    if (spec->argument)
        buffer_printf(out, " %s", spec->argument);
    finish_line(out, start, spec->help);
}

static void write_options(struct buffer *out, const struct command *command)
{
    for (size_t i = 0; i < COMMAND_GROUPS_MAX && command->groups[i]; i++)
        for (size_t j = 0; j < command->groups[i]->count; j++)
            if (command->groups[i]->specs[j].help)
                write_option(out, &command->groups[i]->specs[j]);
}

/* Those with no words of their own share lines, so that the help fits a screen. */
static void write_bare_options(struct buffer *out, const struct command *program)
{
    size_t start = out->size;
    buffer_printf(out, "  -h, --help, --version");
    for (size_t i = 0; i < COMMAND_GROUPS_MAX && program->groups[i]; i++) {
        for (size_t j = 0; j < program->groups[i]->count; j++) {
            const struct option_spec *spec = &program->groups[i]->specs[j];
            if (spec->help)
                continue;
            bool wraps = out->size - start + strlen(spec->name) + 4 >= SCREEN_COLUMNS;
            start = wraps ? out->size + 2 : start;
            buffer_printf(out, ",%s--%s", wraps ? "\n      " : " ", spec->name);
        }
    }
    buffer_put_byte(out, '\n');
}

static void write_subcommands(struct buffer *out, const struct command *program)
{
    for (const struct command *const *each = program->subcommands; *each; each++) {
        size_t start = out->size;
        buffer_printf(out, "  %s %s", (*each)->name, (*each)->operands ? (*each)->operands : "");
        finish_line(out, start, (*each)->summary);
    }
    buffer_printf(out, "\n'%s COMMAND --help' shows a command's own options.\n\n", program->name);
}

void help_write(struct buffer *out, const struct command *program, const struct command *command)
{
    buffer_printf(out, "Usage: %s", program->name);
    if (command != program || program->subcommands)
        buffer_printf(out, " %s", command != program ? command->name : "COMMAND");
    buffer_printf(out, " [OPTION]...");
    if (command->operands)
        buffer_printf(out, " %s", command->operands);
    buffer_printf(out, "\n%s\n\n", command->summary);

    if (command->subcommands)
        write_subcommands(out, command);
    if (command != program)
        write_options(out, command);
    write_options(out, program);
    write_bare_options(out, program);
    if (command->examples)
        buffer_printf(out, "\nExamples:\n");
    struct slice rest = slice_text(command->examples);
    for (struct slice line; slice_split(&rest, '\n', &line);)
        if (line.size > 0)
            buffer_printf(out, "  %.*s\n", SLICE_PRINT(line));
    buffer_printf(out, "\nThe manual has the rest: man %s\n", program->name);
}
