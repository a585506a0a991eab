#include "cli/consume/outfile.h"

#include "base/clock.h"
#include "base/disk.h"
#include "base/notice.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* For logrotate to make the next file, and for a writer that was killed to let go of its lock. */
#define PATIENCE_MS 250

/* The longest tick of the kernel's clock, and of a file system that keeps no fractions. */
#define TICK_MS 11
#define COARSE_TICK_MS (2 * SECOND_MS)

struct append {
    struct outfile *file;
    struct slice bytes;
    int failure_errno;
    bool finished;
};

static bool open_locked(struct outfile *file, int flags, struct error *error)
{
    int fd = open(file->path, O_RDWR | O_APPEND | O_CLOEXEC | O_NOCTTY | flags, 0666);
    if (fd < 0)
        return error_system(error, "cannot open %s", file->path);
    struct stat status = {0};
    fstat(fd, &status);
    file->fd = fd;
    file->target = (struct intent_target){.inode = status.st_ino};
    if (!S_ISREG(status.st_mode))
        return error_set(error, ERROR_FAILED, "%s is not a regular file", file->path);
    for (int waited_ms = 0; !disk_lock(fd); waited_ms += TICK_MS) {
        if (errno != EWOULDBLOCK)
            return error_system(error, "cannot lock %s", file->path);
        if (waited_ms > PATIENCE_MS)
            return error_set(error, ERROR_RETRY, "another process is writing to %s", file->path);
        client_rest(file->client, TICK_MS);
    }
    char *resolved = realpath(file->path, NULL);
    const char *path = resolved ? resolved : file->path;
    bool flushed =
        file_check_root(path, error) && file_flush_directory(path_parent(path).text, error);
    free(resolved);
    return flushed;
}

bool outfile_open(struct outfile *file, struct error *error)
{
    return open_locked(file, O_CREAT, error);
}

bool outfile_open_existing(struct outfile *file, struct error *error)
{
    return open_locked(file, 0, error);
}

void outfile_close(struct outfile *file)
{
    if (file->fd > 0)
        close(file->fd);
    file->fd = 0;
}

static bool follow_name(struct outfile *file, struct error *error)
{
    struct stat named;
    struct stat opened;
    bool there = stat(file->path, &named) == 0;
    if (there && fstat(file->fd, &opened) == 0 && named.st_ino == opened.st_ino &&
        named.st_dev == opened.st_dev)
        return true;
    for (int waited_ms = 0; !there && waited_ms < PATIENCE_MS; waited_ms += TICK_MS) {
        client_rest(file->client, TICK_MS);
        there = access(file->path, F_OK) == 0;
    }
    outfile_close(file);
    return outfile_open(file, error);
}

/* Draws a line in time between earlier rotations and whatever we write from now on, so that an
 * old file with the same lines in it is not taken for ours. */
static bool stamp(struct outfile *file, struct error *error)
{
    struct stat status;
    if (futimens(file->fd, NULL) != 0 || fsync(file->fd) != 0 || fstat(file->fd, &status) != 0)
        return error_system(error, "cannot touch %s", file->path);
    file->target.since_ns = outfile_changed_ns(&status);
    client_rest(file->client, status.st_mtim.tv_nsec == 0 ? COARSE_TICK_MS : TICK_MS);
    return true;
}

bool outfile_aim(struct outfile *file, struct error *error)
{
    struct intent_target *target = &file->target;
    if (!follow_name(file, error))
        return false;
    bool truncated = disk_size(file->fd) < target->length;
    if (truncated)
        notice("%s was truncated, which loses whatever was appended after its copy was made; "
               "rotate it by renaming",
               file->path);
    if ((target->since_ns == 0 || truncated) && !stamp(file, error))
        return false;
    uint8_t last[INTENT_PRINT_BYTES];
    target->length = disk_size(file->fd);
    int64_t from = MAX(target->length - INTENT_PRINT_BYTES, 0);
    ssize_t count =
        target->length < 0 ? -1 : disk_read(file->fd, last, (size_t)(target->length - from), from);
    if (count < 0)
        return error_system(error, "cannot read %s", file->path);
    target->print = intent_sum(slice_make(last, (size_t)count));
    return count == target->length - from || outfile_aim(file, error);
}

/* With O_APPEND, the position is ignored. */
static void write_and_flush(void *owner)
{
    struct append *append = owner;
    if (!disk_write(append->file->fd, append->bytes, 0) || !disk_flush(append->file->fd))
        append->failure_errno = errno;
}

static void on_appended(void *owner)
{
    struct append *append = owner;
    append->finished = true;
    loop_stop(append->file->client->loop);
}

bool outfile_append(struct outfile *file, struct slice bytes, struct error *error)
{
    struct append append = {.file = file, .bytes = bytes};
    job_submit(file->client->loop, LANE_COMMIT, write_and_flush, on_appended, &append);
    while (!append.finished)
        client_wait(file->client, CLIENT_NO_LIMIT);
    errno = append.failure_errno;
    return errno == 0 || error_system(error, "cannot write to %s", file->path);
}

bool outfile_has_grown(struct outfile *file, int64_t size_bytes)
{
    struct stat status;
    file->target.length += size_bytes;
    return fstat(file->fd, &status) == 0 && status.st_nlink > 0 &&
           status.st_size == file->target.length;
}
