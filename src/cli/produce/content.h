/* A file's bytes by their offset, unpacked if it is compressed.
 *
 * A failure is remembered, and until the caller looks it passes for the end of the file. */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"
#include "cli/produce/packing.h"

/* What changes when a file does. */
struct content_stamp {
    int64_t device;
    int64_t inode;
    int64_t born_ns; /* 0 where the file system does not tell */
    int64_t size;    /* as stored */
    int64_t modified_ns;
    int64_t changed_ns; /* by a rename too */
    bool regular;
};

/* Of `path`, or of `fd` if that is NULL. It sets errno. */
bool content_stamp(int fd, const char *path, struct content_stamp *stamp);

static inline bool content_same_file(const struct content_stamp *a, const struct content_stamp *b)
{
    return a->device == b->device && a->inode == b->inode && a->born_ns == b->born_ns;
}

/* Set the first three members and zero the rest. */
struct content {
    struct loop *loop;
    int fd;                       /* its own; or -1 */
    const struct packing *packed; /* or NULL */

    struct expander *expander;
    struct buffer unpacked; /* the latest bytes from it */
    int64_t unpacked_from;
    int64_t whole_size; /* once it has been measured for a claim; -1 if it is not whole */
    bool failed;
    struct error failure;
};

/* Appends `size` bytes, or fewer at the end, and returns how many. In a compressed file it is
 * quick to go forward or a little way back. */
size_t content_read(struct content *content, int64_t from, size_t size, struct buffer *out);

/* How many bytes there are now. A compressed file is read through. */
int64_t content_measure(struct content *content);

/* Whether a compressed file is whole, and holds so many bytes. Gzip's own word is taken for that,
 * and the others are read through. */
bool content_claims_size(struct content *content, int64_t size);

/* The offset of the first byte from `from` on that is not NUL, or else of the end. */
int64_t content_skip_hole(struct content *content, int64_t from);

/* Frees what unpacking holds. The next read starts that afresh. */
void content_rest(struct content *content);

void content_close(struct content *content);
