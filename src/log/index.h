/* A segment's sparse index, by offset, position and time at once. It is a cache:
 * a missing or damaged file is made again from the segment. Zeroed is empty. */
#pragma once

#include "log/scan.h"

/* Every batch starts less than this far after an entry. */
#define INDEX_INTERVAL_BYTES (32 * KIB)

struct index {
    ARRAY(struct index_entry) entries;
};

/* The last entry that is at or before `offset` and `position` and has nothing
 * as late as `timestamp_ms` before it; but none earlier than `floor_offset` needs. */
struct index_key {
    int64_t offset;
    int64_t position;
    int64_t timestamp_ms;
    int64_t floor_offset;
};

#define INDEX_KEY_ANY ((struct index_key){INT64_MAX, INT64_MAX, INT64_MAX, -1})

/* NULL if all entries lie after it. */
const struct index_entry *index_find(const struct index *index, struct index_key key);

/* Offers the place before a batch, which becomes an entry if one is due. */
void index_offer(struct index *index, struct index_entry place);

/* Puts the entries of `head` before those of `index`, and frees it. */
void index_prepend(struct index *index, struct index *head);

/* The entries before `position`: from the file as far as it serves, then by scanning. */
void index_load(struct index *index, struct scan *scan, const char *directory, int64_t position);

/* Failure is no loss, so it is not reported. */
bool index_save(const struct index *index, const char *directory,
                const struct segment_facts *facts);
