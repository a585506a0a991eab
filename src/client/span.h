/* A stretch of one partition. */
#pragma once

#include "base/array.h"

/* As `to`: whatever is written from now on too. */
#define SPAN_ENDLESS INT64_MAX

struct span {
    const char *topic;
    int32_t partition;
    int64_t from;
    int64_t to;          /* exclusive */
    bool from_beginning; /* if `from` expires before it is read, nothing is amiss */

    /* If set, the record before `from` had that leader epoch, and a log that differs is noticed. */
    bool follows_epoch;
    int32_t epoch;
};

struct spans {
    ARRAY(struct span) list;
};
