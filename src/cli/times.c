#include "cli/times.h"

#include "base/clock.h"
#include "cli/units.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

/* Each reader takes what it accepts off `*text`. */

static bool read_mark(const char **text, const char *marks)
{
    bool found = **text && strchr(marks, **text);
    *text += found;
    return found;
}

static bool read_digits(const char **text, int count, int max, int *value)
{
    for (*value = 0; count > 0 && isdigit((unsigned char)**text); count--)
        *value = *value * 10 + (*(*text)++ - '0');
    return count == 0 && *value <= max;
}

static bool read_fraction(const char **text, int64_t *fraction_ms)
{
    *fraction_ms = 0;
    if (!read_mark(text, ".,"))
        return true;
    const char *start = *text;
    for (int weight = 100; isdigit((unsigned char)**text); weight /= 10)
        *fraction_ms += weight * (*(*text)++ - '0');
    return *text > start;
}

static bool read_date(const char **text, struct tm *parts)
{
    if (!read_digits(text, 4, 9999, &parts->tm_year) || !read_mark(text, "-") ||
        !read_digits(text, 2, 12, &parts->tm_mon) || !read_mark(text, "-") ||
        !read_digits(text, 2, 31, &parts->tm_mday))
        return false;
    parts->tm_year -= 1900;
    parts->tm_mon -= 1;
    struct tm normal = *parts; /* February 30 comes back as a day in March */
    timegm(&normal);
    return normal.tm_mon == parts->tm_mon && normal.tm_mday == parts->tm_mday;
}

static bool read_time_of_day(const char **text, struct tm *parts, int64_t *fraction_ms)
{
    if (!read_digits(text, 2, 23, &parts->tm_hour) || !read_mark(text, ":") ||
        !read_digits(text, 2, 59, &parts->tm_min))
        return false;
    return !read_mark(text, ":") ||
           (read_digits(text, 2, 60, &parts->tm_sec) && read_fraction(text, fraction_ms));
}

static bool parse_zone(const char *text, int64_t *east_ms)
{
    *east_ms = 0;
    read_mark(&text, " ");
    if (!strcasecmp(text, "Z") || !strcasecmp(text, "UTC"))
        return true;
    int sign = *text == '-' ? -1 : 1;
    int hours;
    int minutes = 0;
    if (!read_mark(&text, "+-") || !read_digits(&text, 2, 23, &hours))
        return false;
    if ((read_mark(&text, ":") || *text) && !read_digits(&text, 2, 59, &minutes))
        return false;
    *east_ms = sign * (hours * HOUR_MS + minutes * MINUTE_MS);
    return *text == '\0';
}

static bool parse_iso(const char *text, int64_t *time_ms)
{
    struct tm parts = {.tm_isdst = -1};
    int64_t fraction_ms = 0;
    int64_t east_ms;
    if (!read_date(&text, &parts))
        return false;
    if (*text && !(read_mark(&text, "Tt ") && read_time_of_day(&text, &parts, &fraction_ms)))
        return false;
    if (*text == '\0')
        *time_ms = mktime(&parts) * SECOND_MS + fraction_ms;
    else if (parse_zone(text, &east_ms))
        *time_ms = timegm(&parts) * SECOND_MS + fraction_ms - east_ms;
    else
        return false;
    return true;
}

/* Ends with the year 9999, which also catches milliseconds given for seconds. */
static bool parse_seconds(const char *text, int64_t *time_ms)
{
    size_t digits = strspn(text, "0123456789");
    const char *rest = text + digits;
    int64_t seconds;
    if (!slice_to_int64(slice_make(text, digits), &seconds) || seconds >= 253402300800 ||
        !read_fraction(&rest, time_ms))
        return false;
    *time_ms += seconds * SECOND_MS;
    return *rest == '\0';
}

static int64_t midnight_ms(int64_t now_ms, int days_back)
{
    time_t seconds = now_ms / SECOND_MS;
    struct tm now;
    tzset();
    localtime_r(&seconds, &now);
    struct tm midnight = {.tm_year = now.tm_year,
                          .tm_mon = now.tm_mon,
                          .tm_mday = now.tm_mday - days_back,
                          .tm_isdst = -1};
    return mktime(&midnight) * SECOND_MS;
}

bool times_parse(const char *text, int64_t now_ms, int64_t *time_ms, struct error *error)
{
    int64_t ago_ms;
    if (!strcasecmp(text, "now"))
        *time_ms = now_ms;
    else if (!strcasecmp(text, "today"))
        *time_ms = midnight_ms(now_ms, 0);
    else if (!strcasecmp(text, "yesterday"))
        *time_ms = midnight_ms(now_ms, 1);
    else if (text[0] == '-' && units_parse_duration(text + 1, &ago_ms, error))
        *time_ms = now_ms - ago_ms;
    else if (!(text[0] == '@' ? parse_seconds(text + 1, time_ms) : parse_iso(text, time_ms)))
        return error_set(error, ERROR_USAGE,
                         "'%s' is not a time such as 2024-01-31T12:00, yesterday, -2h or @SECONDS",
                         text);
    /* In the protocol, times before 1970 have special meanings. */
    *time_ms = MAX(*time_ms, 0);
    return true;
}

bool times_parse_position(const char *text, int64_t now_ms, struct position *position,
                          struct error *error)
{
    *position = (struct position){0};
    if (!strcasecmp(text, "beginning"))
        position->kind = POSITION_BEGINNING;
    else if (!strcasecmp(text, "end"))
        position->kind = POSITION_END;
    else if (text[0] != '-' && slice_to_int64(slice_text(text), &position->value))
        position->kind = POSITION_OFFSET;
    else if (times_parse(text, now_ms, &position->value, error))
        position->kind = POSITION_TIME;
    else
        return error_set(error, ERROR_USAGE,
                         "'%s' is not beginning, end, an offset, or a time such as "
                         "2024-01-31T12:00, yesterday, -2h or @SECONDS",
                         text);
    return true;
}

bool option_parse_time(const char *text, void *field, struct error *error)
{
    return times_parse(text, clock_wall_ms(), field, error);
}

bool option_parse_position(const char *text, void *field, struct error *error)
{
    return times_parse_position(text, clock_wall_ms(), field, error);
}
