/* The simulator's disk (fault/world/tree.h), served through FUSE to real processes. It keeps what
 * Linux promises and no more, whichever system calls they write and flush with. */
#pragma once

#include "fault/world/tree.h"

#define FUSE_USE_VERSION 35
#include <fuse3/fuse_lowlevel.h>

/* A call that has not been answered. */
struct held {
    fuse_req_t request;
    struct node *node; /* to flush; NULL if the disk stopped at this call */
    int64_t due_ms;
};

struct volume {
    struct tree *tree;
    struct dice dice;
    ARRAY(struct held) held;
    ARRAY(struct node *) miscached; /* FUSE caches all of a write, even if only part was taken */
    int64_t capacity_pages;         /* 0 for no limit */
    int64_t slowest_flush_ms;
    int64_t stops_in; /* calls that change or flush something; 0 for never */
    int64_t errors;   /* given because of a fault */
    bool stopped;     /* it answers nothing until the power is cut */
    bool fails_writes;
    bool fails_flush; /* the next one */
};

extern struct volume volume;
extern const struct fuse_lowlevel_ops volume_operations;

/* Ends the flushes that are due, and returns the milliseconds until the next one, or -1. */
int volume_finish_flushes(void);
