/* Durations, sizes, times and positions. */
#include "base/clock.h"
#include "cli/times.h"
#include "cli/units.h"
#include "unit/dice.h"
#include "unit/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NEW_YEAR_MS INT64_C(1704067200000)
#define BAD (-1)

static int64_t duration_of(const char *text)
{
    struct error error;
    int64_t value;
    return units_parse_duration(text, &value, &error) ? value : BAD;
}

static int64_t size_of(const char *text)
{
    struct error error;
    int64_t value;
    return units_parse_size(text, &value, &error) ? value : BAD;
}

static int64_t time_of(const char *text, const char *zone, int64_t now_ms)
{
    setenv("TZ", zone, 1);
    struct error error;
    int64_t value;
    return times_parse(text, now_ms, &value, &error) ? value : BAD;
}

TEST(durations_take_fractions_and_several_units)
{
    CHECK_EQUAL(duration_of("0"), 0);
    CHECK_EQUAL(duration_of("500ms"), 500);
    CHECK_EQUAL(duration_of("5m"), 5 * MINUTE_MS);
    CHECK_EQUAL(duration_of("1.5h"), duration_of("1h30m"));
    CHECK_EQUAL(duration_of("1w"), duration_of("7d"));
}

TEST(a_duration_that_could_mean_two_things_or_overflows_is_refused)
{
    const char *bad[] = {"", "30", "6M", "5x", "s", "-1s", "1h30", "1.s", "1 s", "99999999999999d"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_EQUAL(duration_of(bad[i]), BAD);
}

TEST(sizes_go_by_powers_of_1024)
{
    CHECK_EQUAL(size_of("512"), 512);
    CHECK_EQUAL(size_of("64k"), 64 * KIB);
    CHECK_EQUAL(size_of("10MiB"), size_of("10MB"));
    CHECK_EQUAL(size_of("1.5G"), 1536 * MIB);
    const char *bad[] = {"", "K", "1.5", "1X", "-1", "1iB", "1KK", "9999999T"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_EQUAL(size_of(bad[i]), BAD);
}

TEST(an_instant_is_the_same_however_it_is_written)
{
    const char *forms[] = {"2024-01-01T05:30:00+05:30",
                           "2024-01-01T00:00:00Z",
                           "2023-12-31 19:00-05",
                           "2024-01-01 01:00:00 +0100",
                           "2024-01-01t00:00:00,000z",
                           "2023-12-31 19:00",
                           "@1704067200"};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        CHECK_EQUAL(time_of(forms[i], "EST5", 0), NEW_YEAR_MS);
}

TEST(yesterday_is_a_calendar_day_also_when_the_clocks_changed)
{
    const char *zone = "CET-1CEST,M3.5.0,M10.5.0/3";
    int64_t now_ms = time_of("2024-04-01 00:30", zone, 0);
    CHECK_EQUAL(time_of("today", zone, now_ms), now_ms - 30 * MINUTE_MS);
    CHECK_EQUAL(time_of("today", zone, now_ms) - time_of("yesterday", zone, now_ms), 23 * HOUR_MS);
    CHECK_EQUAL(time_of("-2h", zone, now_ms), now_ms - 2 * HOUR_MS);
}

TEST(a_time_that_is_not_on_the_calendar_is_refused)
{
    const char *bad[] = {"2023-02-29", "2024-00-10",        "2024-01-00",     "2024-01-01T24:00",
                         "01/02/2024", "2024-01-01T",       "@1704067200000", "@",
                         "-",          "2024-01-01T00:00+1"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_EQUAL(time_of(bad[i], "UTC", 0), BAD);
}

TEST(no_time_becomes_one_of_the_protocols_negative_codes)
{
    CHECK_EQUAL(time_of("1969-12-31T23:59:59.999Z", "UTC", 0), 0);
}

TEST(a_bare_number_is_an_offset_and_a_negative_one_is_nothing)
{
    struct error error;
    struct position position;
    CHECK_OK(times_parse_position("20240101", 0, &position, &error));
    CHECK(position.kind == POSITION_OFFSET && position.value == 20240101);
    CHECK(!times_parse_position("-5", 0, &position, &error));
    CHECK(error.kind == ERROR_USAGE);
}

SEEDED_TEST(a_time_that_the_c_library_prints_reads_back_and_a_mangled_one_does_no_harm, 500)
{
    struct dice dice = {seed};
    int64_t time_ms = dice_below(&dice, 4 * NEW_YEAR_MS);
    int east_minutes = (int)dice_between(&dice, -720, 840);
    time_t local = time_ms / SECOND_MS + east_minutes * 60;
    char date[32];
    strftime(date, sizeof date, "%FT%T", gmtime_r(&local, &(struct tm){0}));
    struct buffer text = {0};
    buffer_printf(&text, "%s.%03d%c%02d:%02d", date, (int)(time_ms % SECOND_MS),
                  east_minutes < 0 ? '-' : '+', abs(east_minutes) / 60, abs(east_minutes) % 60);
    CHECK_EQUAL(time_of(buffer_text(&text), "EST5", 0), time_ms);
    dice_mutate(&dice, &text);
    CHECK(time_of(buffer_text(&text), "UTC", 0) >= BAD);
    CHECK(duration_of(buffer_text(&text)) >= BAD && size_of(buffer_text(&text)) >= BAD);
    buffer_free(&text);
}
