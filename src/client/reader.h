/* The records that a source gives, batch by batch: checked against their
 * checksums, decompressed, and without markers and aborted transactions.
 *
 *     while (reader_next_batch(&reader, true, error) == SOURCE_READY)
 *         for (struct record record; reader_next(&reader, &record);)
 *             use(reader.span, &record);
 */
#pragma once

#include "client/source.h"
#include "client/unpacker.h"
#include "record/record.h"

/* The parcel being read, and those being decompressed ahead of it. */
#define READER_SLOTS 5

/* Set the first block and zero the rest. */
struct reader {
    struct source *source;
    /* If set, it is told when all before `span->to` has been read, markers included. */
    void (*passed)(void *owner, const struct span *span);
    void *owner;

    struct span span; /* the batch's partition, and the offsets wanted from it */

    struct record_reader records;
    bool in_batch;
    size_t plain_position; /* in the first slot */
    struct reader_slot {
        struct parcel *parcel;
        struct unpacker unpacker;
    } slots[READER_SLOTS];
    int first_slot;
    int used_slots;
};

/* Moves on, once reader_next() has returned false. */
enum source_status reader_next_batch(struct reader *reader, bool wait, struct error *error);

/* The record lasts until the next batch. */
__attribute__((always_inline)) static inline bool reader_next(struct reader *reader,
                                                              struct record *record)
{
    while (record_next(&reader->records, record))
        if (record->offset >= reader->span.from && record->offset < reader->span.to)
            return true;
    return false;
}

void reader_free(struct reader *reader);
