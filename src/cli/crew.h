/* Sealing or opening many small values at once, on several cores. For a log line the cipher
 * takes several times as long as all else that a tool does. A zeroed crew is ready. */
#pragma once

#include "base/array.h"
#include "base/loop.h"
#include "record/seal.h"

/* The loop's own thread, and three of its threads for computing. */
#define CREW_HANDS 4

enum crew_work { CREW_SEAL, CREW_OPEN };

struct crew_item {
    struct record record; /* a copy */
    int32_t partition;    /* for the caller */
    struct slice result;  /* the new value; null if it is null or cannot be opened */
};

struct crew {
    ARRAY(struct crew_item) items;
    struct buffer bytes;
    struct seal *seals[CREW_HANDS];
};

void crew_free(struct crew *crew);

/* Adds an item, unless there is no room. A large record never has any. */
bool crew_add(struct crew *crew, const struct record *record, int32_t partition);

/* Sets each item's result, and runs the loop while it waits. The seal must always be the same. */
void crew_run(struct crew *crew, enum crew_work work, const struct seal *seal, struct loop *loop);

static inline void crew_clear(struct crew *crew)
{
    crew->items.count = 0;
    crew->bytes.size = 0;
}
