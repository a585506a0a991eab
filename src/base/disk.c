#include "base/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#define LARGE_WRITE_BYTES (128 << 10)

int disk_open(const char *path, enum disk_mode mode)
{
    static const int flags[] = {
        [DISK_READ] = O_RDONLY,
        [DISK_WRITE] = O_RDWR,
        [DISK_CREATE] = O_RDWR | O_CREAT,
        [DISK_REPLACE] = O_RDWR | O_CREAT | O_TRUNC,
    };
    return open(path, flags[mode] | O_CLOEXEC, 0600);
}

void disk_close(int fd)
{
    int saved = errno;
    close(fd);
    errno = saved;
}

bool disk_lock(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) == 0;
}

int64_t disk_size(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_size : -1;
}

int64_t disk_size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

ssize_t disk_read(int fd, void *bytes, size_t size, int64_t position)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = pread(fd, (char *)bytes + done, size - done, position + (off_t)done);
        if (count < 0)
            return -1;
        if (count == 0)
            break;
        done += (size_t)count;
    }
    return (ssize_t)done;
}

bool disk_read_cached(int fd, void *bytes, size_t size, int64_t position)
{
    struct iovec vector = {bytes, size};
    ssize_t count = preadv2(fd, &vector, 1, position, RWF_NOWAIT);
    if (count < 0 && errno == EOPNOTSUPP) /* tmpfs, which never waits, and overlayfs */
        count = pread(fd, bytes, size, position);
    return count == (ssize_t)size;
}

bool disk_write(int fd, struct slice bytes, int64_t position)
{
    /* One call for the whole range saves ext4 a third of the work of reserving it block by block.
     */
    if (bytes.size >= LARGE_WRITE_BYTES)
        fallocate(fd, FALLOC_FL_KEEP_SIZE, position, (off_t)bytes.size);
    while (bytes.size > 0) {
        ssize_t count = pwrite(fd, bytes.data, bytes.size, position);
        if (count < 0)
            return false;
        bytes = slice_after(bytes, (size_t)count);
        position += count;
    }
    return true;
}

bool disk_allocate(int fd, int64_t size)
{
    errno = posix_fallocate(fd, 0, size);
    return errno == 0;
}

bool disk_truncate(int fd, int64_t size)
{
    return ftruncate(fd, size) == 0;
}

void disk_start_flush(int fd)
{
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

bool disk_flush(int fd)
{
    if (fdatasync(fd) == 0)
        return true;
    int saved = errno;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    errno = saved;
    return false;
}

bool disk_flush_directory(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool flushed = fsync(fd) == 0;
    disk_close(fd);
    return flushed;
}

bool disk_make_directory(const char *path)
{
    return mkdir(path, 0700) == 0;
}

bool disk_space(const char *path, int64_t *size_bytes, int64_t *free_bytes)
{
    struct statvfs facts;
    if (statvfs(path, &facts) != 0)
        return false;
    *size_bytes = (int64_t)(facts.f_blocks * facts.f_frsize);
    *free_bytes = (int64_t)(facts.f_bavail * facts.f_frsize);
    return true;
}

bool disk_rename(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

bool disk_remove(const char *path)
{
    return remove(path) == 0;
}

bool disk_list(const char *path, void (*visit)(void *owner, const char *name), void *owner)
{
    DIR *directory = opendir(path);
    if (directory == NULL)
        return false;
    for (struct dirent *entry; errno = 0, (entry = readdir(directory));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            visit(owner, entry->d_name);
    int saved = errno;
    closedir(directory);
    errno = saved;
    return saved == 0;
}
