/* The screen of mq-topic watch. */
#pragma once

#include "cli/admin/activity.h"
#include "cli/terminal.h"

/* Appends lines that fit the terminal with one row to spare. Where there is too little room, the
 * columns that matter least and the quietest topics go. With `trouble`, which may be "", it says
 * that in place of rates that are no longer true. */
void dashboard_draw(const struct activity *activity, const char *trouble,
                    const struct terminal *terminal, struct buffer *out);
