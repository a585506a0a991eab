#include "cli/admin/dashboard.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/units.h"

#include <stdlib.h>
#include <time.h>

#define GAP 2
#define NUMBER_WIDTH 5
#define TOPIC_MIN 8
#define TOPIC_USUAL 20
#define GROUP_MIN 8
#define GRAPH_MIN 6
#define HEADING_ROWS 2

enum column { TOPIC, PARTS, GRAPH, RECORDS, BYTES, SIZE, LAG, GROUP, COLUMNS };

static const char *const headings[COLUMNS] = {"TOPIC",   "PARTS", "",    "REC/S",
                                              "BYTES/S", "SIZE",  "LAG", "GROUP"};

struct sheet {
    const struct terminal *terminal;
    struct buffer *out;
    bool stale;
    int widths[COLUMNS]; /* 0 for one that is left out */
};

/* At least what put_clipped() needs for all of it. */
static int width_of(struct slice text)
{
    struct buffer legible = {0};
    text_escape(&legible, text);
    int width = (int)legible.size;
    buffer_free(&legible);
    return width;
}

static void widen(int *width, int wanted, int *room)
{
    int more = MIN(MAX(wanted - *width, 0), *room);
    *width += *width > 0 ? more : 0;
    *room -= *width > 0 ? more : 0;
}

static void lay_out(struct sheet *sheet, const struct activity_row **rows, int32_t count)
{
    static const enum column by_worth[] = {RECORDS, LAG, SIZE, GRAPH, BYTES, GROUP, PARTS};
    int topic_width = (int)strlen(headings[TOPIC]);
    int group_width = 0;
    for (int32_t i = 0; i < count; i++) {
        topic_width = MAX(topic_width, (int)strlen(rows[i]->topic));
        group_width = MAX(group_width, width_of(rows[i]->group));
    }
    int *widths = sheet->widths;
    int room = sheet->terminal->columns - 1;
    widths[TOPIC] = MAX(MIN(MIN(topic_width, TOPIC_MIN), room), 1);
    room -= widths[TOPIC];
    for (size_t i = 0; i < COUNT_OF(by_worth); i++) {
        enum column column = by_worth[i];
        if (column == GRAPH)
            widen(&widths[TOPIC], MIN(topic_width, TOPIC_USUAL / 2), &room);
        if (column == GROUP)
            widen(&widths[TOPIC], MIN(topic_width, TOPIC_USUAL), &room);
        if (column == PARTS) {
            widen(&widths[GRAPH], 2 * GRAPH_MIN, &room);
            widen(&widths[GROUP], MIN(group_width, 2 * GROUP_MIN), &room);
            widen(&widths[TOPIC], topic_width, &room);
        }
        int width = column == GRAPH   ? GRAPH_MIN
                    : column == GROUP ? MAX(MIN(group_width, GROUP_MIN), NUMBER_WIDTH)
                                      : MAX((int)strlen(headings[column]), NUMBER_WIDTH);
        if (width + GAP > room)
            break;
        widths[column] = width;
        room -= width + GAP;
    }
    widen(&widths[TOPIC], topic_width, &room);
    widen(&widths[GROUP], group_width, &room);
    widen(&widths[GRAPH], ACTIVITY_HISTORY, &room);
}

/* Escaped, and if it is longer than `width` cut short with a mark. Returns the width that it took.
 * Other scripts are reckoned at two cells a character, which is the most that any takes. */
static int put_clipped(const struct sheet *sheet, struct slice text, int width)
{
    struct buffer legible = {0};
    text_escape(&legible, text);
    int used = 0;
    for (struct slice rest = buffer_slice(&legible); rest.size > 0 && used < width;) {
        size_t size = text_character_size(rest);
        int cells = size > 2 ? 2 : 1;
        if (used + cells + (size < rest.size) > width) {
            buffer_append(sheet->out, slice_text(sheet->terminal->unicode ? "…" : "~"));
            used++;
            break;
        }
        buffer_append(sheet->out,
                      rest.data[0] == '\t' ? slice_text(" ") : slice_make(rest.data, size));
        used += cells;
        rest = slice_after(rest, size);
    }
    buffer_free(&legible);
    return used;
}

/* Each topic has its own scale. */
static void put_graph(const struct sheet *sheet, const struct activity_row *row)
{
    const float *shown = row->history + ACTIVITY_HISTORY - sheet->widths[GRAPH];
    float peak = 1;
    for (int i = 0; i < sheet->widths[GRAPH]; i++)
        peak = MAX(peak, shown[i]);
    for (int i = 0; i < sheet->widths[GRAPH]; i++)
        terminal_put_level(sheet->terminal, sheet->out, shown[i] / peak);
}

