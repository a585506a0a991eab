#include "cli/terminal.h"

#include "base/memory.h"

#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define USUAL_COLUMNS 80
#define USUAL_ROWS 24

bool terminal_can_draw(int fd)
{
    const char *kind = getenv("TERM");
    return isatty(fd) && kind && strcmp(kind, "dumb") != 0;
}

bool terminal_is_ours(int fd)
{
    pid_t foreground = tcgetpgrp(fd);
    return foreground < 0 || foreground == getpgrp();
}

/* The process keeps the C locale, so that patterns go on matching bytes. */
static bool takes_unicode(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
    if (locale == NULL)
        return false;
    bool unicode = strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
    freelocale(locale);
    return unicode;
}

struct terminal terminal_measure(int fd)
{
    struct winsize size = {0};
    ioctl(fd, TIOCGWINSZ, &size);
    return (struct terminal){size.ws_col > 0 ? size.ws_col : USUAL_COLUMNS,
                             size.ws_row > 0 ? size.ws_row : USUAL_ROWS, takes_unicode()};
}

void terminal_put_bar(const struct terminal *terminal, struct buffer *out, double fraction,
                      int width)
{
    const char *full = terminal->unicode ? "█" : "#";
    const char *empty = terminal->unicode ? "░" : "-";
    for (int i = 0; i < width; i++)
        buffer_append(out, slice_text(i + 1 <= fraction * width ? full : empty));
}

void terminal_put_level(const struct terminal *terminal, struct buffer *out, double fraction)
{
    static const char *const levels[][9] = {{" ", "_", ".", ",", "-", "=", "+", "*", "#"},
                                            {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    int level = (int)ceil(MIN(MAX(fraction, 0), 1) * 8);
    buffer_append(out, slice_text(levels[terminal->unicode][level]));
}
