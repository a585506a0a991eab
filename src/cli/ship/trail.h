/* What a shipper remembers of one generation of a log, wherever rotation takes it.
 *
 * It is known by its content: the bytes at its start and those just before the position. Names
 * and inodes only decide between files that both have those. */
#pragma once

#include "cli/produce/content.h"
#include "wire/stored.h"

#define WIRE_DESCRIPTIONS "cli/ship/trail.def"
#include "wire/declare.h"

/* The most that a print covers. */
#define TRAIL_WINDOW_BYTES (4 * KIB)

enum trail_role {
    TRAIL_LIVE,    /* under its origin's name */
    TRAIL_ROTATED, /* under any other */
    TRAIL_COPY,    /* a copy of bytes that were shipped from another file */
    TRAIL_GONE,    /* in no file; remembered for a while in case it comes back */
};

extern const struct stored_kind trail_stored;
extern const struct stored_kind trail_shipper_stored;

/* A mark at `position`, from the bytes that begin at `start` and those that end at it. */
struct trail_mark trail_mark_of(int64_t start, struct slice head, struct slice tail,
                                int64_t position);

/* The same, read from the content. */
struct trail_mark trail_mark_at(struct content *content, int64_t position);

/* Appends the print's stretch of the content, and returns whether it is what it was. */
bool trail_print_holds(const struct trail_print *print, struct content *content,
                       struct buffer *bytes);

/* Whether the content agrees with those of the mark's prints that end by `limit`. */
bool trail_mark_holds(const struct trail_mark *mark, struct content *content, int64_t limit);

/* Notes the file that holds the content, and returns whether that is news. */
bool trail_stamp(struct trail *trail, const struct content_stamp *stamp);

/* Whether its file held more than has been shipped. */
bool trail_has_more(const struct trail *trail);

static inline bool trail_is_copy_of(const struct trail *trail, int64_t number)
{
    return trail->original == number && trail->mark.position > 0;
}

/* The device is left out, as its number can change from boot to boot. */
static inline bool trail_same_file(const struct trail *trail, const struct content_stamp *stamp)
{
    return trail->inode == stamp->inode && trail->born_ns == stamp->born_ns;
}

static inline bool trail_unchanged(const struct trail *trail, const struct content_stamp *stamp)
{
    return trail_same_file(trail, stamp) && trail->size == stamp->size &&
           trail->modified_ns == stamp->modified_ns;
}

/* Its paths are followed by a NUL. */
static inline const char *trail_text(struct slice path)
{
    return (const char *)path.data;
}
