/* Keeps a fault that recurs from flooding the log. Zeroed is ready. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct hush {
    int64_t paid_until_ms;
    int64_t left_out;
};

/* As notice(), but at most once a minute. A line tells how many were left out before it. */
PRINTF_LIKE(2, 3) void hush_notice(struct hush *hush, const char *text, ...);

/* The same for faults that differ from each other, such as clients': 50 lines, and then one in
 * ten seconds. */
PRINTF_LIKE(2, 3) void hush_notice_many(struct hush *hush, const char *text, ...);
