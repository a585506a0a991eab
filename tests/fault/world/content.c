#include "fault/world/content.h"

struct edit {
    enum { EDIT_WRITE, EDIT_ALLOCATE, EDIT_TRUNCATE } kind;
    int64_t position; /* of a write */
    int64_t end;
    uint8_t *bytes;
};

/* Stands for every page that is allocated and not yet written. */
static uint8_t blank_page[PAGE_BYTES];

static uint8_t *page_at(const struct pages *pages, int64_t position)
{
    int64_t index = position / PAGE_BYTES;
    return index < pages->table.count ? pages->table.items[index] : NULL;
}

static uint8_t **claim_page(struct pages *pages, int64_t position)
{
    while (pages->table.count <= position / PAGE_BYTES)
        *ARRAY_PUSH(pages->table) = NULL;
    uint8_t **page = &pages->table.items[position / PAGE_BYTES];
    if (*page == NULL) {
        *page = blank_page;
        pages->used++;
    }
    return page;
}

/* Where the unit of `unit_bytes` that holds `position` ends, or `limit` if that is sooner. */
static int64_t unit_end(int64_t position, int64_t unit_bytes, int64_t limit)
{
    return MIN((position / unit_bytes + 1) * unit_bytes, limit);
}

static void pages_write(struct pages *pages, const uint8_t *bytes, int64_t start, int64_t end)
{
    for (int64_t at = start, next; at < end; at = next) {
        next = unit_end(at, PAGE_BYTES, end);
        uint8_t **page = claim_page(pages, at);
        if (*page == blank_page)
            *page = memory_zeroed(PAGE_BYTES, 1);
        memcpy(*page + at % PAGE_BYTES, bytes + (at - start), (size_t)(next - at));
    }
    pages->size = MAX(pages->size, end);
}

static void pages_resize(struct pages *pages, int64_t size)
{
    while (pages->table.count > howmany(size, PAGE_BYTES)) {
        uint8_t *page = pages->table.items[--pages->table.count];
        pages->used -= page != NULL;
        if (page != blank_page)
            memory_free(page);
    }
    uint8_t *last = page_at(pages, size);
    if (last && last != blank_page)
        memset(last + size % PAGE_BYTES, 0, (size_t)(PAGE_BYTES - size % PAGE_BYTES));
    pages->size = size;
}

static void pages_apply(struct pages *pages, const struct edit *edit)
{
    if (edit->kind == EDIT_WRITE) {
        pages_write(pages, edit->bytes, edit->position, edit->end);
    } else if (edit->kind == EDIT_TRUNCATE) {
        pages_resize(pages, edit->end);
    } else {
        for (int64_t at = 0; at < edit->end; at += PAGE_BYTES)
            claim_page(pages, at);
        pages->size = MAX(pages->size, edit->end);
    }
}

size_t content_copy_out(const struct content *content, void *bytes, size_t size, int64_t position)
{
    int64_t end = MIN(position + (int64_t)size, content->cached.size);
    for (int64_t at = position, next; at < end; at = next) {
        next = unit_end(at, PAGE_BYTES, end);
        const uint8_t *page = page_at(&content->cached, at);
        memcpy((uint8_t *)bytes + (at - position), (page ? page : blank_page) + at % PAGE_BYTES,
               (size_t)(next - at));
    }
    return (size_t)MAX(end - position, 0);
}

int64_t content_room(const struct content *content, int64_t position, int64_t size,
                     int64_t free_pages)
{
    int64_t at = position;
    while (at < position + size && (page_at(&content->cached, at) || free_pages-- > 0))
        at = unit_end(at, PAGE_BYTES, position + size);
    return at - position;
}

static void add_edit(struct content *content, struct edit edit)
{
    pages_apply(&content->cached, &edit);
    *ARRAY_PUSH(content->edits) = edit;
}

void content_write(struct content *content, struct slice bytes, int64_t position)
{
    if (bytes.size > 0)
        add_edit(content, (struct edit){EDIT_WRITE, position, position + (int64_t)bytes.size,
                                        memory_copy(bytes.data, bytes.size)});
}

void content_allocate(struct content *content, int64_t size)
{
    add_edit(content, (struct edit){.kind = EDIT_ALLOCATE, .end = size});
}

void content_truncate(struct content *content, int64_t size)
{
    add_edit(content, (struct edit){.kind = EDIT_TRUNCATE, .end = size});
}

static void forget_edits(struct content *content)
{
    ARRAY_EACH (edit, content->edits)
        memory_free(edit->bytes);
    ARRAY_FREE(content->edits);
}

/* Makes readers see what the disk holds. */
static void drop_cache(struct content *content)
{
    forget_edits(content);
    pages_resize(&content->cached, 0);
    for (int64_t at = 0; at < content->stored.size; at += PAGE_BYTES) {
        const uint8_t *page = page_at(&content->stored, at);
        if (page == blank_page)
            claim_page(&content->cached, at);
        else if (page)
            pages_write(&content->cached, page, at, at + PAGE_BYTES);
    }
    content->cached.size = content->stored.size;
}

void content_flush(struct content *content)
{
    ARRAY_EACH (edit, content->edits)
        pages_apply(&content->stored, edit);
    forget_edits(content);
}

void content_fail_flush(struct content *content)
{
    ARRAY_EACH (edit, content->edits)
        if (edit->kind != EDIT_WRITE)
            pages_apply(&content->stored, edit);
    pages_resize(&content->stored, content->cached.size);
    drop_cache(content);
}

static void tear(struct pages *pages, const struct edit *edit, struct dice *dice)
{
    bool only_prefix = dice_one_in(dice, 3);
    int64_t end = only_prefix ? dice_between(dice, edit->position, edit->end) : edit->end;
    for (int64_t at = edit->position, next; at < end; at = next) {
        next = unit_end(at, SECTOR_BYTES, edit->end);
        if (only_prefix || !dice_one_in(dice, 3))
            pages_write(pages, edit->bytes + (at - edit->position), at, next);
    }
    if (dice_one_in(dice, 2))
        pages->size = MAX(pages->size, edit->end);
}

void content_lose_power(struct content *content, struct dice *dice, int keep_percent)
{
    if (content->edits.count == 0)
        return;
    ARRAY_EACH (edit, content->edits) {
        if (dice_below(dice, 100) < keep_percent)
            pages_apply(&content->stored, edit);
        else if (edit->kind == EDIT_WRITE && keep_percent > 0 && dice_one_in(dice, 2))
            tear(&content->stored, edit, dice);
    }
    drop_cache(content);
}

void content_free(struct content *content)
{
    forget_edits(content);
    pages_resize(&content->cached, 0);
    pages_resize(&content->stored, 0);
    ARRAY_FREE(content->cached.table);
    ARRAY_FREE(content->stored.table);
}
