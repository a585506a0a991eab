#include "cli/produce/content.h"

#include "cli/produce/expander.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define LOOK_BACK_BYTES (64 * KIB)
#define HOLE_STEP_BYTES (16 * KIB)

static int64_t nanoseconds(struct statx_timestamp time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

bool content_stamp(int fd, const char *path, struct content_stamp *stamp)
{
    struct statx status;
    if (statx(path ? AT_FDCWD : fd, path ? path : "", path ? 0 : AT_EMPTY_PATH,
              STATX_BASIC_STATS | STATX_BTIME, &status) != 0)
        return false;
    *stamp = (struct content_stamp){
        .device = (int64_t)makedev(status.stx_dev_major, status.stx_dev_minor),
        .inode = (int64_t)status.stx_ino,
        .born_ns = status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : 0,
        .size = (int64_t)status.stx_size,
        .modified_ns = nanoseconds(status.stx_mtime),
        .changed_ns = nanoseconds(status.stx_ctime),
        .regular = S_ISREG(status.stx_mode)};
    return true;
}

static size_t read_plain(struct content *content, int64_t from, size_t size, struct buffer *out)
{
    size_t done = 0;
    for (ssize_t count = 1; done < size && count > 0;) {
        count = TEMP_FAILURE_RETRY(
            pread(content->fd, buffer_reserve(out, size - done), size - done, from + (off_t)done));
        if (count < 0)
            content->failed = !error_system(&content->failure, "read failed");
        out->size += (size_t)MAX(count, 0);
        done += (size_t)MAX(count, 0);
    }
    return done;
}

static int64_t unpacked_end(const struct content *content)
{
    return content->unpacked_from + (int64_t)content->unpacked.size;
}

/* False at the end. */
static bool unpack_more(struct content *content)
{
    if (content->expander == NULL) {
        lseek(content->fd, 0, SEEK_SET);
        content->expander = expander_open(content->loop, content->fd, content->packed);
        content->failed = false;
    }
    size_t stale = content->unpacked.size - MIN(content->unpacked.size, (size_t)LOOK_BACK_BYTES);
    if (stale > 0)
        buffer_discard(&content->unpacked, stale);
    content->unpacked_from += (int64_t)stale;
    size_t before = content->unpacked.size;
    content->failed = !expander_read(content->expander, &content->unpacked, &content->failure);
    return content->unpacked.size > before;
}

static size_t read_packed(struct content *content, int64_t from, size_t size, struct buffer *out)
{
    if (from < content->unpacked_from)
        content_rest(content);
    size_t done = 0;
    while (done < size) {
        int64_t at = from + (int64_t)done;
        if (at < unpacked_end(content)) {
            size_t count = MIN(size - done, (size_t)(unpacked_end(content) - at));
            buffer_append(
                out, slice_make(content->unpacked.data + (at - content->unpacked_from), count));
            done += count;
        } else if (!unpack_more(content)) {
            break;
        }
    }
    return done;
}

size_t content_read(struct content *content, int64_t from, size_t size, struct buffer *out)
{
    return (content->packed ? read_packed : read_plain)(content, from, size, out);
}

int64_t content_measure(struct content *content)
{
    if (!content->packed)
        return MAX(lseek(content->fd, 0, SEEK_END), 0);
    while (unpack_more(content))
        continue;
    return unpacked_end(content);
}

bool content_claims_size(struct content *content, int64_t size)
{
    if (!content->packed->ends_with_size) {
        if (content->whole_size == 0) {
            int64_t measured = content_measure(content);
            content->whole_size = content->failed ? -1 : measured;
            content_rest(content);
        }
        return content->whole_size == size;
    }
    struct stat status;
    uint32_t low_bits;
    return fstat(content->fd, &status) == 0 &&
           pread(content->fd, &low_bits, sizeof low_bits,
                 status.st_size - (off_t)sizeof low_bits) == sizeof low_bits &&
           le32toh(low_bits) == (uint32_t)size;
}

int64_t content_skip_hole(struct content *content, int64_t from)
{
    if (!content->packed)
        from = MAX(lseek(content->fd, from, SEEK_DATA), from);
    struct buffer bytes = {0};
    size_t zeros;
    do {
        bytes.size = 0;
        content_read(content, from, HOLE_STEP_BYTES, &bytes);
        for (zeros = 0; zeros < bytes.size && bytes.data[zeros] == 0;)
            zeros++;
        from += (int64_t)zeros;
    } while (zeros == HOLE_STEP_BYTES);
    buffer_free(&bytes);
    return from;
}

void content_rest(struct content *content)
{
    expander_close(content->expander);
    content->expander = NULL;
    buffer_free(&content->unpacked);
    content->unpacked_from = 0;
}

void content_close(struct content *content)
{
    content_rest(content);
    if (content->fd >= 0)
        close(content->fd);
    content->fd = -1;
}
