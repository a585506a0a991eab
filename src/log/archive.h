/* A data directory read with no daemon, or beside a running one. Nothing is
 * locked or changed: the journal is replayed in memory, so a crashed broker's
 * directory reads as that broker would serve it.
 *
 * The logs are those of log.h, for their fields and const functions alone. */
#pragma once

#include "log/store.h"

/* Whether it looks like a data directory. */
bool archive_is_there(const char *directory);

/* Close it with store_free(). */
struct store *archive_open(const char *directory, struct error *error);

/* The logs in order of topic and partition: `count` of them, for memory_free(). */
struct log **archive_logs(const struct store *store, size_t *count);

struct archive_reader;

enum archive_result {
    ARCHIVE_BATCH,
    ARCHIVE_END,
    ARCHIVE_DAMAGE, /* the error says where; the next call goes on after it */
    ARCHIVE_FAILED, /* with ERROR_RETRY, a broker has compacted the log: open it again */
};

/* Starts with the batch that holds `offset`. With a `timestamp_ms` of 0 or more it
 * may also pass over batches that hold nothing as late. It reads to the log's end. */
struct archive_reader *archive_read(const struct log *log, int64_t offset, int64_t timestamp_ms);

/* Reads one segment file by itself, with nothing to say what it should hold. */
struct archive_reader *archive_read_file(const char *path, struct error *error);

/* The batch has been checked, and its bytes last until the next call. */
enum archive_result archive_next(struct archive_reader *reader, struct batch *batch,
                                 struct error *error);

/* The segment and the byte in it where the last batch or damage began. */
struct archive_place {
    int64_t base_offset;
    int64_t position;
    int64_t from_offset; /* of damage: the offsets that it hides */
    int64_t to_offset;
};

struct archive_place archive_place(const struct archive_reader *reader);

void archive_reader_free(struct archive_reader *reader);
