#include "log/journal.h"

#include "base/disk.h"
#include "base/random.h"
#include "record/checksum.h"

#define MARGIN_BYTES (256 * KIB)

/* A small block is followed by zeros up to a multiple of this, so that the next
 * ones land on sectors that the file system has no more to record about. */
#define WRITE_AHEAD_BYTES (256 * KIB)
#define SMALL_BLOCK_BYTES (32 * KIB)

struct path journal_path(const char *directory, int64_t generation)
{
    return path_format("%s/journal.%d", directory, (int)(generation % 2));
}

static struct journal_file *current_file(struct journal *journal)
{
    return &journal->files[journal->generation % 2];
}

static bool open_file(struct journal_file *file, const char *path, struct error *error)
{
    file->fd = disk_open(path, DISK_CREATE);
    if (file->fd < 0 || (file->size = disk_size(file->fd)) < 0)
        return error_system(error, "cannot open %s", path);
    if (file->size < JOURNAL_GROWTH_BYTES) {
        if (!disk_allocate(file->fd, JOURNAL_GROWTH_BYTES))
            return error_system(error, "cannot set space aside for %s", path);
        file->size = JOURNAL_GROWTH_BYTES;
    }
    file->flushed_size = file->size;
    return disk_flush(file->fd) || error_system(error, "cannot flush %s", path);
}

bool journal_open(struct journal *journal, const char *directory, struct error *error)
{
    if (journal->generation == 0) {
        journal->settled = true;
        journal_switch(journal);
        journal->settled = true;
    }
    journal->closed = false;
    for (int i = 0; i < 2; i++)
        if (!open_file(&journal->files[i], journal_path(directory, i).text, error))
            return false;
    return file_flush_directory(directory, error);
}

void journal_free(struct journal *journal)
{
    for (int i = 0; i < 2; i++)
        if (journal->files[i].fd >= 0)
            disk_close(journal->files[i].fd);
    buffer_free(&journal->entries);
}

bool journal_reserve(struct journal *journal, size_t size, struct error *error)
{
    struct journal_file *file = current_file(journal);
    int64_t needed = journal->position + (int64_t)(journal->entries.size + size) + MARGIN_BYTES;
    if (needed <= file->size)
        return true;
    needed = roundup(needed, JOURNAL_GROWTH_BYTES);
    if (!disk_allocate(file->fd, needed))
        return error_system(error, "cannot extend the journal");
    file->size = needed;
    return true;
}

void journal_add(struct journal *journal, enum journal_kind kind, struct log_id id,
                 const void *body)
{
    struct journal_entry entry = {(int8_t)kind, ++journal->sequence, id.topic_id, id.partition};
    wire_encode_flat(journal_entry_type(), &entry, STORED_FORMAT, &journal->entries);
    if (kind != JOURNAL_DELETE)
        wire_encode_flat(kind == JOURNAL_NOTE ? log_note_type() : journal_extent_type(), body,
                         STORED_FORMAT, &journal->entries);
}

void journal_switch(struct journal *journal)
{
    assert(journal->settled);
    journal->generation++;
    random_fill(&journal->salt, sizeof journal->salt);
    journal->position = 0;
    journal->settled = false;
}

void journal_seal(struct journal *journal, struct journal_write *write)
{
    struct journal_file *file = current_file(journal);
    struct journal_block block = {
        .generation = journal->generation,
        .salt = journal->salt,
        .file_size = file->flushed_size,
        .settled = journal->settled,
        .closed = journal->closed,
        .entries = buffer_slice(&journal->entries),
        .second_checksum = (int32_t)checksum_second_of(buffer_slice(&journal->entries)),
    };
    write->bytes.size = 0;
    stored_encode(&format_journal, &block, &write->bytes);
    journal->ends_in_entries = journal->entries.size > 0;
    journal->entries.size = 0;

    int64_t size = (int64_t)write->bytes.size;
    write->file = file;
    write->file_size = file->size;
    write->position = journal->position;
    journal->position += roundup(size, JOURNAL_SECTOR_BYTES);

    int64_t end = journal->position;
    if (end > file->written_to && size < SMALL_BLOCK_BYTES)
        end = MAX(end, MIN(roundup(end, WRITE_AHEAD_BYTES), file->size));
    file->written_to = MAX(file->written_to, end);
    size_t padding = (size_t)(end - write->position - size);
    memset(buffer_extend(&write->bytes, padding), 0, padding);
}
