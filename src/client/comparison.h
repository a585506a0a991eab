/* Reading a partition from all its replicas in step, to see that they hold the same. */
#pragma once

#include "client/client.h"
#include "client/span.h"

/* From best to worst. */
enum verdict {
    VERDICT_SAME,
    VERDICT_INCOMPLETE, /* a replica is out of sync, and was left out */
    VERDICT_DIFFERENT,
    VERDICT_DAMAGED,
};

/* The first of the worst that was found. */
struct finding {
    enum verdict verdict;
    int32_t broker; /* -1 if no one is to blame */
    int64_t offset; /* -1 if it has no place */
};

/* The span must be committed. Records that retention or compaction has taken from only some
 * replicas are no difference. It fails if a replica stays in sync and cannot be read.
 * `advanced` is told of offsets as they are passed, and they add up to the span. */
bool comparison_run(struct client *client, const struct span *span, void (*advanced)(int64_t count),
                    struct finding *finding, struct error *error);
