#include "log/arrivals.h"

#include "base/clock.h"

#define FINEST_MS SECOND_MS
#define AGE_FRACTION 32

/* Merging by age leaves some 600 spans for a week and 850 for a year. */
#define MERGE_EVERY 64

static void merge_old_spans(struct arrivals *arrivals, int64_t now_ms)
{
    struct arrival *kept = arrivals->spans.items;
    for (int32_t i = 1; i < arrivals->spans.count; i++) {
        struct arrival next = arrivals->spans.items[i];
        if (next.last_ms - kept->first_ms <= (now_ms - next.last_ms) / AGE_FRACTION)
            next.first_ms = kept->first_ms;
        else
            kept++;
        *kept = next;
    }
    arrivals->spans.count = (int32_t)(kept - arrivals->spans.items) + 1;
}

void arrivals_add(struct arrivals *arrivals, int64_t end_offset, int64_t time_ms)
{
    if (arrivals->spans.count > 0) {
        struct arrival *last = &ARRAY_LAST(arrivals->spans);
        if (end_offset <= last->end_offset)
            return;
        /* This also takes in a clock that was set back, so the times keep rising. */
        if (time_ms - last->first_ms < FINEST_MS || time_ms <= last->last_ms) {
            last->end_offset = end_offset;
            last->last_ms = MAX(last->last_ms, time_ms);
            return;
        }
    }
    *ARRAY_PUSH(arrivals->spans) = (struct arrival){end_offset, time_ms, time_ms};
    if (arrivals->spans.count % MERGE_EVERY == 0)
        merge_old_spans(arrivals, time_ms);
}

int64_t arrivals_end_by(const struct arrivals *arrivals, int64_t time_ms)
{
    int32_t rank = ARRAY_RANK(arrivals->spans, last_ms, time_ms);
    return rank > 0 ? arrivals->spans.items[rank - 1].end_offset : -1;
}

void arrivals_trim(struct arrivals *arrivals, int64_t start_offset)
{
    ARRAY_REMOVE(arrivals->spans, 0, ARRAY_RANK(arrivals->spans, end_offset, start_offset));
}

void arrivals_truncate(struct arrivals *arrivals, int64_t end_offset)
{
    int32_t rank = ARRAY_RANK(arrivals->spans, end_offset, end_offset - 1);
    if (rank == arrivals->spans.count)
        return;
    arrivals->spans.items[rank].end_offset = end_offset;
    arrivals->spans.count = rank + 1;
}
