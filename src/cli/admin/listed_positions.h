/* Reading back what `mq-offsets show` prints: tab-separated, aligned under a header, or JSON.
 *
 * Commas or semicolons may part the columns too, a header may put them in another order, and a
 * byte-order mark, CRLF, quotes, blank lines and # comments make no difference. */
#pragma once

#include "client/bookmarks.h"

/* Appends a bookmark for each row, whose note is "line N" and whose offset is -1 for a dash.
 * It overwrites `text`. A failure names the line. */
bool listed_positions_parse(struct slice text, struct bookmarks *bookmarks, struct error *error);
