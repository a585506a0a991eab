/* The journal: two files, used in turn, each holding one generation of blocks.
 *
 * A block is one flush. Each starts on a sector and is flushed before the next is
 * written, so only the last can be torn, and a bad block before a good one is
 * damage. So that damage to the last is not taken for a tear, a single flipped bit is put right,
 * and an empty block follows when writing pauses. The files are written over rather than appended
 * to, which makes a flush nearly twice as fast. */
#pragma once

#include "log/log.h"

enum journal_kind {
    JOURNAL_NOTE = 1,   /* a log_note: the log exists. Each generation repeats them all */
    JOURNAL_EXTENT = 2, /* a journal_extent */
    JOURNAL_DELETE = 3,
};

struct journal_file {
    int fd;
    int64_t size;         /* set aside */
    int64_t flushed_size; /* of that, known to last */
    int64_t written_to;   /* beyond this, a write makes the file system record more */
};

struct journal {
    struct journal_file files[2];
    int64_t generation;
    int64_t salt;
    int64_t position; /* of the next block */
    int64_t sequence; /* of the last entry */
    bool settled;     /* the previous generation is no longer needed */
    bool closed;
    bool ends_in_entries;
    bool mended;           /* as found: a bit had to be flipped back */
    bool damaged;          /* as found */
    struct buffer entries; /* for the next block */
};

/* A block on its way to the disk. */
struct journal_write {
    struct journal_file *file;
    int64_t file_size;
    int64_t position;
    struct buffer bytes;
};

/* One entry as read. Of `note` and `extent`, the one for its kind is set. */
struct journal_record {
    struct journal_entry entry;
    struct log_note note;
    struct journal_extent extent;
};

typedef void journal_visitor(void *owner, const struct journal_record *record);

/* Visits, in order, the entries that still matter, and sets `journal` up to go on
 * after them. With nothing to read it counts as damaged. It changes no file. */
bool journal_replay(struct journal *journal, const char *directory, journal_visitor *visit,
                    void *owner, struct error *error);

/* Opens the files for writing, and creates them if need be. */
bool journal_open(struct journal *journal, const char *directory, struct error *error);
void journal_free(struct journal *journal);

/* Sets space aside for an entry of that size, and a margin for those that free space. */
bool journal_reserve(struct journal *journal, size_t size, struct error *error);

/* `body` is what the kind calls for. */
void journal_add(struct journal *journal, enum journal_kind kind, struct log_id id,
                 const void *body);

/* Makes the next block start a new generation, over the one before this. */
void journal_switch(struct journal *journal);

/* Turns the entries so far into `write`, whose buffer is reused. */
void journal_seal(struct journal *journal, struct journal_write *write);

/* For journal_read.c. */
#define JOURNAL_SECTOR_BYTES 512
#define JOURNAL_GROWTH_BYTES MIB
struct path journal_path(const char *directory, int64_t generation);
