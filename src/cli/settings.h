/* Settings files: KEY = VALUE lines, [SECTION] lines, and comments from # or ;.
 *
 * A byte-order mark, line ends, indentation, the letter case of keys and sections,
 * and quotes around a value make no difference. */
#pragma once

#include "base/arena.h"

struct setting {
    const char *section; /* in lower case; "" before the first */
    const char *key;     /* in lower case */
    const char *value;
};

typedef bool settings_visitor(void *owner, struct setting setting, struct error *error);

/* Calls `visit` for each setting in turn, with texts that lie in `arena`. The
 * first failure ends it, as an ERROR_USAGE that names the file and the line. */
bool settings_read(const char *path, struct arena *arena, settings_visitor *visit, void *owner,
                   struct error *error);
