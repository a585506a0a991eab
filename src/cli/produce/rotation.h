/* The names that rotation gives a log: app.log.2, app.log-20270102, app.2.log or
 * app-2027-01-02.log, each with or without a compressor's ending. */
#pragma once

#include "base/arena.h"

/* One way to read a path as a rotated name. */
struct rotation {
    const char *stem;   /* the path that the log is written to */
    struct slice label; /* the number or date, from its separator on; it can be empty */
    bool doubtful;      /* as app.2.log is, which may well be a log of its own */
};

#define ROTATION_READINGS_MAX 8

/* Fills in the readings, the shortest stems first, and returns their number. */
int rotation_read(const char *path, struct arena *arena,
                  struct rotation readings[ROTATION_READINGS_MAX]);

/* Orders two labels of one stem, the older first. The null label is the log itself. */
int rotation_compare(struct slice a, struct slice b);

/* Whether two labels count generations, and leave one out between them. */
bool rotation_skips(struct slice older, struct slice newer);
