#include "cli/produce/pump.h"

#include "base/clock.h"
#include "base/notice.h"
#include "cli/interrupt.h"
#include "cli/produce/input.h"

static bool wind_up(struct feed *feed, struct error *error)
{
    size_t dropped = splitter_cut_off(&feed->splitter);
    if (dropped > 0)
        notice("%s: stopped inside a record, and left out the %zu bytes read of it", feed->name,
               dropped);
    return !feed->splitter.ended || feed_drain(feed, error);
}

static bool tend(const struct pump *pump, bool idle, struct error *error)
{
    return pump->tend == NULL || pump->tend(pump->owner, idle, error);
}

static bool await_input(const struct pump *pump, struct feed *feed, int64_t read_ms,
                        struct error *error)
{
    if (pump->plan->lull_ms > 0 && splitter_holds_lines(&feed->splitter)) {
        if (clock_steady_ms() < read_ms + pump->plan->lull_ms)
            client_wake_by(pump->client, read_ms + pump->plan->lull_ms);
        else if (!feed_drain_lines(feed, error))
            return false;
    }
    return tend(pump, true, error) && producer_idle(pump->producer, error);
}

static bool pump_input(const struct pump *pump, struct input *input, struct feed *feed,
                       struct error *error)
{
    for (int64_t read_ms = 0;;) {
        if (interrupt_pending())
            input_stop(input);
        enum input_status status = input_read(input, splitter_buffer(&feed->splitter), error);
        if (status == INPUT_FAILED)
            return false;
        if (status == INPUT_STOPPED)
            return wind_up(feed, error);
        feed->splitter.ended = status == INPUT_END;
        if (status == INPUT_END)
            return feed_drain(feed, error);
        read_ms = status == INPUT_BYTES ? clock_steady_ms() : read_ms;
        if (status == INPUT_WAIT
                ? !await_input(pump, feed, read_ms, error)
                : !feed_drain(feed, error) || !producer_poll(pump->producer, error) ||
                      !tend(pump, false, error))
            return false;
    }
}

bool pump_file(const struct pump *pump, const char *path, struct error *error)
{
    struct input input;
    if (!input_open(&input, path, pump->client->loop, error))
        return false;
    struct feed feed;
    feed_start(&feed, pump->plan, input.name);
    feed.splitter.max_bytes = MAX(feed.splitter.max_bytes, pump->whole_max_bytes);
    bool sent = pump_input(pump, &input, &feed, error);
    feed_free(&feed);
    input_close(&input);
    return sent;
}

int64_t pump_count(const struct pump *pump, const char *path, bool *all)
{
    struct error ignored;
    struct input input;
    if (!input_open(&input, path, pump->client->loop, &ignored))
        return 0;
    struct splitter splitter = {
        .delimiter = pump->plan->delimiter, .first_line = pump->plan->first_line, .max_bytes = MIB};
    enum input_status status = INPUT_BYTES;
    for (int reads = 0; reads < 4 && status == INPUT_BYTES; reads++) {
        status = input_read(&input, splitter_buffer(&splitter), &ignored);
        *all = splitter.ended = status == INPUT_END;
        for (struct slice piece; splitter_next(&splitter, &piece) != SPLITTER_NONE;)
            continue;
    }
    buffer_free(&splitter.bytes);
    input_close(&input);
    return splitter.finished_count;
}
