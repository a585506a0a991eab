/* POSIX extended regular expressions over bytes. Text that lacks what every
 * match must contain is turned away without the slow matcher. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

#include <regex.h>

struct pattern {
    regex_t regex;
    ARRAY(struct buffer) literals; /* a match contains one of them; none if that is not known */
    bool only_literals;            /* and to contain one is to match */
};

/* A failure is an ERROR_USAGE, and leaves nothing to free. */
bool pattern_compile(struct pattern *pattern, const char *text, struct error *error);
void pattern_free(struct pattern *pattern);

bool pattern_matches(const struct pattern *pattern, struct slice text);
