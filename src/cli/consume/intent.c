#include "cli/consume/intent.h"

#include "base/cursor.h"

#include <inttypes.h>
#include <isa-l/crc64.h>

#define TAG "mq-output"
#define HOST_LABEL " host="

/* Far above the largest bundle. */
#define PIECE_MAX_BYTES (4 * GIB)

uint64_t intent_sum(struct slice bytes)
{
    return crc64_ecma_refl(0, bytes.data, bytes.size);
}

struct slice intent_format(const struct intent *intent, const char *host, struct arena *arena)
{
    if (intent == NULL)
        return arena_printf(arena, TAG HOST_LABEL "%s", host);
    const struct intent_target *target = &intent->target;
    return arena_printf(
        arena,
        TAG " inode=%" PRId64 " since=%" PRId64 " length=%" PRId64 " print=%" PRId64 " to=%" PRId64
            " start=%" PRId64 " size=%" PRId64 " sum=%" PRId64 HOST_LABEL "%s",
        (int64_t)target->inode, target->since_ns, target->length, (int64_t)target->print,
        intent->to, intent->start, intent->size, (int64_t)intent->sum, host);
}

struct slice intent_host(struct slice note)
{
    struct cursor cursor = cursor_over(note);
    if (!slice_is(cursor_take(&cursor, strlen(TAG " ")), TAG " "))
        return SLICE_NULL;
    const uint8_t *label = slice_find(note, slice_text(HOST_LABEL));
    return label ? slice_after(note, (size_t)(label - note.data) + strlen(HOST_LABEL)) : SLICE_NULL;
}

static bool take(struct slice *rest, const char *name, int64_t *number)
{
    struct slice word;
    struct slice label;
    return slice_split(rest, ' ', &word) && slice_split(&word, '=', &label) &&
           slice_is(label, name) && slice_to_int64(word, number);
}

bool intent_parse(struct slice note, struct intent *intent)
{
    if (intent_host(note).data == NULL)
        return false;
    struct intent_target *target = &intent->target;
    struct slice rest = slice_after(note, strlen(TAG " "));
    return take(&rest, "inode", (int64_t *)&target->inode) &&
           take(&rest, "since", &target->since_ns) && take(&rest, "length", &target->length) &&
           take(&rest, "print", (int64_t *)&target->print) && take(&rest, "to", &intent->to) &&
           take(&rest, "start", &intent->start) && take(&rest, "size", &intent->size) &&
           take(&rest, "sum", (int64_t *)&intent->sum) && target->length >= 0 &&
           target->length < INT64_MAX / 2 && intent->size >= 0 && intent->size < PIECE_MAX_BYTES &&
           intent->start > -PIECE_MAX_BYTES && intent->start < PIECE_MAX_BYTES;
}
