#include "base/table.h"

#include "base/memory.h"
#include "base/random.h"

#include <assert.h>
#include <sodium.h>

/* Open addressing with linear probing; a slot with no value is free. */
struct table_slot {
    const uint8_t *key;
    uint32_t key_size;
    uint32_t hash;
    void *value;
};

static_assert(sizeof((struct table *)0)->secret == crypto_shorthash_KEYBYTES, "secret size");

static uint32_t hash_of(const struct table *table, struct slice key)
{
    uint8_t digest[crypto_shorthash_BYTES];
    crypto_shorthash(digest, key.data ? key.data : table->secret, key.size, table->secret);
    uint32_t hash;
    memcpy(&hash, digest, sizeof hash);
    return hash;
}

/* The key's slot, or the free one where it belongs. */
static struct table_slot *probe(const struct table *table, struct slice key, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct table_slot *slot = &table->slots[i & (table->capacity - 1)];
        if (slot->value == NULL ||
            (slot->hash == hash && slice_equal(slice_make(slot->key, slot->key_size), key)))
            return slot;
    }
}

static void grow(struct table *table)
{
    struct table old = *table;
    if (old.capacity == 0)
        random_fill(table->secret, sizeof table->secret);
    table->capacity = MAX(old.capacity * 2, 8);
    table->slots = memory_zeroed(table->capacity, sizeof *table->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        struct table_slot *slot = &old.slots[i];
        if (slot->value)
            *probe(table, slice_make(slot->key, slot->key_size), slot->hash) = *slot;
    }
    memory_free(old.slots);
}

void *table_get(const struct table *table, struct slice key)
{
    return table->count > 0 ? probe(table, key, hash_of(table, key))->value : NULL;
}

void table_put(struct table *table, struct slice key, void *value)
{
    assert(value != NULL && key.size <= UINT32_MAX);
    if (table->count * 4 >= table->capacity * 3)
        grow(table);
    uint32_t hash = hash_of(table, key);
    struct table_slot *slot = probe(table, key, hash);
    table->count += slot->value == NULL;
    *slot = (struct table_slot){key.data, (uint32_t)key.size, hash, value};
}

void *table_remove(struct table *table, struct slice key)
{
    if (table->count == 0)
        return NULL;
    struct table_slot *slot = probe(table, key, hash_of(table, key));
    void *value = slot->value;
    if (value == NULL)
        return NULL;

    /* Pull back each later entry whose probe would stop at the hole. */
    size_t mask = table->capacity - 1;
    size_t hole = (size_t)(slot - table->slots);
    for (size_t i = (hole + 1) & mask; table->slots[i].value; i = (i + 1) & mask) {
        if (((i - table->slots[i].hash) & mask) >= ((i - hole) & mask)) {
            table->slots[hole] = table->slots[i];
            hole = i;
        }
    }
    table->slots[hole] = (struct table_slot){0};
    table->count--;
    return value;
}

void table_free(struct table *table)
{
    memory_free(table->slots);
    *table = (struct table){0};
}

void *table_next(const struct table *table, size_t *position)
{
    while (*position < table->capacity) {
        void *value = table->slots[(*position)++].value;
        if (value)
            return value;
    }
    return NULL;
}
