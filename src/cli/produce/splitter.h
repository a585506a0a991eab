/* Cutting a stream of bytes into records, in bounded memory and linear time. */
#pragma once

#include "cli/pattern.h"

/* So many lines are still in the nearest cache when they are used. */
#define SPLITTER_MANY 192

enum splitter_result {
    SPLITTER_NONE,   /* more bytes are needed */
    SPLITTER_RECORD, /* a record, or the last part of one */
    SPLITTER_PART,   /* `max_bytes` of a record that goes on */
};

/* Set the first three members and zero the rest. */
struct splitter {
    struct slice delimiter;           /* with none, the whole stream is one record */
    const struct pattern *first_line; /* if set, only a line that matches starts a record */
    size_t max_bytes;

    struct buffer bytes;
    size_t start;    /* of the next record */
    size_t searched; /* it does not end before this */
    bool ended;      /* for the caller to set, at the end of the stream */
    bool lull;       /* the same, to let the whole lines at hand end their record */
    int64_t passed;  /* bytes of the stream before `bytes` */
    int64_t finished_count;
    int64_t inner_lines;    /* passed inside records */
    int64_t earlier_inner;  /* the same, before the record last returned */
    int64_t finished_inner; /* the same, to the end of the last finished record */
};

/* Where to append more bytes. Pieces that were returned before become invalid. */
struct buffer *splitter_buffer(struct splitter *splitter);

/* The caller may overwrite the piece. */
enum splitter_result splitter_next(struct splitter *splitter, struct slice *piece);

/* A quicker way to the next whole records, if they are at most `longest` bytes each.
 * It returns how many it gave, and leaves whatever is less simple to splitter_next(). */
size_t splitter_next_many(struct splitter *splitter, struct slice records[SPLITTER_MANY],
                          size_t longest);

/* Puts the last bytes of a SPLITTER_PART back. */
static inline void splitter_unread(struct splitter *splitter, size_t size)
{
    splitter->start -= size;
}

/* For a stream that is given up: lets the whole lines at hand end their record.
 * Returns the number of bytes that are dropped, being those of an unfinished one. */
size_t splitter_cut_off(struct splitter *splitter);

/* How far into the stream its pieces have been returned. */
static inline int64_t splitter_position(const struct splitter *splitter)
{
    return splitter->passed + (int64_t)splitter->start;
}

/* Whether whole lines wait for the next to show that their record has ended. */
bool splitter_holds_lines(const struct splitter *splitter);

/* The line, from 1, on which the record that was last returned as `result` began. */
static inline int64_t splitter_line(const struct splitter *splitter, enum splitter_result result)
{
    return splitter->finished_count + splitter->earlier_inner + (result == SPLITTER_PART);
}
