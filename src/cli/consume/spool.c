#include "cli/consume/spool.h"

#include "base/disk.h"
#include "base/memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define MEMORY_MAX_BYTES (12 * MIB)
#define READ_BYTES (256 * KIB)

static const char *directory(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && chosen[0] ? chosen : "/tmp";
}

bool spool_spill(struct spool *spool, struct error *error)
{
    if (spool->bytes.size < MEMORY_MAX_BYTES)
        return true;
    if (spool->fd == 0) {
        char *path = memory_printf("%s/mq-XXXXXX", directory());
        spool->fd = mkostemp(path, O_CLOEXEC);
        if (spool->fd > 0)
            unlink(path);
        memory_free(path);
    }
    if (spool->fd < 0 || !disk_write(spool->fd, buffer_slice(&spool->bytes), spool->filed_bytes))
        return error_system(error, "cannot write a temporary file in %s", directory());
    spool->filed_bytes += (int64_t)spool->bytes.size;
    spool->bytes.size = 0;
    return true;
}

bool spool_read(struct spool *spool, struct buffer *out, struct error *error)
{
    int64_t in_file = spool->filed_bytes - spool->read_bytes;
    size_t size =
        (size_t)MIN(in_file > 0 ? in_file : (int64_t)spool->bytes.size + in_file, READ_BYTES);
    if (in_file <= 0)
        buffer_append(out, slice_make(buffer_slice(&spool->bytes).data - in_file, size));
    else if (disk_read(spool->fd, buffer_extend(out, size), size, spool->read_bytes) !=
             (ssize_t)size)
        return error_system(error, "cannot read a temporary file in %s", directory());
    spool->read_bytes += (int64_t)size;
    return true;
}

void spool_free(struct spool *spool)
{
    if (spool->fd > 0)
        close(spool->fd);
    buffer_free(&spool->bytes);
    *spool = (struct spool){0};
}
