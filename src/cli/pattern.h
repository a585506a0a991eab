/* POSIX extended regular expressions over bytes, with GNU's additions.
 *
 * The C library says what one means, but takes up to a microsecond for a log line. So text that
 * lacks what every match must contain is turned away first, and the rest goes to machine code
 * that PCRE2 makes of a translation. That backtracks; where it takes too long, the C library
 * answers in one pass. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

#include <regex.h>

struct pattern {
    regex_t regex;
    ARRAY(struct buffer) literals; /* a match contains one of them; none if that is not known */
    bool only_literals;            /* and to contain one is to match */

    bool sweeps;   /* unless it has back-references */
    regex_t sweep; /* the same with ".*" before it, to be matched at the start only */

    /* If it has a translation, and the process may make machine code. */
    struct pcre2_real_code_8 *code;
    struct pcre2_real_match_data_8 *match;
    struct pcre2_real_match_context_8 *limits;
};

/* A failure is an ERROR_USAGE, and leaves nothing to free. */
bool pattern_compile(struct pattern *pattern, const char *text, struct error *error);
void pattern_free(struct pattern *pattern);

/* One thread at a time may use a pattern. */
bool pattern_matches(const struct pattern *pattern, struct slice text);
