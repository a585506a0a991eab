#include "base/notice.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

static bool show_times;
static bool shows_status; /* guarded by the lock of stderr */

/* The cursor stays at the start of the line, and all below is erased too: a window that has been
 * made narrower may have wrapped the last text. */
void notice_status(const char *text)
{
    flockfile(stderr);
    if (shows_status || text[0])
        fprintf(stderr, "\r%s\033[J\r", text);
    shows_status = text[0] != '\0';
    funlockfile(stderr);
}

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
    flockfile(stderr);
    notice_status("");
    fwrite(line.data, 1, line.size, stderr);
    funlockfile(stderr);
    buffer_free(&line);
}
