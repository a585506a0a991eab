/* Requests spelled out in words. A path names a field in the last item of each array, and may
 * leave out the structs on the way: `index` can stand for `topics.partitions.index`.
 *
 *   PATH=VALUE           a number, a text, TEXT*COUNT, 0xHEX, or null
 *   PATH=[]              an empty array; PATH=null is the null one
 *   PATH+                one more item, a copy of the last
 *   PATH*COUNT           copies of the last item, until there are that many
 *   records=x,k:y@5      a batch; a record is [KEY:]VALUE[@TIME]
 *   records.FIELD=N      changes the batch's header, whose fields words.c lists
 *   records.codec=NAME   compresses it
 *   records.copies=N     repeats it
 */
#pragma once

#include "wire/wire.h"

/* One of those that a broker serves, or NULL. */
const struct wire_api *words_find_api(const char *name);

void words_put_hex(uint8_t *to, const char *hex);

/* A field that the version lacks can be set too, and is not sent. */
void words_apply(const struct wire_api *api, int16_t version, void *request, const char *word,
                 struct arena *arena);

/* The batch that the latest `records` word made or changed, for changes that no word makes. */
uint8_t *words_last_batch(void);

/* Gives that batch a right checksum again. */
void words_seal_batch(void);
