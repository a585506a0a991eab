#include "cli/exporter.h"

#include "base/disk.h"
#include "base/version.h"

#include <uv.h>

/* A rest is ten times as long as its page took, within these. */
#define REST_FACTOR 10
#define SHORTEST_REST_MS 50
#define LONGEST_REST_MS (3 * SECOND_MS)

static int64_t microseconds(uv_timeval_t time)
{
    return time.tv_sec * 1000000 + time.tv_usec;
}

static void add_process(const struct exporter *exporter, struct metrics *page)
{
    metrics_family(page, METRICS_GAUGE, "mq_build_info", "The version, as a label.");
    metrics_label(page, "version", slice_text(MQ_VERSION));
    metrics_value(page, 1);
    metrics_gauge(page, "process_start_time_seconds", "When it started, since 1970.",
                  exporter->started_wall_ms / SECOND_MS);
    uv_rusage_t usage;
    uv_getrusage(&usage);
    metrics_family(page, METRICS_COUNTER, "process_cpu_seconds_total", "User and system time.");
    metrics_seconds(page, microseconds(usage.ru_utime) + microseconds(usage.ru_stime));
    size_t resident_bytes;
    if (uv_resident_set_memory(&resident_bytes) == 0)
        metrics_gauge(page, "process_resident_memory_bytes", "Memory in use.",
                      (int64_t)resident_bytes);
    int64_t size_bytes;
    int64_t free_bytes;
    if (!disk_space(exporter->directory, &size_bytes, &free_bytes))
        return;
    metrics_gauge(page, "mq_disk_size_bytes", "The size of the data directory's file system.",
                  size_bytes);
    metrics_gauge(page, "mq_disk_free_bytes", "What is free there for an ordinary user.",
                  free_bytes);
}

static void begin_page(void *owner);

static void end_page(void *owner)
{
    struct exporter *exporter = owner;
    struct metrics *page = &exporter->page;
    exporter->gathering = false;
    if (exporter->http) {
        metrics_gauge(page, "mq_omitted_series", "Series of topics and groups that did not fit.",
                      page->omitted);
        http_answer(exporter->http, exporter->audience, buffer_slice(&page->text));
        int64_t rest_ms = REST_FACTOR * (clock_steady_ms() - exporter->began_ms);
        timer_start(&exporter->rest, exporter->loop,
                    MIN(MAX(rest_ms, SHORTEST_REST_MS), LONGEST_REST_MS), begin_page, exporter);
    }
    metrics_free(page);
}

static void begin_page(void *owner)
{
    struct exporter *exporter = owner;
    if (exporter->gathering || timer_running(&exporter->rest) ||
        !http_next(exporter->http, &exporter->audience))
        return;
    exporter->gathering = true;
    exporter->began_ms = clock_steady_ms();
    exporter->page = (struct metrics){
        .shows_names = exporter->names_for_all ||
                       (exporter->names_for_owner && exporter->audience == HTTP_OWNER)};
    add_process(exporter, &exporter->page);
    exporter->gather(&exporter->page, end_page, exporter);
}

bool exporter_open(struct exporter *exporter, const struct address *address, const struct tls *tls,
                   struct error *error)
{
    struct http_options options = {.address = *address,
                                   .tls = tls,
                                   .path = "/metrics",
                                   .content_type = "text/plain; version=0.0.4; charset=utf-8",
                                   .asked = begin_page,
                                   .owner = exporter};
    exporter->started_wall_ms = clock_wall_ms();
    exporter->http = http_open(exporter->loop, &options, error);
    return exporter->http != NULL;
}

void exporter_close(struct exporter *exporter)
{
    timer_stop(&exporter->rest);
    http_close(exporter->http);
    exporter->http = NULL;
}
