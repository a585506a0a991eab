/* Tables on standard output: aligned under a header on a terminal, otherwise
 * tab-separated with no header, or one JSON object a row.
 *
 * Cells are added left to right, and a row ends by itself after its last. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

#define REPORT_COLUMNS_MAX 16

enum report_style { REPORT_TABS, REPORT_ALIGNED, REPORT_JSON };

struct report {
    enum report_style style;
    struct slice names[REPORT_COLUMNS_MAX];
    size_t widths[REPORT_COLUMNS_MAX];
    bool numeric[REPORT_COLUMNS_MAX];
    int column_count;
    int column;         /* of the next cell */
    struct buffer rows; /* tab-separated until they can be aligned */
    size_t cell_start;
    bool failed;
    struct error failure;
};

/* `columns` holds their names with spaces between, and must outlast the report. */
void report_start(struct report *report, const char *columns, bool json);

/* Control bytes are escaped. The null slice is as report_none(). */
void report_text(struct report *report, struct slice text);
void report_number(struct report *report, int64_t number);

/* In UTC, to the second, as 2024-03-01T12:00:00Z. */
void report_time(struct report *report, int64_t wall_ms);

/* 1,2,3, or a JSON array. */
void report_numbers(struct report *report, const int32_t *numbers, int32_t count);

/* The same for texts. */
void report_texts(struct report *report, const struct slice *texts, int32_t count);

/* A dash, or JSON's null. */
void report_none(struct report *report);

/* The number, or none if it is negative. */
void report_if_known(struct report *report, int64_t number);

/* Prints what is left, and frees the report. */
bool report_finish(struct report *report, struct error *error);
