/* Cutting a stream of bytes into records, in bounded memory and linear time. */
#pragma once

#include "cli/pattern.h"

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
    int64_t finished_count;
    int64_t inner_lines;    /* passed inside records */
    int64_t earlier_inner;  /* the same, before the record last returned */
    int64_t finished_inner; /* the same, to the end of the last finished record */
};

/* Where to append more bytes. Pieces that were returned before become invalid. */
struct buffer *splitter_buffer(struct splitter *splitter);

/* Use splitter_next(). */
enum splitter_result splitter_search(struct splitter *splitter, struct slice *piece);

/* The caller may overwrite the piece. */
static inline enum splitter_result splitter_next(struct splitter *splitter, struct slice *piece)
{
    if (splitter->delimiter.size == 1 && !splitter->first_line) {
        const uint8_t *data = splitter->bytes.data;
        const uint8_t *end = memchr(data + splitter->searched, splitter->delimiter.data[0],
                                    splitter->bytes.size - splitter->searched);
        if (end) {
            *piece = slice_make(data + splitter->start, (size_t)(end - data) - splitter->start);
            splitter->start = splitter->searched = (size_t)(end - data) + 1;
            splitter->finished_count++;
            return SPLITTER_RECORD;
        }
        splitter->searched = splitter->bytes.size;
    }
    return splitter_search(splitter, piece);
}

/* For a stream that is given up: lets the whole lines at hand end their record.
 * Returns the number of bytes that are dropped, being those of an unfinished one. */
size_t splitter_cut_off(struct splitter *splitter);

/* The line, from 1, on which the record that was last returned as `result` began. */
static inline int64_t splitter_line(const struct splitter *splitter, enum splitter_result result)
{
    return splitter->finished_count + splitter->earlier_inner + (result == SPLITTER_PART);
}
