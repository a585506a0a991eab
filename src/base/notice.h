/* Lines on stderr: a daemon's log, and a tool's warnings and errors. Control
 * bytes are escaped, so no name or record can forge a line. */
#pragma once

#include "base/error.h"

/* Writes "PROGRAM: text". Any thread may call it. */
PRINTF_LIKE(1, 2) void notice(const char *text, ...);

/* For a terminal: shows `text`, which must fit a line, in place of the last such. A notice takes
 * it away, and so does "". Any thread may call it. */
void notice_status(const char *text);

/* Starts each later line with the time, as a daemon's should. */
void notice_show_times(void);
