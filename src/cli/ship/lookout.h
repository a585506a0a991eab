/* Hearing from the kernel that files have grown, or that names have come and gone. */
#pragma once

#include "cli/ship/survey.h"

/* Zeroed is closed: it hears nothing. */
struct lookout {
    struct loop *loop;
    int fd;
    struct watch *watch;
    bool deaf; /* to something, as the kernel refused to watch it */
    bool grown;
    bool renamed;
};

void lookout_open(struct lookout *lookout, struct loop *loop);
void lookout_close(struct lookout *lookout);

/* Covers the survey's files and directories, and the places where the scope's may appear. */
void lookout_cover(struct lookout *lookout, const struct survey *survey, const struct scope *scope);

/* Sets `grown` and `renamed` for what has happened. If neither is set, the next event will stop
 * the loop. */
void lookout_collect(struct lookout *lookout);
