#include "cli/admin/listed_positions.h"

#include "base/text.h"
#include "cli/scanner.h"

#include <strings.h>

#define CELLS_MAX 32

enum column { TOPIC, PARTITION, COMMITTED, COLUMN_COUNT };

static const char *const column_names[COLUMN_COUNT] = {"topic", "partition", "committed"};

struct layout {
    int places[COLUMN_COUNT];
    int last_width; /* of the row before */
};

static int column_named(struct slice name)
{
    for (int i = 0; i < COLUMN_COUNT; i++)
        if (name.size == strlen(column_names[i]) &&
            strncasecmp((const char *)name.data, column_names[i], name.size) == 0)
            return i;
    return -1;
}

static bool read_object(struct slice line, struct slice cells[COLUMN_COUNT], struct error *error)
{
    struct cursor json = cursor_over(line);
    for (bool first = true; scanner_member(&json, "{}", &first);) {
        int column = column_named(scanner_name(&json));
        struct slice value =
            scanner_peek(&json) == '"' ? scanner_string(&json) : scanner_value(&json);
        if (column >= 0)
            cells[column] =
                column == COMMITTED && slice_is(value, "null") ? slice_text("-") : value;
    }
    scanner_peek(&json);
    return cursor_finished(&json) || error_set(error, ERROR_FAILED, "it is not one JSON object");
}

/* Whatever follows the first cell parts them all, so that 1,234 is never taken for two. */
static int split(struct slice line, struct slice cells[CELLS_MAX])
{
    const uint8_t *end = line.data + line.size;
    const uint8_t *at = line.data;
    while (at < end && (*at == 0 || !strchr("\t,; ", *at)))
        at++;
    while (at < end && *at == ' ')
        at++;
    char separator = at < end && *at && strchr("\t,;", *at) ? (char)*at : ' ';
    int count = 0;
    for (struct slice cell; count < CELLS_MAX && slice_split(&line, separator, &cell);) {
        cell = slice_trim(cell);
        if (cell.size >= 2 && cell.data[0] == '"' && cell.data[cell.size - 1] == '"')
            cell = slice_make(cell.data + 1, cell.size - 2);
        if (cell.size > 0 || separator != ' ')
            cells[count++] = cell;
    }
    while (count > 0 && cells[count - 1].size == 0)
        count--;
    return count;
}

static bool read_header(const struct slice *cells, int count, struct layout *layout)
{
    struct layout named = {{-1, -1, -1}, 0};
    for (int i = 0; i < count; i++)
        if (column_named(cells[i]) >= 0)
            named.places[column_named(cells[i])] = i;
    for (int i = 0; i < COLUMN_COUNT; i++)
        if (named.places[i] < 0)
            return false;
    *layout = named;
    return true;
}

static bool add_row(const struct slice cells[COLUMN_COUNT], int number, struct bookmarks *bookmarks,
                    struct error *error)
{
    for (int i = 0; i < COLUMN_COUNT; i++)
        if (cells[i].size == 0)
            return error_set(error, ERROR_FAILED,
                             "expected a topic, a partition and a committed offset, as "
                             "'mq-offsets show' prints them");
    int64_t partition;
    int64_t offset = -1;
    if (!slice_to_int64(cells[PARTITION], &partition) || partition < 0 || partition > INT32_MAX)
        return error_set(error, ERROR_FAILED, "'%.*s' is not a partition's number",
                         SLICE_PRINT(cells[PARTITION]));
    if (!slice_is(cells[COMMITTED], "-") &&
        (!slice_to_int64(cells[COMMITTED], &offset) || offset < 0))
        return error_set(error, ERROR_FAILED, "'%.*s' is not an offset",
                         SLICE_PRINT(cells[COMMITTED]));
    if (!kafka_topic_name_check(cells[TOPIC], error)) {
        error->kind = ERROR_FAILED;
        return false;
    }
    struct slice note = arena_printf(&bookmarks->arena, "line %d", number);
    bookmarks_add(bookmarks, cells[TOPIC], (int32_t)partition, offset)->note = note;
    return true;
}

static bool read_line(struct slice line, int number, bool unfinished, struct layout *layout,
                      struct bookmarks *bookmarks, struct error *error)
{
    struct slice wanted[COLUMN_COUNT] = {0};
    struct slice trimmed = slice_trim(line);
    if (trimmed.size == 0 || trimmed.data[0] == '#')
        return true;
    if (memchr(line.data, 0, line.size))
        return error_set(error, ERROR_FAILED, "it has NUL bytes; save the file as UTF-8");
    if (trimmed.data[0] == '{')
        return read_object(trimmed, wanted, error) && add_row(wanted, number, bookmarks, error);
    struct slice cells[CELLS_MAX];
    int count = split(line, cells);
    if (count == 0 || read_header(cells, count, layout))
        return true;
    if (unfinished && count < layout->last_width && count == layout->places[COMMITTED] + 1)
        return error_set(error, ERROR_FAILED, "the input ends in the middle of it");
    layout->last_width = count;
    for (int i = 0; i < COLUMN_COUNT; i++)
        wanted[i] = layout->places[i] < count ? cells[layout->places[i]] : SLICE_NULL;
    return add_row(wanted, number, bookmarks, error);
}

bool listed_positions_parse(struct slice text, struct bookmarks *bookmarks, struct error *error)
{
    struct layout layout = {{TOPIC, PARTITION, COMMITTED}, 0};
    text = text_unmarked(text);
    char line_end = memchr(text.data, '\n', text.size) ? '\n' : '\r';
    int number = 0;
    for (struct slice line; slice_split(&text, line_end, &line);)
        if (!read_line(line, ++number, text.data == NULL, &layout, bookmarks, error))
            return error_wrap(error, "line %d", number);
    return true;
}
