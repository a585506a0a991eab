#include "cli/ship/trail.h"

#include <sodium.h>

#define WIRE_DESCRIPTIONS "cli/ship/trail.def"
#include "wire/define.h"

const struct stored_kind trail_stored = {"mqSF", trail_type};
const struct stored_kind trail_shipper_stored = {"mqSH", trail_shipper_type};

static struct trail_print print_of(int64_t from, struct slice bytes)
{
    uint8_t hash[crypto_generichash_BYTES_MIN];
    crypto_generichash(hash, sizeof hash, bytes.data, bytes.size, NULL, 0);
    return (struct trail_print){from, (int32_t)bytes.size, bytes_load64(hash)};
}

struct trail_mark trail_mark_of(int64_t start, struct slice head, struct slice tail,
                                int64_t position)
{
    if (head.size == 0)
        return (struct trail_mark){.parts = -1};
    const uint8_t *line_end = memchr(head.data, '\n', head.size);
    struct slice opening = line_end ? slice_make(head.data, line_end + 1 - head.data) : head;
    return (struct trail_mark){.position = position,
                               .parts = -1,
                               .opening = print_of(start, opening),
                               .head = print_of(start, head),
                               .tail = print_of(position - (int64_t)tail.size, tail)};
}

struct trail_mark trail_mark_at(struct content *content, int64_t position)
{
    int64_t start = content_skip_hole(content, 0);
    start = MIN(start, position);
    int64_t window = MIN(position - start, TRAIL_WINDOW_BYTES);
    struct buffer head = {0};
    struct buffer tail = {0};
    content_read(content, start, (size_t)window, &head);
    content_read(content, position - window, (size_t)window, &tail);
    struct trail_mark mark =
        trail_mark_of(start, buffer_slice(&head), buffer_slice(&tail), position);
    buffer_free(&head);
    buffer_free(&tail);
    return mark;
}

bool trail_print_holds(const struct trail_print *print, struct content *content,
                       struct buffer *bytes)
{
    size_t before = bytes->size;
    size_t size = (size_t)print->size;
    return size == 0 ||
           (print->from >= 0 && size <= TRAIL_WINDOW_BYTES &&
            content_read(content, print->from, size, bytes) == size &&
            print_of(print->from, slice_after(buffer_slice(bytes), before)).hash == print->hash);
}

bool trail_mark_holds(const struct trail_mark *mark, struct content *content, int64_t limit)
{
    const struct trail_print *prints[] = {&mark->opening, &mark->head, &mark->tail};
    struct buffer bytes = {0};
    bool holds = true;
    for (size_t i = 0; holds && i < COUNT_OF(prints); i++)
        holds = prints[i]->from > limit - prints[i]->size ||
                trail_print_holds(prints[i], content, &bytes);
    buffer_free(&bytes);
    return holds;
}

bool trail_stamp(struct trail *trail, const struct content_stamp *stamp)
{
    bool news = !trail_unchanged(trail, stamp);
    trail->inode = stamp->inode;
    trail->born_ns = stamp->born_ns;
    trail->size = stamp->size;
    trail->modified_ns = stamp->modified_ns;
    return news;
}

bool trail_has_more(const struct trail *trail)
{
    if (trail->skipped || trail->finished)
        return false;
    return packing_of(trail_text(trail->path)) || trail->size > trail->mark.position;
}
