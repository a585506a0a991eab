/* Small files that people write, read the same however an editor has saved them. */
#pragma once

#include "base/buffer.h"

#include <stdio.h>

/* Reads all of `file`, which messages call `name`, into the empty `contents`. The byte-order mark
 * goes, a lone CR becomes a line end, and a no-break space a space. Bad contents are ERROR_USAGE.
 */
bool textfile_read(FILE *file, const char *name, int64_t max_mib, struct buffer *contents,
                   struct error *error);

/* The same for a path, which may be a pipe's. */
bool textfile_load(const char *path, int64_t max_mib, struct buffer *contents, struct error *error);
