/* The text of metrics. */
#include "base/metrics.h"
#include "base/table.h"
#include "unit/test.h"

TEST(a_time_on_a_bound_counts_below_it_and_buckets_add_up)
{
    struct histogram histogram = {0};
    histogram_add(&histogram, 100);
    histogram_add(&histogram, 101);
    histogram_add(&histogram, 20000000);
    struct metrics page = {0};
    metrics_family(&page, METRICS_HISTOGRAM, "t", "Times.");
    metrics_label(&page, "a", slice_text("b"));
    metrics_histogram(&page, &histogram);
    const char *text = buffer_text(&page.text);
    CHECK_CONTAINS(text, "t_bucket{a=\"b\",le=\"0.0001\"} 1\nt_bucket{a=\"b\",le=\"0.00025\"} 2\n");
    CHECK_CONTAINS(text, "le=\"10\"} 2\nt_bucket{a=\"b\",le=\"+Inf\"} 3\n"
                         "t_sum{a=\"b\"} 20.000201\nt_count{a=\"b\"} 3\n");
    metrics_free(&page);
}

TEST(no_two_names_make_the_same_label)
{
    static const char alphabet[] = "\\xn5c\n\"\x05";
    enum { LETTERS = sizeof alphabet - 1, NAMES = 40000 };
    struct table seen = {0};
    for (int number = 0; number < NAMES; number++) {
        struct buffer name = {0};
        for (int rest = number; rest > 0; rest = (rest - 1) / LETTERS)
            buffer_put_byte(&name, (uint8_t)alphabet[(rest - 1) % LETTERS]);
        struct metrics page = {0};
        metrics_label(&page, "name", buffer_slice(&name));
        char *label = slice_to_string(buffer_slice(&page.labels));
        CHECK(strchr(label, '\n') == NULL && table_get(&seen, slice_text(label)) == NULL);
        table_put(&seen, slice_text(label), label);
        metrics_free(&page);
        buffer_free(&name);
    }
    TABLE_EACH (label, &seen, char)
        memory_free(label);
    table_free(&seen);
}

TEST(named_series_past_the_limit_are_counted_and_left_out)
{
    struct metrics page = {.shows_names = true};
    buffer_extend(&page.text, METRICS_NAMED_MAX_BYTES - 1);
    CHECK(metrics_may_name(&page));
    buffer_extend(&page.text, 1);
    CHECK(!metrics_may_name(&page));
    CHECK_EQUAL(page.omitted, 1);
    metrics_free(&page);
}
