/* What mq-consume --output keeps in the note of each of its group's positions. At rest that is
 *
 *     mq-output host=web1
 *
 * Before an append it commits the old position with an intent, which says what is about to be
 * written and where. One append has a piece from each of several partitions, end to end. */
#pragma once

#include "base/arena.h"

/* So many bytes before the append tell its file, or a copy of that, from any other. */
#define INTENT_PRINT_BYTES 4096

/* The file, as it was just before. */
struct intent_target {
    uint64_t inode;
    int64_t since_ns; /* earlier rotations were last changed by then, and this file no earlier */
    int64_t length;
    uint64_t print; /* the sum of its last bytes */
};

struct intent {
    struct intent_target target;
    int64_t to;    /* the position, once the piece is written */
    int64_t start; /* counted from `length`; negative if so many bytes are in an earlier file */
    int64_t size;
    uint64_t sum;
};

uint64_t intent_sum(struct slice bytes);

/* With no intent, the note at rest. */
struct slice intent_format(const struct intent *intent, const char *host, struct arena *arena);

/* The host that wrote the note; null if it is not one of these. */
struct slice intent_host(struct slice note);

/* False if the note holds no intent. */
bool intent_parse(struct slice note, struct intent *intent);
