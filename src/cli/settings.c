#include "cli/settings.h"

#include "cli/textfile.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>

#define FILE_MAX_MIB 1

/* inih cuts a longer one without saying so. */
#define SECTION_MAX_BYTES 48

struct reading {
    struct slice rest;
    struct slice line; /* the one that inih is at */
    int line_number;
    int failed_line;
    struct arena *arena;
    settings_visitor *visit;
    void *owner;
    struct error *error;
};

/* inih takes 200 bytes of a line, so it gets the start, and values are read
 * from `line`. It gets no indentation, which it would take for a continuation. */
static char *next_line(char *out, int room, void *stream)
{
    struct reading *reading = stream;
    if (reading->failed_line || !slice_split(&reading->rest, '\n', &reading->line))
        return NULL;
    struct slice line = reading->line = slice_trim(reading->line);
    reading->line_number++;
    snprintf(out, (size_t)room, "%.*s\n", (int)MIN(line.size, (size_t)room - 3), line.data);
    if (out[0] == '[' && strcspn(out + 1, "]\n") > SECTION_MAX_BYTES) {
        error_format(reading->error, ERROR_USAGE, "a section's name may have %d bytes at most",
                     SECTION_MAX_BYTES);
        reading->failed_line = reading->line_number;
        return NULL;
    }
    return out;
}

static const char *lower_case(struct arena *arena, const char *text)
{
    char *copy = (char *)arena_copy(arena, slice_trim(slice_text(text))).data;
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

static struct slice value_of(struct slice line)
{
    while (line.data[0] != '=' && line.data[0] != ':')
        line = slice_after(line, 1);
    line = slice_after(line, 1);

    struct slice value = slice_trim(line);
    bool quoted = value.size > 1 && (value.data[0] == '"' || value.data[0] == '\'');
    const uint8_t *close = quoted ? memchr(value.data + 1, value.data[0], value.size - 1) : NULL;
    for (size_t i = close ? (size_t)(close - line.data) : 1; i < line.size; i++)
        if ((line.data[i] == '#' || line.data[i] == ';') && isspace(line.data[i - 1]))
            line.size = i;
    value = slice_trim(line);
    return close && close == value.data + value.size - 1
               ? slice_make(value.data + 1, value.size - 2)
               : value;
}

static int take_setting(void *owner, const char *section, const char *key, const char *cut_value)
{
    (void)cut_value;
    struct reading *reading = owner;
    struct setting setting = {
        lower_case(reading->arena, section),
        lower_case(reading->arena, key),
        (const char *)arena_copy(reading->arena, value_of(reading->line)).data,
    };
    if (!reading->visit(reading->owner, setting, reading->error))
        reading->failed_line = reading->line_number;
    return true;
}

static bool parse(const char *path, struct reading *reading, struct error *error)
{
    int bad_line = ini_parse_stream(next_line, reading, take_setting, reading);
    if (bad_line != 0)
        return error_set(error, ERROR_USAGE, "%s, line %d: expected KEY = VALUE or [SECTION]", path,
                         bad_line);
    if (reading->failed_line == 0)
        return true;
    error->kind = ERROR_USAGE;
    return error_wrap(error, "%s, line %d", path, reading->failed_line);
}

bool settings_read(const char *path, struct arena *arena, settings_visitor *visit, void *owner,
                   struct error *error)
{
    struct buffer contents = {0};
    bool done = textfile_load(path, FILE_MAX_MIB, &contents, error) &&
                parse(path,
                      &(struct reading){.rest = buffer_slice(&contents),
                                        .arena = arena,
                                        .visit = visit,
                                        .owner = owner,
                                        .error = error},
                      error);
    buffer_free(&contents);
    return done;
}
