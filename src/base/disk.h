/* Every system call that touches stored data. Tests link their own, which drops
 * and tears what was not flushed and can make any call fail.
 *
 * Like the calls they stand for, these return -1 or false and set errno. All
 * may be called from any thread. file.h builds on them. */
#pragma once

#include "base/slice.h"

#include <sys/types.h>

enum disk_mode {
    DISK_READ,
    DISK_WRITE,   /* reads and writes a file that exists */
    DISK_CREATE,  /* the same, and creates it if need be */
    DISK_REPLACE, /* the same, and empties it */
};

/* New files and directories are for their owner alone. */
int disk_open(const char *path, enum disk_mode mode);
void disk_close(int fd);

/* Keeps other processes out until `fd` is closed. EWOULDBLOCK if one has it. */
bool disk_lock(int fd);

int64_t disk_size(int fd);
int64_t disk_size_of(const char *path);

/* Of the file system that holds `path`: its size, and what an ordinary user can still write. */
bool disk_space(const char *path, int64_t *size_bytes, int64_t *free_bytes);

/* Reads less than `size` only at the end of the file. */
ssize_t disk_read(int fd, void *bytes, size_t size, int64_t position);

/* Reads all of `size` if that needs no waiting for the disk. */
bool disk_read_cached(int fd, void *bytes, size_t size, int64_t position);

/* On failure, part of the bytes may have been written. */
bool disk_write(int fd, struct slice bytes, int64_t position);

/* Extends the file with zeros whose space is set aside. */
bool disk_allocate(int fd, int64_t size);
bool disk_truncate(int fd, int64_t size);

/* Starts writing a file back, so that several flushes overlap. */
void disk_start_flush(int fd);

/* Never retry a failure: Linux marks the pages clean, and the retry succeeds
 * with the data lost. The cached pages are dropped, so that whoever reads the
 * file next sees what the disk really holds. */
bool disk_flush(int fd);

/* Makes the creations, renames and removals in a directory last. */
bool disk_flush_directory(const char *path);

bool disk_make_directory(const char *path);
bool disk_rename(const char *from, const char *to);

/* Removes a file or an empty directory. */
bool disk_remove(const char *path);

/* Calls `visit` with each name in a directory but "." and "..". */
bool disk_list(const char *path, void (*visit)(void *owner, const char *name), void *owner);
