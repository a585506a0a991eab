/* Sealed values, which only the holders of a key can read or make:
 *
 *   version (1), nonce (24), the value under XChaCha20, Poly1305 tag (16)
 *
 * The tag covers the record's key too, so a value cannot be moved to another. A null value
 * stays null, since compaction must see it. */
#pragma once

#include "record/record.h"

#define SEAL_OVERHEAD_BYTES 41

struct seal;

/* With a NULL `path` it sets `*seal` to NULL. */
bool seal_load(const char *path, struct seal **seal, struct error *error);

/* One with the same key, for another thread. */
NEVER_NULL struct seal *seal_copy(const struct seal *seal);

/* NULL is allowed. */
void seal_free(struct seal *seal);

/* Each replaces the record's value by one that lasts until its next call. */
void seal_record(struct seal *seal, struct record *record);
bool seal_open_record(struct seal *seal, struct record *record, struct error *error);
