/* Reading one line of JSON in place. Jansson would allocate several times for
 * every record, and take many times as long.
 *
 * As with a cursor, a mistake marks the scanner as failed, and all later reads fail too. */
#pragma once

#include "base/cursor.h"

/* Skips blanks, and returns the next byte without taking it; 0 at the end. */
static inline uint8_t scanner_peek(struct cursor *json)
{
    for (; json->at < json->end; json->at++) {
        uint8_t byte = *json->at;
        if (__builtin_expect(byte > ' ', 1) ||
            !(byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n'))
            return byte;
    }
    return 0;
}

/* Takes the mark if it comes next. */
static inline bool scanner_accept(struct cursor *json, char mark)
{
    if (scanner_peek(json) != (uint8_t)mark)
        return false;
    json->at++;
    return true;
}

static inline void scanner_expect(struct cursor *json, char mark)
{
    if (!scanner_accept(json, mark))
        cursor_fail(json);
}

/* Walks an object or an array, whose marks are "{}" or "[]": true while another member follows.
 *
 *     for (bool first = true; scanner_member(json, "[]", &first);)
 */
static inline bool scanner_member(struct cursor *json, const char *marks, bool *first)
{
    if (*first)
        scanner_expect(json, marks[0]);
    if (scanner_accept(json, marks[1]))
        return false;
    if (!*first)
        scanner_expect(json, ',');
    *first = false;
    return !json->failed;
}

/* Takes a string, and overwrites its text with what that stands for. */
struct slice scanner_string(struct cursor *json);

/* Takes a member's name and the colon after it. */
static inline struct slice scanner_name(struct cursor *json)
{
    struct slice name = scanner_string(json);
    scanner_expect(json, ':');
    return name;
}

/* Takes a number that is just up to 18 digits. Leaves anything else alone. */
static inline bool scanner_digits(struct cursor *json, int64_t *number)
{
    const uint8_t *start = (scanner_peek(json), json->at);
    const uint8_t *at = start;
    uint64_t sum = 0;
    for (; at < json->end && *at >= '0' && *at <= '9'; at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    if (at == start || at - start > 18 || (*start == '0' && at - start > 1) ||
        (at < json->end && (*at == '.' || (*at | 0x20) == 'e')))
        return false;
    *number = (int64_t)sum;
    json->at = at;
    return true;
}

/* Takes any value, and returns its text as it stands. */
struct slice scanner_value(struct cursor *json);
