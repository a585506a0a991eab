#include "record/seal.h"

#include "base/key.h"
#include "base/memory.h"
#include "base/random.h"

#include <sodium.h>

#define VERSION 1
#define HEAD_BYTES (1 + crypto_aead_xchacha20poly1305_ietf_NPUBBYTES)

_Static_assert(SEAL_OVERHEAD_BYTES == HEAD_BYTES + crypto_aead_xchacha20poly1305_ietf_ABYTES,
               "the header describes the layout");

struct seal {
    struct secret_key key;
    uint8_t nonce[HEAD_BYTES - 1]; /* random at first, and counted up from there */
    struct buffer sealed;
    struct buffer opened;
};

static struct seal *create(const struct secret_key *key)
{
    struct seal *seal = MEMORY_NEW(struct seal);
    seal->key = *key;
    random_fill(seal->nonce, sizeof seal->nonce);
    return seal;
}

bool seal_load(const char *path, struct seal **seal, struct error *error)
{
    *seal = NULL;
    struct secret_key key;
    if (path == NULL || !key_load(path, KEY_FOR_RECORDS, &key, error))
        return path == NULL;
    *seal = create(&key);
    key_forget(&key);
    return true;
}

struct seal *seal_copy(const struct seal *seal)
{
    return create(&seal->key);
}

void seal_free(struct seal *seal)
{
    if (seal == NULL)
        return;
    key_forget(&seal->key);
    buffer_free(&seal->sealed);
    buffer_free(&seal->opened);
    memory_free(seal);
}

void seal_record(struct seal *seal, struct record *record)
{
    struct slice value = record->value;
    if (value.data == NULL)
        return;
    uint8_t *out = buffer_reserve(&seal->sealed, value.size + SEAL_OVERHEAD_BYTES);
    sodium_increment(seal->nonce, sizeof seal->nonce);
    out[0] = VERSION;
    memcpy(out + 1, seal->nonce, sizeof seal->nonce);
    crypto_aead_xchacha20poly1305_ietf_encrypt(out + HEAD_BYTES, NULL, value.data, value.size,
                                               record->key.data, record->key.size, NULL,
                                               seal->nonce, seal->key.bytes);
    record->value = slice_make(out, value.size + SEAL_OVERHEAD_BYTES);
}

bool seal_open_record(struct seal *seal, struct record *record, struct error *error)
{
    struct slice value = record->value;
    if (value.data == NULL)
        return true;
    if (value.size < SEAL_OVERHEAD_BYTES || value.data[0] != VERSION)
        return error_set(error, ERROR_DATA, "the value is not sealed");
    uint8_t *out = buffer_reserve(&seal->opened, value.size);
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(
            out, NULL, NULL, value.data + HEAD_BYTES, value.size - HEAD_BYTES, record->key.data,
            record->key.size, value.data + 1, seal->key.bytes) != 0)
        return error_set(error, ERROR_DATA,
                         "the value was sealed with another key, or the record has been changed");
    record->value = slice_make(out, value.size - SEAL_OVERHEAD_BYTES);
    return true;
}
