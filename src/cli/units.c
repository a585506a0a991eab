#include "cli/units.h"

#include "base/clock.h"
#include "base/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Leaves room to add a clock's reading. */
#define DURATION_MAX_MS (INT64_MAX / 4)

/* whole + numerator / denominator */
struct decimal {
    int64_t whole;
    int64_t numerator;
    int64_t denominator;
};

static const struct {
    const char *name;
    int64_t length_ms;
} time_units[] = {{"ms", 1},      {"s", SECOND_MS}, {"m", MINUTE_MS},
                  {"h", HOUR_MS}, {"d", DAY_MS},    {"w", 7 * DAY_MS}};

static bool read_decimal(const char **text, struct decimal *number)
{
    const char *at = *text;
    *number = (struct decimal){.denominator = 1};
    if (!isdigit((unsigned char)*at))
        return false;
    for (; isdigit((unsigned char)*at); at++)
        if (__builtin_mul_overflow(number->whole, 10, &number->whole) ||
            __builtin_add_overflow(number->whole, *at - '0', &number->whole))
            return false;
    if (at[0] == '.' && isdigit((unsigned char)at[1])) {
        for (at++; isdigit((unsigned char)*at) && number->denominator < 1000000; at++) {
            number->numerator = number->numerator * 10 + (*at - '0');
            number->denominator *= 10;
        }
    }
    *text = at;
    return true;
}

static bool add_scaled(int64_t *sum, struct decimal number, int64_t unit)
{
    int64_t whole;
    return !__builtin_mul_overflow(number.whole, unit, &whole) &&
           !__builtin_add_overflow(*sum, whole, sum) &&
           !__builtin_add_overflow(*sum, number.numerator * unit / number.denominator, sum);
}

/* Lower case only: to some people 6M is half a year. */
static bool add_duration_part(const char **text, int64_t *sum_ms)
{
    struct decimal number;
    if (!read_decimal(text, &number))
        return false;
    for (size_t i = 0; i < COUNT_OF(time_units); i++) {
        size_t length = strlen(time_units[i].name);
        if (strncmp(*text, time_units[i].name, length) == 0) {
            *text += length;
            return add_scaled(sum_ms, number, time_units[i].length_ms);
        }
    }
    return false;
}

bool units_parse_duration(const char *text, int64_t *duration_ms, struct error *error)
{
    *duration_ms = 0;
    if (strcmp(text, "0") == 0)
        return true;
    const char *rest = text;
    while (add_duration_part(&rest, duration_ms) && *duration_ms <= DURATION_MAX_MS)
        if (*rest == '\0')
            return true;
    return error_set(error, ERROR_USAGE, "'%s' is not a duration such as 500ms, 30s, 5m, 2h or 7d",
                     text);
}

bool units_parse_size(const char *text, int64_t *size_bytes, struct error *error)
{
    static const char prefixes[] = "KMGT";
    const char *rest = text;
    struct decimal number;
    *size_bytes = 0;
    if (read_decimal(&rest, &number)) {
        const char *prefix = *rest ? strchr(prefixes, toupper((unsigned char)*rest)) : NULL;
        int64_t unit = prefix ? INT64_C(1) << (10 * (prefix - prefixes + 1)) : 1;
        rest += prefix != NULL;
        bool known = !*rest || !strcasecmp(rest, "b") || (prefix && !strcasecmp(rest, "ib"));
        if (known && (prefix || number.denominator == 1) && add_scaled(size_bytes, number, unit))
            return true;
    }
    return error_set(error, ERROR_USAGE, "'%s' is not a size such as 512, 64K, 10M or 2G", text);
}

static struct units_text format_scaled(int64_t amount, double step, const char *const *units)
{
    double scaled = (double)amount;
    int power = 0;
    for (; scaled >= 999.5; power++)
        scaled /= step;
    struct units_text out;
    snprintf(out.text, sizeof out.text, "%.*f%s", power > 0 && scaled < 99.95, scaled,
             units[power]);
    return out;
}

struct units_text units_format_size(int64_t size_bytes)
{
    return format_scaled(size_bytes, KIB, (const char *[]){"B", "K", "M", "G", "T", "P", "E"});
}

struct units_text units_format_count(int64_t count)
{
    return format_scaled(count, 1000, (const char *[]){"", "k", "M", "G", "T", "P", "E"});
}

struct units_text units_format_duration(int64_t duration_ms)
{
    int64_t whole_ms = (duration_ms + SECOND_MS - 1) / SECOND_MS * SECOND_MS;
    size_t i = 1;
    while (time_units[i].length_ms < DAY_MS && whole_ms >= time_units[i + 1].length_ms)
        i++;
    struct units_text out;
    int length = snprintf(out.text, sizeof out.text, "%d%s",
                          (int)(whole_ms / time_units[i].length_ms), time_units[i].name);
    if (i > 1)
        snprintf(out.text + length, sizeof out.text - (size_t)length, "%02d%s",
                 (int)(whole_ms % time_units[i].length_ms / time_units[i - 1].length_ms),
                 time_units[i - 1].name);
    return out;
}
