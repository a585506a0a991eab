#include "base/file.h"

#include "base/disk.h"

#include <assert.h>
#include <errno.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

struct path path_format(const char *text, ...)
{
    struct path path;
    va_list arguments;
    va_start(arguments, text);
    int length = vsnprintf(path.text, sizeof path.text, text, arguments);
    va_end(arguments);
    assert(length >= 0 && (size_t)length < sizeof path.text);
    return path;
}

struct path path_parent(const char *path)
{
    struct path copy = path_format("%s", path);
    return path_format("%s", dirname(copy.text));
}

bool file_check_root(const char *directory, struct error *error)
{
    size_t length = strlen(directory);
    return (length > 0 && length <= PATH_ROOT_MAX) ||
           error_set(error, ERROR_USAGE, "a directory's path must have 1 to %d bytes",
                     PATH_ROOT_MAX);
}

static void add_name(void *owner, const char *name)
{
    struct file_names *list = owner;
    *ARRAY_PUSH(list->names) = slice_to_string(slice_text(name));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool file_list(const char *directory, struct file_names *list, struct error *error)
{
    *list = (struct file_names){0};
    if (!disk_list(directory, add_name, list))
        return error_system(error, "cannot list %s", directory);
    if (list->names.count > 1)
        qsort(list->names.items, (size_t)list->names.count, sizeof(char *), compare_names);
    return true;
}

void file_names_free(struct file_names *list)
{
    ARRAY_EACH (name, list->names)
        memory_free(*name);
    ARRAY_FREE(list->names);
}

bool file_read(const char *path, int64_t max_bytes, struct buffer *contents, struct error *error)
{
    int fd = disk_open(path, DISK_READ);
    if (fd < 0)
        return error_system(error, "cannot open %s", path);
    int64_t size = disk_size(fd);
    ssize_t count = -1;
    if (size > max_bytes)
        errno = EFBIG;
    else if (size >= 0)
        count = disk_read(fd, buffer_reserve(contents, (size_t)size), (size_t)size, 0);
    disk_close(fd);
    if (count < 0)
        return error_system(error, "cannot read %s", path);
    contents->size += (size_t)count;
    return true;
}

struct slice file_read_fact(const char *path, char *line, int size)
{
    FILE *file = fopen(path, "re");
    bool read = file && fgets(line, size, file);
    if (file)
        fclose(file);
    return slice_trim(slice_text(read ? line : ""));
}

static bool write_whole(const char *path, struct slice contents, bool to_flush, struct error *error)
{
    int fd = disk_open(path, DISK_REPLACE);
    if (fd < 0)
        return error_system(error, "cannot create %s", path);
    bool written = disk_write(fd, contents, 0);
    if (written && to_flush)
        disk_start_flush(fd);
    disk_close(fd);
    if (!written) {
        error_system(error, "cannot write %s", path);
        disk_remove(path);
    }
    return written;
}

bool file_write(const char *path, struct slice contents, struct error *error)
{
    return write_whole(path, contents, false, error);
}

static struct path draft_of(const char *path)
{
    return path_format("%s.new", path);
}

bool file_draft(const char *path, struct slice contents, struct error *error)
{
    return write_whole(draft_of(path).text, contents, true, error);
}

bool file_adopt_draft(const char *path, struct error *error)
{
    struct path draft = draft_of(path);
    if (!file_flush(draft.text, error)) {
        disk_remove(draft.text);
        return false;
    }
    return disk_rename(draft.text, path) || error_system(error, "cannot rename %s", draft.text);
}

bool file_replace(const char *path, struct slice contents, struct error *error)
{
    return file_draft(path, contents, error) && file_adopt_draft(path, error) &&
           file_flush_directory(path_parent(path).text, error);
}

bool file_flush(const char *path, struct error *error)
{
    int fd = disk_open(path, DISK_READ);
    if (fd < 0)
        return error_system(error, "cannot open %s", path);
    bool flushed = disk_flush(fd);
    disk_close(fd);
    return flushed || error_system(error, "cannot flush %s", path);
}

bool file_flush_directory(const char *path, struct error *error)
{
    return disk_flush_directory(path) || error_system(error, "cannot flush %s", path);
}

bool file_make_directories(const char *path, struct error *error)
{
    struct path parent = path_parent(path);
    if (disk_size_of(path) >= 0) {
        /* Whoever made it may have been killed before the flush. A parent that cannot be flushed
         * at all, such as an unreadable /home, is not one that was made here. */
        return disk_flush_directory(parent.text) || errno != EIO ||
               error_system(error, "cannot flush %s", parent.text);
    }
    if (errno == ENOENT && !file_make_directories(parent.text, error))
        return false;
    if (!disk_make_directory(path) && errno != EEXIST)
        return error_system(error, "cannot create %s", path);
    return file_flush_directory(parent.text, error);
}

bool file_remove_tree(const char *path, struct error *error)
{
    if (disk_remove(path) || errno == ENOENT)
        return true;
    if (errno != ENOTEMPTY)
        return error_system(error, "cannot remove %s", path);
    struct file_names list;
    bool emptied = file_list(path, &list, error);
    ARRAY_EACH (name, list.names)
        emptied = emptied && file_remove_tree(path_format("%s/%s", path, *name).text, error);
    file_names_free(&list);
    return emptied && (disk_remove(path) || error_system(error, "cannot remove %s", path));
}

int file_lock_directory(const char *directory, struct error *error)
{
    struct path path = path_format("%s/lock", directory);
    int fd = disk_open(path.text, DISK_CREATE);
    if (fd < 0) {
        error_system(error, "cannot open %s", path.text);
        return -1;
    }
    if (disk_lock(fd))
        return fd;
    if (errno == EWOULDBLOCK)
        error_set(error, ERROR_RETRY, "%s is in use by another mq process; stop that one first",
                  directory);
    else
        error_system(error, "cannot lock %s", path.text);
    disk_close(fd);
    return -1;
}

void file_allow_many(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}
