/* Options, described by tables that drive parsing, --help and settings files.
 *
 *     static struct settings { const char *dir; bool quiet; } settings;
 *     static struct option_group options = OPTION_GROUP(
 *         settings,
 *         {"dir", 'd', "DIR", "where the data lives", OPTION_TEXT(struct settings, dir)},
 *         {"quiet", 'q', NULL, "say nothing", OPTION_FLAG(struct settings, quiet)});
 *
 * command.h puts groups together into a program. */
#pragma once

#include "base/array.h"
#include "base/slice.h"

/* Reads `text` into `field`. A flag's text is "true", unless a settings file gave another. */
typedef bool option_parser(const char *text, void *field, struct error *error);

struct option_spec {
    const char *name;     /* after "--" */
    char letter;          /* after "-", or 0 */
    const char *argument; /* as --help calls it; NULL for a flag */
    const char *help;     /* NULL if its name says enough */
    option_parser *parse;
    size_t offset; /* of the field in the group's values */
};

struct option_group {
    const struct option_spec *specs;
    size_t count; /* at most 64 */
    void *values;
    uint64_t given; /* a bit for each option that the command line named */
};

/* Each use of an option that can be repeated. */
struct option_list {
    ARRAY(const char *) texts;
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define OPTION_GROUP(values, ...)                                                                  \
    {                                                                                              \
        (const struct option_spec[]){__VA_ARGS__},                                                 \
            COUNT_OF(((const struct option_spec[]){__VA_ARGS__})), &(values), 0                    \
    }

/* The last two members of a spec. It does not compile unless `member` is a `field_type`. */
#define OPTION_FIELD(parser, field_type, type, member)                                             \
    parser, _Generic(((type *)0)->member, field_type : offsetof(type, member))
/* NOLINTEND(bugprone-macro-parentheses) */

#define OPTION_FLAG(...) OPTION_FIELD(option_parse_flag, bool, __VA_ARGS__)
#define OPTION_TEXT(...) OPTION_FIELD(option_parse_text, const char *, __VA_ARGS__)
#define OPTION_LIST(...) OPTION_FIELD(option_parse_list, struct option_list, __VA_ARGS__)
#define OPTION_INT32(...) OPTION_FIELD(option_parse_int32, int32_t, __VA_ARGS__)
#define OPTION_INT64(...) OPTION_FIELD(option_parse_int64, int64_t, __VA_ARGS__)
#define OPTION_DURATION(...) OPTION_FIELD(option_parse_duration, int64_t, __VA_ARGS__)
#define OPTION_SIZE(...) OPTION_FIELD(option_parse_size, int64_t, __VA_ARGS__)

/* Texts are kept, not copied. Numbers may not be negative, so -1 can stand for "not given". */
option_parser option_parse_flag, option_parse_text, option_parse_list, option_parse_int32,
    option_parse_int64, option_parse_duration, option_parse_size;

/* For parsers: the place of `text` among `choices`, which is written "a|b|c". */
bool option_choose(const char *text, const char *choices, int *index, struct error *error);

/* Defines a parser for a `type` whose values are numbered as the choices are. */
#define OPTION_CHOICE_PARSER(name, type, choices)                                                  \
    static bool name(const char *text, void *field, struct error *error)                           \
    {                                                                                              \
        int index;                                                                                 \
        return option_choose(text, choices, &index, error) &&                                      \
               (*(type *)field = (type)index, true);                                               \
    }

/* The choices of an option, as its parser names them when it refuses a text as option_choose()
 * does; else NULL. They lie in `refusal`. The option's field may be overwritten. */
const char *option_choices(const struct option_spec *spec, void *values, struct error *refusal);

/* Splits NAME=VALUE. */
bool option_split_pair(const char *text, struct slice *name, struct slice *value,
                       struct error *error);

/* NULL if the group has no option of that name. */
const struct option_spec *option_find(const struct option_group *group, const char *name);

bool option_given(const struct option_group *group, const char *name);

/* Fails if two of the options, whose names have spaces between, were given. */
bool option_check_exclusive(const struct option_group *group, const char *names,
                            struct error *error);

/* Fails if the first option was given without the second. */
bool option_check_needs(const struct option_group *group, const char *name, const char *needed,
                        struct error *error);

/* Sets an option from the command line. `text` is NULL for a flag. */
bool option_set(struct option_group *group, const struct option_spec *spec, const char *text,
                struct error *error);

/* Sets an option from a settings file, unless the command line named it. */
bool option_fill(struct option_group *group, const struct option_spec *spec, const char *text,
                 struct error *error);
