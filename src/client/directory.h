/* Reading a broker's data directory itself, as far as it is known to be committed.
 * The broker may be stopped, crashed or running; nothing is locked or changed. */
#pragma once

#include "client/source.h"

/* The source has a loop of its own. */
struct source *directory_open(const char *path, const struct source_options *options,
                              struct error *error);
