#include "cli/options.h"

#include "cli/units.h"

#include <assert.h>
#include <inttypes.h>
#include <strings.h>

bool option_choose(const char *text, const char *choices, int *index, struct error *error)
{
    struct slice rest = slice_text(choices);
    struct slice choice;
    for (*index = 0; slice_split(&rest, '|', &choice); ++*index)
        if (choice.size == strlen(text) &&
            strncasecmp(text, (const char *)choice.data, choice.size) == 0)
            return true;
    return error_set(error, ERROR_USAGE, "'%s' is not one of %s", text, choices);
}

const char *option_choices(const struct option_spec *spec, void *values, struct error *refusal)
{
    static const char opening[] = "'' is not one of ";
    bool refused = !spec->parse("", (char *)values + spec->offset, refusal);
    return refused && strncmp(refusal->message, opening, strlen(opening)) == 0
               ? refusal->message + strlen(opening)
               : NULL;
}

bool option_split_pair(const char *text, struct slice *name, struct slice *value,
                       struct error *error)
{
    *value = slice_text(text);
    if (!slice_split(value, '=', name) || name->size == 0 || value->data == NULL)
        return error_set(error, ERROR_USAGE, "'%s' is not NAME=VALUE", text);
    return true;
}

bool option_parse_flag(const char *text, void *field, struct error *error)
{
    int index;
    if (!option_choose(text, "false|true|no|yes|off|on|0|1", &index, error))
        return false;
    *(bool *)field = index % 2 == 1;
    return true;
}

bool option_parse_text(const char *text, void *field, struct error *error)
{
    (void)error;
    *(const char **)field = text;
    return true;
}

bool option_parse_list(const char *text, void *field, struct error *error)
{
    (void)error;
    struct option_list *list = field;
    *ARRAY_PUSH(list->texts) = text;
    return true;
}

static bool parse_number(const char *text, int64_t max, int64_t *number, struct error *error)
{
    return (slice_to_int64(slice_text(text), number) && *number >= 0 && *number <= max) ||
           error_set(error, ERROR_USAGE, "'%s' is not a number from 0 to %" PRId64, text, max);
}

bool option_parse_int32(const char *text, void *field, struct error *error)
{
    int64_t number;
    if (!parse_number(text, INT32_MAX, &number, error))
        return false;
    *(int32_t *)field = (int32_t)number;
    return true;
}

bool option_parse_int64(const char *text, void *field, struct error *error)
{
    return parse_number(text, INT64_MAX, field, error);
}

bool option_parse_duration(const char *text, void *field, struct error *error)
{
    return units_parse_duration(text, field, error);
}

bool option_parse_size(const char *text, void *field, struct error *error)
{
    return units_parse_size(text, field, error);
}

const struct option_spec *option_find(const struct option_group *group, const char *name)
{
    for (size_t i = 0; i < group->count; i++)
        if (strcmp(group->specs[i].name, name) == 0)
            return &group->specs[i];
    return NULL;
}

static uint64_t bit_of(const struct option_group *group, const struct option_spec *spec)
{
    assert(spec && spec - group->specs < 64);
    return UINT64_C(1) << (spec - group->specs);
}

bool option_given(const struct option_group *group, const char *name)
{
    return group->given & bit_of(group, option_find(group, name));
}

bool option_check_exclusive(const struct option_group *group, const char *names,
                            struct error *error)
{
    struct slice rest = slice_text(names);
    const char *earlier = NULL;
    for (struct slice name; slice_split(&rest, ' ', &name);) {
        for (const struct option_spec *spec = group->specs; spec < group->specs + group->count;
             spec++) {
            if (!slice_is(name, spec->name) || !(group->given & bit_of(group, spec)))
                continue;
            if (earlier)
                return error_set(error, ERROR_USAGE, "--%s and --%s do not go together", earlier,
                                 spec->name);
            earlier = spec->name;
        }
    }
    return true;
}

bool option_check_needs(const struct option_group *group, const char *name, const char *needed,
                        struct error *error)
{
    return !option_given(group, name) || option_given(group, needed) ||
           error_set(error, ERROR_USAGE, "--%s needs --%s", name, needed);
}

bool option_set(struct option_group *group, const struct option_spec *spec, const char *text,
                struct error *error)
{
    group->given |= bit_of(group, spec);
    return spec->parse(text ? text : "true", (char *)group->values + spec->offset, error) ||
           error_wrap(error, "--%s", spec->name);
}

bool option_fill(struct option_group *group, const struct option_spec *spec, const char *text,
                 struct error *error)
{
    return (group->given & bit_of(group, spec)) ||
           spec->parse(text, (char *)group->values + spec->offset, error) ||
           error_wrap(error, "%s", spec->name);
}
