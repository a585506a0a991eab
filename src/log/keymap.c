#include "log/keymap.h"

#include "base/memory.h"
#include "base/random.h"

#include <sodium.h>

#define FIRST_CAPACITY 64

struct digest {
    uint64_t words[2];
};

/* Open addressing with linear probing. */
struct keymap_slot {
    struct digest digest;
    int64_t end_offset; /* 0 in a free slot */
};

static struct digest digest_of(const struct keymap *map, struct slice key)
{
    struct digest digest;
    crypto_shorthash_siphashx24((uint8_t *)digest.words, key.data, key.size, map->secret);
    return digest;
}

/* The digest's slot, or the free one where it belongs. */
static struct keymap_slot *probe(const struct keymap *map, struct digest digest)
{
    for (size_t i = digest.words[0];; i++) {
        struct keymap_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (slot->end_offset == 0 || memcmp(&slot->digest, &digest, sizeof digest) == 0)
            return slot;
    }
}

static void resize(struct keymap *map, size_t capacity)
{
    struct keymap old = *map;
    map->capacity = capacity;
    map->slots = memory_zeroed(capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].end_offset != 0)
            *probe(map, old.slots[i].digest) = old.slots[i];
    memory_free(old.slots);
}

void keymap_init(struct keymap *map, size_t count_max)
{
    *map = (struct keymap){.count_max = count_max};
    random_fill(map->secret, sizeof map->secret);
    resize(map, FIRST_CAPACITY);
}

void keymap_free(struct keymap *map)
{
    memory_free(map->slots);
}

bool keymap_put(struct keymap *map, struct slice key, int64_t offset)
{
    struct digest digest = digest_of(map, key);
    struct keymap_slot *slot = probe(map, digest);
    if (slot->end_offset == 0) {
        if (map->count == map->count_max)
            return false;
        if (++map->count > map->capacity / 4 * 3) {
            resize(map, map->capacity * 2);
            slot = probe(map, digest);
        }
    }
    *slot = (struct keymap_slot){digest, offset + 1};
    return true;
}

int64_t keymap_get(const struct keymap *map, struct slice key)
{
    return probe(map, digest_of(map, key))->end_offset - 1;
}
