#include "base/hush.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/notice.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define MANY_AT_ONCE 50
#define MANY_INTERVAL_MS (10 * SECOND_MS)

PRINTF_LIKE(4, 0)
static void tell(struct hush *hush, int at_once, int64_t interval_ms, const char *text,
                 va_list arguments)
{
    int64_t now_ms = clock_steady_ms();
    if (hush->paid_until_ms - now_ms > (at_once - 1) * interval_ms) {
        hush->left_out++;
        return;
    }
    hush->paid_until_ms = MAX(hush->paid_until_ms, now_ms) + interval_ms;
    char line[1536];
    vsnprintf(line, sizeof line, text, arguments);
    if (hush->left_out > 0)
        notice("%s (%" PRId64 " more of this kind were left out)", line, hush->left_out);
    else
        notice("%s", line);
    hush->left_out = 0;
}

void hush_notice(struct hush *hush, const char *text, ...)
{
    va_list arguments;
    va_start(arguments, text);
    tell(hush, 1, MINUTE_MS, text, arguments);
    va_end(arguments);
}

void hush_notice_many(struct hush *hush, const char *text, ...)
{
    va_list arguments;
    va_start(arguments, text);
    tell(hush, MANY_AT_ONCE, MANY_INTERVAL_MS, text, arguments);
    va_end(arguments);
}
