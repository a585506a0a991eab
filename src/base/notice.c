#include "base/notice.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

static bool show_times;

void notice_show_times(void)
{
    show_times = true;
}

void notice(const char *text, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, text);
    vsnprintf(message, sizeof message, text, arguments);
    va_end(arguments);

    struct buffer line = {0};
    if (show_times) {
        int64_t now_ms = clock_wall_ms();
        time_t seconds = now_ms / SECOND_MS;
        struct tm parts;
        char stamp[32];
        strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&seconds, &parts));
        buffer_printf(&line, "%s.%03dZ ", stamp, (int)(now_ms % SECOND_MS));
    }
    buffer_printf(&line, "%s: ", program_invocation_short_name);
    text_escape(&line, slice_text(message));
    buffer_put_byte(&line, '\n');
    fwrite(line.data, 1, line.size, stderr);
    buffer_free(&line);
}
