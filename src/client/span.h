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
};

struct spans {
    ARRAY(struct span) list;
};
