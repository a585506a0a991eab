/* One line on stderr that shows how long work is getting on: how much is done, how fast, and how
 * long the rest will take. It appears after a second, and only on a terminal.
 *
 * A thread of its own draws it, so it stays true while the work is stuck, and the work pays only
 * for an addition. A process has one, and counting while it is not started does no harm. */
#pragma once

#include "base/buffer.h"
#include "cli/terminal.h"

enum progress_unit { PROGRESS_BYTES, PROGRESS_RECORDS };

#define PROGRESS_UNKNOWN (-1)

/* `verb` is such as "copied". Returns whether anything will be shown. */
bool progress_start(const char *verb, enum progress_unit unit);

/* Takes the line away. Call it before printing to stdout; notice() looks after itself. */
void progress_stop(void);

void progress_add(int64_t amount);

/* Says how much remains from now, or PROGRESS_UNKNOWN, as it is at the start. */
void progress_expect(int64_t amount);

/* For work that is measured from outside: says both how much is done, and of what. */
void progress_set(int64_t done, int64_t total);

struct progress_view {
    const char *verb;
    enum progress_unit unit;
    int64_t done;
    int64_t total;
    double per_second;
};

/* Appends as much of the line as the terminal has room for. */
void progress_describe(const struct progress_view *view, const struct terminal *terminal,
                       struct buffer *out);
