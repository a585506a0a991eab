/* A daemon's --metrics: serves a fresh page to each who asks, one page at a time, and with a rest
 * after each, so that no number of readers takes much of the loop. */
#pragma once

#include "base/metrics.h"
#include "net/http.h"

/* Set the first five, and zero the rest. */
struct exporter {
    struct loop *loop;
    const char *directory; /* whose disk it reports on, if it exists */
    bool names_for_owner;
    bool names_for_all;

    /* Adds the daemon's own metrics, and then calls `done`, at once or later. */
    void (*gather)(struct metrics *page, loop_callback *done, void *owner);

    struct http *http;
    struct metrics page;
    enum http_audience audience;
    bool gathering;
    int64_t began_ms;
    int64_t started_wall_ms;
    struct timer rest;
};

bool exporter_open(struct exporter *exporter, const struct address *address, const struct tls *tls,
                   struct error *error);

/* It calls `gather` no more, but must last until one under way is done. It may be unopened. */
void exporter_close(struct exporter *exporter);
