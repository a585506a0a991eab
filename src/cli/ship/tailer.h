/* Reading one file on from its trail's mark, for as long as it still holds that content. */
#pragma once

#include "cli/produce/feed.h"
#include "cli/ship/trail.h"

enum tailer_status {
    TAILER_MORE,
    TAILER_CAUGHT_UP,
    TAILER_MISLED, /* the file has other content now */
    TAILER_FAILED,
};

struct tailer {
    struct feed_plan *plan;
    struct trail *trail;
    struct content content;
    struct content_stamp stamp; /* it reads no further than this */
    int64_t grown_ms;           /* when it last grew or was renamed, on the steady clock */
    int64_t superseded_ms;      /* when a later generation was first seen to have bytes; or 0 */
    bool moved;                 /* since the trail was brought up to date */

    bool started;
    bool refused; /* a record was, and the mark stays before it */
    struct feed feed;
    char *name;
    struct buffer headers;
    int32_t header_count;
    int64_t base;  /* the offset at which the feed's stream begins */
    int64_t start; /* of the content, after any hole */

    /* Bytes as they were read, since the file may be truncated at any moment. */
    struct buffer head;
    struct buffer shipped;  /* the last of those handed over */
    struct buffer latest;   /* the last of those read */
    struct buffer foreseen; /* the last of those that are to be read */
    struct buffer pristine; /* what the splitter holds, if parsing overwrites that */
};

/* Takes the content's descriptor. With `labelled`, a header names the trail's origin. */
NEVER_NULL struct tailer *tailer_open(struct feed_plan *plan, struct trail *trail,
                                      struct content *content, bool labelled);

/* What it has read of an unfinished record is dropped. NULL is allowed. */
void tailer_close(struct tailer *tailer);

/* Finds out how far there is to read. */
void tailer_look(struct tailer *tailer);

/* Whether tailer_read() has anything to do, and whether that will take a while. */
bool tailer_is_behind(const struct tailer *tailer);
bool tailer_must_unpack(const struct tailer *tailer);

/* How much it has yet to read, or -1 if only unpacking would tell. */
int64_t tailer_left_bytes(const struct tailer *tailer);

/* Reads some bytes, and hands over the records that they complete. */
enum tailer_status tailer_read(struct tailer *tailer, struct error *error);

/* Whether it holds the beginning of a record. */
bool tailer_is_inside_record(const struct tailer *tailer);

/* Ends that record: after its whole lines, or with `all` after its last byte. */
bool tailer_flush(struct tailer *tailer, bool all, struct error *error);

/* Moves the trail's mark past what has been handed over. Returns whether the trail has changed. */
bool tailer_mark(struct tailer *tailer);
