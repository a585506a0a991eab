#include "client/source.h"

#include <inttypes.h>

bool source_pass_gap(const struct source *source, struct span *span, int64_t start,
                     struct error *error)
{
    int64_t count = MIN(start, span->to) - span->from;
    if (count <= 0)
        return true;
    error_format(error, ERROR_DATA,
                 "%" PRId64 " record%s expired, and the log now starts at %" PRId64 "%s", count,
                 count == 1 ? "" : "s", start,
                 source->options.skip_gaps ? "" : "; --on-gap skip reads on from there");
    parcel_blame(span, span->from, error);
    if (!span->from_beginning && !source->options.skip_gaps)
        return false;
    if (!span->from_beginning)
        source->options.warn("%s", error->message);
    span->from += count;
    return true;
}
