/* A described value as a file, or as one record of a file:
 *
 *    0  magic, naming what it is     4 bytes
 *    4  CRC-32C of all from 8 on     uint32
 *    8  size of the body             uint32
 *   12  format version               int16
 *   14  the body, in the flexible encoding at that version
 */
#pragma once

#include "wire/wire.h"

/* The version of everything that mq stores. */
#define STORED_VERSION 1
#define STORED_FORMAT ((struct wire_format){STORED_VERSION, true})
#define STORED_HEADER_BYTES 14

struct stored_kind {
    char magic[5];
    wire_type_getter *type;
};

void stored_encode(const struct stored_kind *kind, const void *value, struct buffer *out);

/* The size that the record starting `bytes` claims, or 0 if none starts there. */
size_t stored_claimed_size(const struct stored_kind *kind, struct slice bytes);

/* Takes one record off `rest`. Damage is ERROR_DATA; a newer format is ERROR_FAILED. */
bool stored_decode(const struct stored_kind *kind, struct slice *rest, void *value,
                   struct arena *arena, struct error *error);

/* For a record that does not match its checksum: see checksum_undo_flip(). */
bool stored_undo_flip(uint8_t *record, size_t size);

/* Reads a file of one record. All that the value points to lies in `arena`. */
bool stored_load(const struct stored_kind *kind, const char *path, void *value, struct arena *arena,
                 struct error *error);

/* Fails only if the file holds a record in a newer format. It is for those who are about to change
 * the files around it; any other fault is left for its reader to find. */
bool stored_refuse_newer(const char *path, struct error *error);
