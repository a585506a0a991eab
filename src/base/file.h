/* Whole files and directory trees, through disk.h. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

/* A path by value, so that jobs can carry one. */
struct path {
    char text[1024];
};

/* What a data directory's own path may take of that. */
#define PATH_ROOT_MAX 640
bool file_check_root(const char *directory, struct error *error);

PRINTF_LIKE(1, 2) struct path path_format(const char *text, ...);
struct path path_parent(const char *path);

struct file_names {
    ARRAY(char *) names;
};

/* The names in a directory, sorted. Free them also after a failure. */
bool file_list(const char *directory, struct file_names *list, struct error *error);
void file_names_free(struct file_names *list);

/* Appends the file to `contents`. One larger than `max_bytes` is an error. */
bool file_read(const char *path, int64_t max_bytes, struct buffer *contents, struct error *error);

/* The first line of a file under /proc, trimmed; empty if it cannot be read. */
struct slice file_read_fact(const char *path, char *line, int size);

/* Writes a file that can be made again, with no care for crashes. */
bool file_write(const char *path, struct slice contents, struct error *error);

/* After a crash at any moment the file holds the old contents or the new. */
bool file_replace(const char *path, struct slice contents, struct error *error);

/* The same in three steps, of which the last is to flush the directory. Files that take each step
 * together share the file system's waits. */
bool file_draft(const char *path, struct slice contents, struct error *error);
bool file_adopt_draft(const char *path, struct error *error);

bool file_flush(const char *path, struct error *error);
bool file_flush_directory(const char *path, struct error *error);

/* As `mkdir -p`, and what it makes survives a crash. */
bool file_make_directories(const char *path, struct error *error);

/* As `rm -rf`. */
bool file_remove_tree(const char *path, struct error *error);

/* Takes the lock that keeps a second process out of `directory`, and returns the
 * descriptor that holds it. If one is there already, the error is ERROR_RETRY. */
int file_lock_directory(const char *directory, struct error *error);

/* Raises the limit on open files as far as it goes. */
void file_allow_many(void);
