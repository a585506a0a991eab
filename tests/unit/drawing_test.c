/* What is drawn on a terminal fits it, whatever its size. */
#include "cli/admin/dashboard.h"
#include "cli/progress.h"
#include "cli/units.h"
#include "unit/dice.h"
#include "unit/test.h"

static int64_t any_amount(struct dice *dice)
{
    return dice_below(dice, INT64_MAX) >> dice_below(dice, 64);
}

static struct terminal any_terminal(struct dice *dice)
{
    return (struct terminal){(int)dice_between(dice, 4, 160), (int)dice_between(dice, 2, 12),
                             dice_below(dice, 2) == 0};
}

/* The last column is kept free, since some terminals wrap as soon as it is written. */
static void check_fits(struct slice text, const struct terminal *terminal)
{
    int rows = 1;
    int columns = 0;
    for (size_t i = 0; i < text.size; i++) {
        CHECK(text.data[i] >= ' ' || text.data[i] == '\n');
        rows += text.data[i] == '\n';
        columns = text.data[i] == '\n' ? 0 : columns + ((text.data[i] & 0xc0) != 0x80);
        CHECK(columns < terminal->columns && rows <= terminal->rows);
    }
}

TEST(amounts_and_times_are_short_and_change_unit_without_a_gap)
{
    CHECK_TEXT(slice_text(units_format_size(999).text), "999B");
    CHECK_TEXT(slice_text(units_format_size(1000).text), "1.0K");
    CHECK_TEXT(slice_text(units_format_size(102399).text), "100K");
    CHECK_TEXT(slice_text(units_format_size(INT64_MAX).text), "8.0E");
    CHECK_TEXT(slice_text(units_format_count(999499).text), "999k");
    CHECK_TEXT(slice_text(units_format_count(999500).text), "1.0M");
    CHECK_TEXT(slice_text(units_format_duration(1).text), "1s");
    CHECK_TEXT(slice_text(units_format_duration(59001).text), "1m00s");
    CHECK_TEXT(slice_text(units_format_duration(7800000).text), "2h10m");
    CHECK_TEXT(slice_text(units_format_duration(2602800000).text), "30d03h");
}

TEST(progress_tells_the_rate_and_the_time_left)
{
    struct buffer line = {0};
    progress_describe(
        &(struct progress_view){"read", PROGRESS_BYTES, 100 * MIB, 400 * MIB, 2 * MIB},
        &(struct terminal){60, 24, false}, &line);
    CHECK_TEXT(buffer_slice(&line), "   read 100M of 400M  ##------   25%  2.0M/s  2m30s left");
    buffer_free(&line);
}

SEEDED_TEST(progress_fits_one_line, 2000)
{
    struct dice dice = {seed};
    struct terminal terminal = any_terminal(&dice);
    struct progress_view view = {"compared", (enum progress_unit)dice_below(&dice, 2),
                                 any_amount(&dice), any_amount(&dice) - 1,
                                 (double)any_amount(&dice) * 4};
    struct buffer line = {0};
    progress_describe(&view, &terminal, &line);
    terminal.rows = 1;
    check_fits(buffer_slice(&line), &terminal);
    buffer_free(&line);
}

SEEDED_TEST(the_dashboard_fits_the_window_and_lets_no_control_byte_through, 1000)
{
    struct dice dice = {seed};
    struct activity activity = {0};
    for (int64_t count = dice_below(&dice, 12); count > 0; count--) {
        uint8_t group[40];
        dice_fill(&dice, group, sizeof group);
        struct activity_row *row = ARRAY_PUSH(activity.rows);
        *row = (struct activity_row){
            .topic = memory_printf("%0*d", (int)dice_between(&dice, 1, 60), (int)count),
            .partitions = 2,
            .offline = (int32_t)dice_below(&dice, 3),
            .records_per_second = (double)any_amount(&dice) - 1,
            .bytes_per_second = (double)any_amount(&dice) - 1,
            .size_bytes = any_amount(&dice) - 1,
            .lag = any_amount(&dice) - 1,
            .group = slice_copy(slice_make(group, dice_below(&dice, sizeof group)))};
        for (int i = 0; i < ACTIVITY_HISTORY; i++)
            row->history[i] = (float)any_amount(&dice);
    }
    struct terminal terminal = any_terminal(&dice);
    struct buffer lines = {0};
    dashboard_draw(&activity, seed % 4 == 0 ? "broker \033[2J: no answer" : "", &terminal, &lines);
    check_fits(buffer_slice(&lines), &terminal);
    buffer_free(&lines);
    activity_free(&activity);
}
