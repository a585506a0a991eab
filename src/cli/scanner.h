/* Reading one line of JSON in place. Jansson would allocate several times for
 * every record, and take many times as long.
 *
 * As with a cursor, a mistake marks the scanner as failed, and all later reads fail too. */
#pragma once

#include "base/cursor.h"

/* Skips blanks, and returns the next byte without taking it; 0 at the end. */
uint8_t scanner_peek(struct cursor *json);

/* Takes the mark if it comes next. */
bool scanner_accept(struct cursor *json, char mark);
void scanner_expect(struct cursor *json, char mark);

/* Walks an object or an array, whose marks are "{}" or "[]": true while another member follows.
 *
 *     for (bool first = true; scanner_member(json, "[]", &first);)
 */
bool scanner_member(struct cursor *json, const char *marks, bool *first);

/* Takes a string, and overwrites its text with what that stands for. */
struct slice scanner_string(struct cursor *json);

/* Takes a member's name and the colon after it. */
struct slice scanner_name(struct cursor *json);

/* Takes any value, and returns its text as it stands. */
struct slice scanner_value(struct cursor *json);
