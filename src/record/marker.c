#include "record/marker.h"

#include "record/record.h"

enum { TYPE_ABORT, TYPE_COMMIT };

bool marker_parse(const struct batch *batch, struct marker *marker)
{
    if (!(batch->attributes & BATCH_CONTROL) || batch_codec(batch) != CODEC_NONE)
        return false;
    struct record_reader reader = {0};
    struct record record;
    struct error ignored;
    if (!record_reader_open(&reader, batch, &ignored) || !record_next(&reader, &record))
        return false;
    struct cursor key = cursor_over(record.key);
    struct cursor value = cursor_over(record.value);
    cursor_int16(&key);
    cursor_int16(&value);
    int16_t type = cursor_int16(&key);
    *marker = (struct marker){type == TYPE_COMMIT, cursor_int32(&value)};
    return !key.failed && !value.failed && (type == TYPE_ABORT || type == TYPE_COMMIT);
}
