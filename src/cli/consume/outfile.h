/* The file that mq-consume --output appends to: locked, flushed, and followed through rotation. */
#pragma once

#include "base/file.h"
#include "cli/consume/intent.h"
#include "client/client.h"

#include <sys/stat.h>

/* Set the first two members and zero the rest. */
struct outfile {
    struct client *client;
    const char *path;

    int fd; /* 0 if it is not open */
    struct intent_target target;
};

/* Opens the file, or creates it. If another process has it, the error is ERROR_RETRY. */
bool outfile_open(struct outfile *file, struct error *error);

/* The same for a file that must be there: a rotated one. */
bool outfile_open_existing(struct outfile *file, struct error *error);

void outfile_close(struct outfile *file);

/* Brings `target` up to date for an append, with the file that has the name by now. */
bool outfile_aim(struct outfile *file, struct error *error);

/* Appends and flushes, while the loop goes on. With no bytes it only flushes. */
bool outfile_append(struct outfile *file, struct slice bytes, struct error *error);

/* Counts an append in, and tells whether the file has grown by just that and still has a name. */
bool outfile_has_grown(struct outfile *file, int64_t size_bytes);

static inline int64_t outfile_changed_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec * INT64_C(1000000000) + status->st_mtim.tv_nsec;
}
