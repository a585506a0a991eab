#include "base/metrics.h"

#include "base/text.h"

#include <inttypes.h>

#define SECOND_US 1e6

void metrics_free(struct metrics *page)
{
    buffer_free(&page->text);
    buffer_free(&page->labels);
}

void metrics_family(struct metrics *page, enum metrics_type type, const char *name,
                    const char *help)
{
    static const char *const types[] = {"counter", "gauge", "histogram"};
    page->family = name;
    buffer_printf(&page->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, types[type]);
}

bool metrics_may_name(struct metrics *page)
{
    bool fits = page->text.size < METRICS_NAMED_MAX_BYTES;
    page->omitted += page->shows_names && !fits;
    return page->shows_names && fits;
}

/* As the tools show it. A backslash that would read as one of their escapes gets one itself, or
 * two names could make one series. */
static void make_legible(struct buffer *out, struct slice name)
{
    for (struct slice part; slice_split(&name, '\\', &part);) {
        text_escape(out, part);
        bool ambiguous =
            name.size > 0 && (name.data[0] == 'x' || name.data[0] == 'n' || name.data[0] == 'r');
        if (name.data)
            buffer_append(out, slice_text(ambiguous ? "\\x5c" : "\\"));
    }
}

void metrics_label(struct metrics *page, const char *name, struct slice value)
{
    struct buffer legible = {0};
    make_legible(&legible, value);
    buffer_printf(&page->labels, "%s%s=\"", page->labels.size > 0 ? "," : "", name);
    for (size_t i = 0; i < legible.size; i++) {
        if (legible.data[i] == '"' || legible.data[i] == '\\')
            buffer_put_byte(&page->labels, '\\');
        buffer_put_byte(&page->labels, legible.data[i]);
    }
    buffer_put_byte(&page->labels, '"');
    buffer_free(&legible);
}

static struct buffer *begin_line(struct metrics *page, const char *suffix)
{
    bool labelled = page->labels.size > 0;
    buffer_printf(&page->text, "%s%s%s%s%s ", page->family, suffix, labelled ? "{" : "",
                  buffer_text(&page->labels), labelled ? "}" : "");
    return &page->text;
}

void metrics_value(struct metrics *page, int64_t value)
{
    buffer_printf(begin_line(page, ""), "%" PRId64 "\n", value);
    page->labels.size = 0;
}

void metrics_seconds(struct metrics *page, int64_t time_us)
{
    buffer_printf(begin_line(page, ""), "%.6f\n", (double)time_us / SECOND_US);
    page->labels.size = 0;
}

void metrics_histogram(struct metrics *page, const struct histogram *histogram)
{
    size_t labels_size = page->labels.size;
    int64_t count = 0;
    for (int i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        buffer_printf(&page->labels, "%sle=", labels_size > 0 ? "," : "");
        if (i < HISTOGRAM_BOUNDS)
            buffer_printf(&page->labels, "\"%g\"", (double)histogram_bounds_us[i] / SECOND_US);
        else
            buffer_printf(&page->labels, "\"+Inf\"");
        count += histogram->counts[i];
        buffer_printf(begin_line(page, "_bucket"), "%" PRId64 "\n", count);
        page->labels.size = labels_size;
    }
    buffer_printf(begin_line(page, "_sum"), "%.6f\n", (double)histogram->sum_us / SECOND_US);
    buffer_printf(begin_line(page, "_count"), "%" PRId64 "\n", count);
    page->labels.size = 0;
}

void metrics_counter(struct metrics *page, const char *name, const char *help, int64_t value)
{
    metrics_family(page, METRICS_COUNTER, name, help);
    metrics_value(page, value);
}

void metrics_gauge(struct metrics *page, const char *name, const char *help, int64_t value)
{
    metrics_family(page, METRICS_GAUGE, name, help);
    metrics_value(page, value);
}