/* Without a row, the cells are the headings. */
static void put_line(const struct sheet *sheet, const char *const *cells,
                     const struct activity_row *row)
{
    for (enum column column = TOPIC; column < COLUMNS; column++) {
        int width = sheet->widths[column];
        if (width == 0)
            continue;
        buffer_printf(sheet->out, "%*s", column == TOPIC ? 0 : GAP, "");
        if (column == GRAPH && row)
            put_graph(sheet, row);
        else if (column == GROUP)
            put_clipped(sheet, row ? row->group : slice_text(cells[column]), width);
        else if (column == TOPIC)
            buffer_printf(sheet->out, "%*s",
                          width - put_clipped(sheet, slice_text(cells[column]), width), "");
        else
            buffer_printf(sheet->out, "%*.*s", width, width, cells[column]);
    }
    buffer_put_byte(sheet->out, '\n');
}

static struct units_text if_known(struct units_text (*format)(int64_t), double amount)
{
    return amount < 0 ? (struct units_text){"-"} : format(activity_round(amount));
}

static void put_row(const struct sheet *sheet, const struct activity_row *row)
{
    struct units_text parts = units_format_count(row->partitions);
    struct units_text records =
        row->offline == row->partitions
            ? (struct units_text){"down"}
            : if_known(units_format_count, sheet->stale ? -1 : row->records_per_second);
    struct units_text bytes =
        if_known(units_format_size, sheet->stale ? -1 : row->bytes_per_second);
    struct units_text size = if_known(units_format_size, (double)row->size_bytes);
    struct units_text lag = if_known(units_format_count, (double)row->lag);
    put_line(sheet,
             (const char *[COLUMNS]){row->topic, parts.text, "", records.text, bytes.text,
                                     size.text, lag.text, ""},
             row);
}

static void put_sentence(const struct sheet *sheet, char *text)
{
    put_clipped(sheet, slice_text(text), sheet->terminal->columns - 1);
    buffer_put_byte(sheet->out, '\n');
    memory_free(text);
}

static void put_summary(const struct sheet *sheet, const struct activity *activity,
                        const char *trouble)
{
    double records = 0;
    double bytes = 0;
    double size_bytes = 0;
    int64_t offline = 0;
    ARRAY_EACH (row, activity->rows) {
        records += MAX(row->records_per_second, 0);
        bytes += MAX(row->bytes_per_second, 0);
        size_bytes += (double)MAX(row->size_bytes, 0);
        offline += row->offline;
    }
    char time[16];
    strftime(time, sizeof time, "%T",
             localtime_r(&(time_t){activity->looked_wall_ms / SECOND_MS}, &(struct tm){0}));
    if (sheet->stale)
        put_sentence(sheet, memory_printf("%s", trouble));
    else if (offline > 0)
        put_sentence(sheet, memory_printf("%s  %s offline; see mq-replicate status --check", time,
                                          units_format_count(offline).text));
    else
        put_sentence(sheet,
                     memory_printf("%s  %s rec/s, %s/s, %s in %d topic%s", time,
                                   if_known(units_format_count, records).text,
                                   if_known(units_format_size, bytes).text,
                                   if_known(units_format_size, size_bytes).text,
                                   activity->rows.count, activity->rows.count == 1 ? "" : "s"));
}

/* Over the whole history, so that rows do not trade places at every look. */
static int compare_bustle(const void *left, const void *right)
{
    const struct activity_row *a = *(const struct activity_row *const *)left;
    const struct activity_row *b = *(const struct activity_row *const *)right;
    double lead = 0;
    for (int i = 0; i < ACTIVITY_HISTORY; i++)
        lead += (double)a->history[i] - b->history[i];
    return lead != 0 ? (lead < 0) - (lead > 0) : strcmp(a->topic, b->topic);
}

void dashboard_draw(const struct activity *activity, const char *trouble,
                    const struct terminal *terminal, struct buffer *out)
{
    struct sheet sheet = {.terminal = terminal, .out = out, .stale = trouble[0] != '\0'};
    int32_t count = activity->rows.count;
    const struct activity_row **rows = memory_zeroed((size_t)count, sizeof(struct activity_row *));
    for (int32_t i = 0; i < count; i++)
        rows[i] = &activity->rows.items[i];
    int32_t room = terminal->rows - 1 - HEADING_ROWS;
    int32_t shown = count <= room ? count : MAX(room - 1, 0);
    if (shown < count)
        qsort(rows, (size_t)count, sizeof(struct activity_row *), compare_bustle);
    lay_out(&sheet, rows, shown);

    put_summary(&sheet, activity, trouble);
    if (room >= 0)
        put_line(&sheet, headings, NULL);
    for (int32_t i = 0; i < shown; i++)
        put_row(&sheet, rows[i]);
    if (shown < count && room > 0)
        put_sentence(&sheet, memory_printf("and %d quieter", count - shown));
    memory_free(rows);
}
