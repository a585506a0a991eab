#include "cli/complete.h"

#include "base/text.h"
#include "cli/print.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define PATIENCE_SECONDS 1

void complete_offer(struct completion *completion, struct slice word, const char *description)
{
    if (word.size == 0 || !text_starts_with(word, completion->begun) ||
        memchr(word.data, '\t', word.size))
        return;
    struct buffer shown = {0};
    text_escape(&shown, word);
    if (slice_equal(buffer_slice(&shown), word))
        buffer_printf(&completion->answer, "%.*s%.*s\t%s\n", SLICE_PRINT(completion->lead),
                      SLICE_PRINT(word), description ? description : "");
    buffer_free(&shown);
}

void complete_offer_choices(struct completion *completion, struct slice choices)
{
    for (struct slice choice; slice_split(&choices, '|', &choice);)
        complete_offer(completion, choice, NULL);
}

bool complete_is_for(const struct completion *completion, const char *option)
{
    return completion->option && strcmp(completion->option->name, option) == 0;
}

static void offer_options(struct completion *completion, const struct command *command)
{
    struct buffer word = {0};
    for (size_t i = 0; i < COMMAND_GROUPS_MAX && command->groups[i]; i++) {
        for (size_t j = 0; j < command->groups[i]->count; j++) {
            const struct option_spec *spec = &command->groups[i]->specs[j];
            word.size = 0;
            buffer_printf(&word, "--%s", spec->name);
            complete_offer(completion, buffer_slice(&word), spec->help);
            if (spec->letter)
                complete_offer(completion, slice_make((char[]){'-', spec->letter}, 2), spec->help);
        }
    }
    buffer_free(&word);
}

/* What --help calls the next operand: in "TOPIC [FILE]...", FILE from the second on. */
static struct slice operand_placeholder(const struct command *command, int32_t before)
{
    struct slice rest = slice_text(before < command->max_operands ? command->operands : NULL);
    struct slice word = slice_text("");
    for (struct slice next; before-- >= 0 && slice_split(&rest, ' ', &next);)
        word = next;
    const char *start = (const char *)word.data + (word.data[0] == '[');
    return slice_make(start, strcspn(start, " ]."));
}

static void give_up(int number)
{
    (void)number;
    _exit(0);
}

static void ask_program(struct completion *completion, struct slice placeholder)
{
    /* With no terminal, nothing asks for a password or writes over the user's line. */
    int nothing = open("/dev/null", O_RDWR);
    if (nothing < 0)
        return;
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDERR_FILENO);
    close(nothing);

    /* The client's timeout would cover neither a name server nor a settings file that is a pipe. */
    signal(SIGALRM, give_up);
    alarm(PATIENCE_SECONDS);
    completion->program->suggest(completion, placeholder);
    alarm(0);
}

static void offer_values(struct completion *completion, struct slice placeholder)
{
    static const char *const for_the_shell[][2] = {{"FILE", ":files"},
                                                   {"KEYFILE", ":files"},
                                                   {"PATH", ":files"},
                                                   {"DIR", ":directories"},
                                                   {"COMMAND", ":commands"}};
    for (size_t i = 0; i < COUNT_OF(for_the_shell); i++) {
        if (slice_is(placeholder, for_the_shell[i][0])) {
            buffer_printf(&completion->answer, "%s\n", for_the_shell[i][1]);
            return;
        }
    }
    struct error refusal;
    const char *choices = completion->option
                              ? option_choices(completion->option, completion->values, &refusal)
                              : NULL;
    if (choices)
        complete_offer_choices(completion, slice_text(choices));
    else if (slice_is(placeholder, "POSITION"))
        complete_offer_choices(completion, slice_text("beginning|end|today|yesterday"));
    else if (slice_is(placeholder, "RATE|off"))
        complete_offer(completion, slice_text("off"), NULL);
    else if (completion->program->suggest && !completion->misread)
        ask_program(completion, placeholder);
}

bool complete_answer(struct completion *completion, struct error *error)
{
    const struct command *command = completion->command;
    if (completion->option) {
        offer_values(completion, slice_text(completion->option->argument));
    } else if (!completion->options_ended && completion->begun.size > 0 &&
               completion->begun.data[0] == '-') {
        if (command != completion->program)
            offer_options(completion, command);
        offer_options(completion, completion->program);
        complete_offer_choices(completion, slice_text("--help|--version"));
    } else if (command->subcommands) {
        for (const struct command *const *each = command->subcommands; *each; each++)
            complete_offer(completion, slice_text((*each)->name), (*each)->summary);
    } else {
        offer_values(completion, operand_placeholder(command, completion->operands_before));
    }
    bool done = print_bytes(buffer_slice(&completion->answer), error);
    buffer_free(&completion->answer);
    return done;
}
