/* The latest offset of each key, in bounded memory. A key is known only by a 128-bit hash with a
 * secret, so nobody can choose two that collide, and chance does it less often than memory fails.
 */
#pragma once

#include "base/slice.h"

struct keymap {
    struct keymap_slot *slots;
    size_t capacity;
    size_t count;
    size_t count_max;
    uint8_t secret[16];
};

/* It takes at most 64 bytes for each key that it holds. */
void keymap_init(struct keymap *map, size_t count_max);
void keymap_free(struct keymap *map);

/* False if the key is new and the map is full. */
bool keymap_put(struct keymap *map, struct slice key, int64_t offset);

/* -1 if it is not there. */
int64_t keymap_get(const struct keymap *map, struct slice key);
