/* The outlet behind --output: each record reaches the file once, whatever crashes.
 *
 * Every append takes three steps: commit the intent, write and flush, commit the new position.
 * So after a crash the group's notes tell whether an append was under way, and the file tells
 * how far it got. Nothing is ever taken out of the file. */
#pragma once

#include "cli/consume/bundler.h"
#include "cli/consume/outfile.h"

NEVER_NULL struct outlet *appender_open(struct share *share, const char *path);

/* For appender.c: what recovery.c does. It settles the intents among the group's positions. */
bool recovery_run(struct share *share, struct outfile *file, const char *host,
                  struct bookmarks *positions, struct error *error);
