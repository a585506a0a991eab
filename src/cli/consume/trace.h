/* Finding how much of an interrupted append was written, wherever its file has gone since: under
 * its name, renamed within its directory, or copied or compressed to a rotated name. */
#pragma once

#include "base/file.h"
#include "base/loop.h"
#include "cli/consume/intent.h"

/* Set the first block and zero the rest. */
struct trace {
    struct loop *loop;
    const char *path;
    struct intent_target target;
    int64_t size_bytes; /* of the whole append */

    /* Tells whether the append began with these bytes. */
    bool (*judge)(void *owner, struct slice bytes, bool *fits, struct error *error);
    void *owner;

    struct path site; /* the file that has them */
    uint64_t inode;
    bool packed;
    int64_t written_bytes;
};

/* Where it cannot tell, the error is ERROR_DATA. */
bool trace_find(struct trace *trace, struct error *error);
