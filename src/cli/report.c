#include "cli/report.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/json.h"
#include "cli/print.h"

#include <assert.h>
#include <ctype.h>
#include <time.h>
#include <unistd.h>

#define PRINT_AT_BYTES (64 * KIB)

static size_t width_of(struct slice text)
{
    size_t characters = 0;
    for (size_t i = 0; i < text.size; i++)
        characters += (text.data[i] & 0xc0) != 0x80;
    return characters;
}

static void print_rows(struct report *report)
{
    report->failed = report->failed || !print_bytes(buffer_slice(&report->rows), &report->failure);
    report->rows.size = 0;
}

static struct buffer *begin_cell(struct report *report)
{
    if (report->style == REPORT_JSON)
        buffer_printf(&report->rows, "%c\"%.*s\":", report->column == 0 ? '{' : ',',
                      SLICE_PRINT(report->names[report->column]));
    else if (report->column > 0)
        buffer_put_byte(&report->rows, '\t');
    report->cell_start = report->rows.size;
    return &report->rows;
}

static void end_cell(struct report *report)
{
    size_t *width = &report->widths[report->column];
    *width = MAX(*width, width_of(slice_after(buffer_slice(&report->rows), report->cell_start)));
    if (++report->column < report->column_count)
        return;
    report->column = 0;
    buffer_append(&report->rows, slice_text(report->style == REPORT_JSON ? "}\n" : "\n"));
    if (report->style != REPORT_ALIGNED && report->rows.size >= PRINT_AT_BYTES)
        print_rows(report);
}

void report_start(struct report *report, const char *columns, bool json)
{
    enum report_style plain = isatty(STDOUT_FILENO) ? REPORT_ALIGNED : REPORT_TABS;
    *report = (struct report){.style = json ? REPORT_JSON : plain};
    struct slice rest = slice_text(columns);
    for (struct slice name; slice_split(&rest, ' ', &name);) {
        assert(report->column_count < REPORT_COLUMNS_MAX);
        report->names[report->column_count++] = name;
    }
    for (int i = 0; report->style == REPORT_ALIGNED && i < report->column_count; i++) {
        struct buffer *out = begin_cell(report);
        for (size_t j = 0; j < report->names[i].size; j++)
            buffer_put_byte(out, (uint8_t)toupper(report->names[i].data[j]));
        end_cell(report);
    }
}

static void escape_cell(struct buffer *out, struct slice text)
{
    for (struct slice part; slice_split(&text, '\t', &part);) {
        text_escape(out, part);
        if (text.data)
            buffer_append(out, slice_text("\\t"));
    }
}

static void put_text(const struct report *report, struct buffer *out, struct slice text)
{
    if (report->style != REPORT_JSON) {
        escape_cell(out, text);
    } else if (!json_put_string(out, text)) {
        struct buffer escaped = {0};
        text_escape(&escaped, text);
        json_put_string(out, buffer_slice(&escaped));
        buffer_free(&escaped);
    }
}

void report_text(struct report *report, struct slice text)
{
    if (text.data == NULL) {
        report_none(report);
        return;
    }
    put_text(report, begin_cell(report), text);
    end_cell(report);
}

void report_number(struct report *report, int64_t number)
{
    report->numeric[report->column] = true;
    json_put_integer(begin_cell(report), number);
    end_cell(report);
}

void report_time(struct report *report, int64_t wall_ms)
{
    char text[32];
    struct tm parts = {0};
    gmtime_r(&(time_t){wall_ms / SECOND_MS}, &parts);
    report_text(report, slice_make(text, strftime(text, sizeof text, "%FT%TZ", &parts)));
}

static struct buffer *begin_list(struct report *report, int32_t count)
{
    struct buffer *out = begin_cell(report);
    buffer_append(out, slice_text(report->style == REPORT_JSON ? "[" : count > 0 ? "" : "-"));
    return out;
}

static void end_list(struct report *report, struct buffer *out)
{
    buffer_append(out, slice_text(report->style == REPORT_JSON ? "]" : ""));
    end_cell(report);
}

void report_numbers(struct report *report, const int32_t *numbers, int32_t count)
{
    struct buffer *out = begin_list(report, count);
    for (int32_t i = 0; i < count; i++)
        buffer_printf(out, "%s%d", i > 0 ? "," : "", numbers[i]);
    end_list(report, out);
}

void report_texts(struct report *report, const struct slice *texts, int32_t count)
{
    struct buffer *out = begin_list(report, count);
    for (int32_t i = 0; i < count; i++) {
        buffer_append(out, slice_text(i > 0 ? "," : ""));
        put_text(report, out, texts[i]);
    }
    end_list(report, out);
}

void report_none(struct report *report)
{
    buffer_append(begin_cell(report), slice_text(report->style == REPORT_JSON ? "null" : "-"));
    end_cell(report);
}

void report_if_known(struct report *report, int64_t number)
{
    if (number < 0)
        report_none(report);
    else
        report_number(report, number);
}

static void align(struct report *report)
{
    struct buffer aligned = {0};
    struct slice rest = buffer_slice(&report->rows);
    for (struct slice row; rest.size > 0 && slice_split(&rest, '\n', &row);) {
        struct slice cell;
        for (int i = 0; slice_split(&row, '\t', &cell); i++) {
            int padding = (int)(report->widths[i] - width_of(cell));
            int before = report->numeric[i] ? padding : 0;
            buffer_printf(&aligned, "%*s%.*s%*s", before, "", SLICE_PRINT(cell),
                          row.data ? padding - before + 2 : 0, "");
        }
        buffer_put_byte(&aligned, '\n');
    }
    buffer_free(&report->rows);
    report->rows = aligned;
}

bool report_finish(struct report *report, struct error *error)
{
    assert(report->column == 0);
    if (report->style == REPORT_ALIGNED)
        align(report);
    print_rows(report);
    buffer_free(&report->rows);
    if (report->failed)
        *error = report->failure;
    return !report->failed;
}
