/* Reading the journal at a start, and telling a torn last block from damage. */
#include "log/journal.h"

#include "base/disk.h"
#include "log/plausible.h"
#include "log/window.h"
#include "record/checksum.h"

#include <errno.h>

/* One of the two files, and the generation found in it. */
struct reader {
    struct path path;
    struct window window;
    struct journal_block last; /* its generation is 0 if the file has no block */
    int64_t end;               /* of the last block */
    struct buffer copy;        /* of a block that is being mended */
    bool mended;
    bool damaged;
};

struct visit {
    struct journal *journal;
    journal_visitor *visitor;
    void *owner;
};

static bool read_entry(struct cursor *entries, struct journal_record *record)
{
    struct error ignored;
    if (!wire_decode(journal_entry_type(), &record->entry, STORED_FORMAT, entries, NULL, &ignored))
        return false;
    if (record->entry.kind == JOURNAL_NOTE)
        return wire_decode(log_note_type(), &record->note, STORED_FORMAT, entries, NULL, &ignored);
    if (record->entry.kind == JOURNAL_EXTENT)
        return wire_decode(journal_extent_type(), &record->extent, STORED_FORMAT, entries, NULL,
                           &ignored);
    return record->entry.kind == JOURNAL_DELETE;
}

static bool visit_entries(const struct visit *visit, struct slice bytes)
{
    for (struct cursor entries = cursor_over(bytes); !cursor_finished(&entries);) {
        struct journal_record record;
        if (!read_entry(&entries, &record) || !plausible_record(&record))
            return false;
        visit->journal->sequence = MAX(visit->journal->sequence, record.entry.sequence);
        visit->visitor(visit->owner, &record);
    }
    return true;
}

/* Reads the block at `position` as if it had that header, and returns its size or 0. */
static size_t read_as(struct reader *reader, int64_t position, struct slice header, bool undo_flip,
                      struct journal_block *block)
{
    size_t size = stored_claimed_size(&format_journal, header);
    if (size == 0 || position + (int64_t)size > reader->window.limit)
        return 0;
    struct slice found = window_at(&reader->window, position, size);
    if (found.size < size)
        return 0;
    reader->copy.size = 0;
    buffer_append(&reader->copy, slice_make(found.data, size));
    memcpy(reader->copy.data, header.data, header.size);
    struct slice bytes = buffer_slice(&reader->copy);
    bool sound = (!undo_flip || stored_undo_flip(reader->copy.data, size)) &&
                 stored_decode(&format_journal, &bytes, block, NULL, &(struct error){0}) &&
                 (uint32_t)block->second_checksum == checksum_second_of(block->entries);
    return sound ? size : 0;
}

/* The same for a block that has one bit wrong, wherever. The file stays as it is. */
static size_t read_mended(struct reader *reader, int64_t position, struct journal_block *block)
{
    uint8_t header[STORED_HEADER_BYTES];
    struct slice found = window_at(&reader->window, position, sizeof header);
    if (found.size < sizeof header)
        return 0;
    memcpy(header, found.data, sizeof header);
    size_t size = read_as(reader, position, SLICE_OF(header), true, block);
    for (size_t bit = 0; size == 0 && bit < 8 * sizeof header; bit++) {
        header[bit / 8] ^= (uint8_t)(1 << bit % 8);
        size = read_as(reader, position, SLICE_OF(header), false, block);
        header[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    return size;
}

/* Goes through the blocks that share the first one's salt, from the file's start to `limit`. */
static bool read_blocks(struct reader *reader, int64_t limit, bool first_only,
                        const struct visit *visit, struct error *error)
{
    reader->end = 0;
    for (int64_t position = 0; position < limit;) {
        struct slice bytes = window_at(&reader->window, position, STORED_HEADER_BYTES);
        size_t size = stored_claimed_size(&format_journal, bytes);
        if (size > 0)
            bytes = window_at(&reader->window, position, size);
        if ((errno = reader->window.error_number) != 0)
            return error_system(error, "cannot read %s", reader->path.text);

        struct journal_block block;
        bool valid = size > 0 && stored_decode(&format_journal, &bytes, &block, NULL, error);
        if (size > 0 && !valid && error->kind != ERROR_DATA && position == 0)
            return error_wrap(error, "cannot use %s", reader->path.text);
        bool mended =
            !valid && position == reader->end && (size = read_mended(reader, position, &block)) > 0;
        if (!(valid || mended) || !plausible_block(&block) ||
            (reader->last.generation > 0 && block.salt != reader->last.salt)) {
            position += JOURNAL_SECTOR_BYTES;
            continue;
        }
        reader->damaged |= position != reader->end || block.file_size > reader->window.limit;
        reader->damaged |= visit && !visit_entries(visit, block.entries);
        reader->mended |= mended && visit;
        reader->last = block;
        reader->end = position += roundup((int64_t)size, JOURNAL_SECTOR_BYTES);
        if (first_only)
            break;
    }
    return true;
}

static bool open_reader(struct reader *reader, struct error *error)
{
    struct window *window = &reader->window;
    window->fd = disk_open(reader->path.text, DISK_READ);
    if (window->fd < 0)
        return errno == ENOENT || error_system(error, "cannot open %s", reader->path.text);
    window->limit = disk_size(window->fd);
    return read_blocks(reader, window->limit, true, NULL, error);
}

static bool replay(struct reader readers[2], const struct visit *visit, struct error *error)
{
    if (!open_reader(&readers[0], error) || !open_reader(&readers[1], error))
        return false;
    bool second_is_newer = readers[1].last.generation > readers[0].last.generation;
    struct reader *newer = &readers[second_is_newer];
    struct reader *older = &readers[!second_is_newer];

    /* Only the newer file's last block can say whether the older one is needed. */
    if (!read_blocks(newer, newer->window.limit, false, NULL, error))
        return false;
    bool damaged = newer->last.generation == 0 || older->window.limit < JOURNAL_GROWTH_BYTES;
    if (!newer->last.settled) {
        bool precedes = older->last.generation == newer->last.generation - 1;
        if (precedes && !read_blocks(older, older->window.limit, false, visit, error))
            return false;
        damaged |= !precedes || older->damaged;
    }
    if (!read_blocks(newer, newer->end, false, visit, error))
        return false;

    struct journal *journal = visit->journal;
    journal->generation = newer->last.generation;
    journal->salt = newer->last.salt;
    journal->position = newer->end;
    journal->settled = newer->last.settled;
    journal->mended = newer->mended || older->mended;
    journal->damaged = damaged || newer->damaged;
    journal->closed = newer->last.closed && !journal->damaged;
    return true;
}

bool journal_replay(struct journal *journal, const char *directory, journal_visitor *visit,
                    void *owner, struct error *error)
{
    struct reader readers[2];
    for (int i = 0; i < 2; i++)
        readers[i] = (struct reader){.path = journal_path(directory, i), .window.fd = -1};
    bool replayed = replay(readers, &(struct visit){journal, visit, owner}, error);
    for (int i = 0; i < 2; i++) {
        window_close(&readers[i].window);
        buffer_free(&readers[i].copy);
    }
    return replayed;
}
