/* Records one after another, and then zeros: space set aside, so that a topic
 * can be deleted and a broker can start when the disk is full. */
#include "cluster/state_store.h"

#include "base/disk.h"
#include "base/file.h"
#include "cluster/messages.h"

#include <errno.h>

#define SPARE_BYTES (256 * KIB)

struct state_file {
    struct state_store store;
    struct path path;
    int fd; /* -1 until there is something to append to */
    int lock;
    int64_t end;
    int64_t size;
    bool has_junk; /* a torn record follows the end */
};

static void close_fd(struct state_file *file)
{
    if (file->fd >= 0)
        disk_close(file->fd);
    file->fd = -1;
}

/* Takes a record off `rest` if a sound one is there. */
static bool take_record(struct slice *rest, struct error *error)
{
    struct arena arena = {0};
    struct cluster_change change;
    bool sound = stored_decode(&messages_stored_change, rest, &change, &arena, error);
    arena_free(&arena);
    return sound;
}

/* An append is flushed before the next, so only the last can be torn. */
static bool any_record_in(struct slice bytes)
{
    const char *magic = messages_stored_change.magic;
    for (const uint8_t *found; (found = memmem(bytes.data, bytes.size, magic, strlen(magic)));) {
        bytes = slice_after(bytes, (size_t)(found - bytes.data));
        struct error ignored;
        if (take_record(&bytes, &ignored))
            return true;
        bytes = slice_after(bytes, 1);
    }
    return false;
}

static bool load(struct state_store *store, struct buffer *records, struct error *error)
{
    struct state_file *file = (struct state_file *)store;
    close_fd(file);
    file->end = file->size = 0;
    size_t start = records->size;
    if (!file_read(file->path.text, GIB, records, error))
        return error->number == ENOENT;

    struct slice contents = slice_after(buffer_slice(records), start);
    struct slice rest = contents;
    while (take_record(&rest, error))
        continue;
    size_t end = contents.size - rest.size;
    if (error->kind != ERROR_DATA)
        return error_wrap(error, "cannot use %s", file->path.text);
    if (end == 0 || any_record_in(rest))
        return error_set(error, ERROR_DATA, "%s is damaged at byte %zu", file->path.text, end);
    file->has_junk =
        rest.size > 0 && (rest.data[0] || memcmp(rest.data, rest.data + 1, rest.size - 1));
    file->end = (int64_t)end;
    file->size = (int64_t)contents.size;
    records->size = start + end;

    /* A killed process may have left its last record, or its last rename, in the cache alone. */
    return file_flush(file->path.text, error) &&
           file_flush_directory(path_parent(file->path.text).text, error);
}

static bool compact(struct state_store *store, struct slice record, struct error *error)
{
    struct state_file *file = (struct state_file *)store;
    if (!file_replace(file->path.text, record, error))
        return false;
    close_fd(file);
    file->end = file->size = (int64_t)record.size;
    file->has_junk = false;
    return true;
}

static bool flush(struct state_file *file, struct error *error)
{
    if (disk_flush(file->fd))
        return true;
    error_system(error, "cannot flush %s", file->path.text);
    error->number = 0; /* even for want of space, this one must not be tried again */
    return false;
}

static bool append_one(struct state_file *file, struct slice record, struct error *error)
{
    if (file->end == 0)
        return compact(&file->store, record, error);
    if (file->fd < 0 && (file->fd = disk_open(file->path.text, DISK_WRITE)) < 0)
        return error_system(error, "cannot open %s", file->path.text);
    if (file->has_junk) {
        if (!disk_truncate(file->fd, file->end))
            return error_system(error, "cannot cut %s", file->path.text);
        if (!flush(file, error))
            return false;
        file->size = file->end;
        file->has_junk = false;
    }
    int64_t end = file->end + (int64_t)record.size;
    int64_t spare = SPARE_BYTES + 2 * (int64_t)record.size;
    if (end + spare > file->size && disk_allocate(file->fd, end + 2 * spare))
        file->size = end + 2 * spare;
    file->has_junk = true; /* a broker goes on after a failure, and must leave no hole */
    if (!disk_write(file->fd, record, file->end))
        return error_system(error, "cannot write %s", file->path.text);
    if (!flush(file, error))
        return false;
    file->has_junk = false;
    file->end = end;
    return true;
}

static bool append(struct state_store *store, struct slice records, struct error *error)
{
    while (records.size > 0) {
        size_t size = stored_claimed_size(&messages_stored_change, records);
        if (!append_one((struct state_file *)store, slice_make(records.data, size), error))
            return false;
        records = slice_after(records, size);
    }
    return true;
}

static void close_store(struct state_store *store)
{
    struct state_file *file = (struct state_file *)store;
    close_fd(file);
    if (file->lock >= 0)
        disk_close(file->lock);
    memory_free(file);
}

struct state_store *state_file_open(const char *path, int lock)
{
    struct state_file *file = MEMORY_NEW(struct state_file);
    file->store = (struct state_store){NULL, load, append, compact, close_store};
    file->path = path_format("%s", path);
    file->fd = -1;
    file->lock = lock;
    return &file->store;
}
