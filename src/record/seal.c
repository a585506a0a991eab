#include "record/seal.h"

#include "base/key.h"
#include "base/memory.h"
#include "base/random.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <sodium.h>
#include <stdlib.h>

enum {
    VERSION = 1,
    SALT_BYTES = 16,
    HEAD_BYTES = 1 + SALT_BYTES + 8,
    NONCE_BYTES = 12,
    TAG_BYTES = 16
};

_Static_assert(SEAL_OVERHEAD_BYTES == HEAD_BYTES + TAG_BYTES, "the header describes the layout");

/* About a hundredth of what TLS 1.3 lets one key of this cipher cover. */
#define SALT_LASTS_BYTES (4 * GIB)

/* One direction of the cipher. */
struct cipher {
    EVP_CIPHER_CTX *context;
    uint8_t salt[SALT_BYTES]; /* that its key was made from */
    struct buffer out;
};

struct seal {
    struct secret_key key;
    struct cipher sealing;
    struct cipher opening;
    int64_t counter; /* of the bytes sealed under this salt */
};

/* With a cipher that has been set up, only a lack of memory can make a call fail. */
static void require(int result)
{
    if (result != 1)
        abort();
}

static void take_salt(const struct seal *seal, struct cipher *cipher, const uint8_t *salt)
{
    struct secret_key key;
    memcpy(cipher->salt, salt, SALT_BYTES);
    crypto_generichash(key.bytes, sizeof key, salt, SALT_BYTES, seal->key.bytes, sizeof seal->key);
    require(EVP_CipherInit_ex2(cipher->context, NULL, key.bytes, NULL, -1, NULL));
    key_forget(&key);
}

static void take_new_salt(const struct seal *seal, struct cipher *cipher)
{
    uint8_t salt[SALT_BYTES];
    random_fill(salt, sizeof salt);
    take_salt(seal, cipher, salt);
}

static bool start(const struct seal *seal, struct cipher *cipher, bool sealing)
{
    cipher->context = EVP_CIPHER_CTX_new();
    if (cipher->context == NULL ||
        !EVP_CipherInit_ex2(cipher->context, EVP_aes_256_gcm(), NULL, NULL, sealing, NULL))
        return false;
    take_new_salt(seal, cipher);
    return true;
}

bool seal_load(const char *path, struct seal **seal, struct error *error)
{
    *seal = NULL;
    if (path == NULL)
        return true;
    struct seal *made = MEMORY_NEW(struct seal);
    if (key_load(path, KEY_FOR_RECORDS, &made->key, error) &&
        ((start(made, &made->sealing, true) && start(made, &made->opening, false)) ||
         error_set(error, ERROR_FAILED, "OpenSSL offers no AES-256-GCM")))
        *seal = made;
    else
        seal_free(made);
    return *seal != NULL;
}

struct seal *seal_copy(const struct seal *seal)
{
    struct seal *copy = MEMORY_NEW(struct seal);
    copy->key = seal->key;
    require(start(copy, &copy->sealing, true) && start(copy, &copy->opening, false));
    return copy;
}

void seal_free(struct seal *seal)
{
    if (seal == NULL)
        return;
    key_forget(&seal->key);
    EVP_CIPHER_CTX_free(seal->sealing.context);
    EVP_CIPHER_CTX_free(seal->opening.context);
    buffer_free(&seal->sealing.out);
    buffer_free(&seal->opening.out);
    memory_free(seal);
}

/* The nonce is the end of `head`. When opening, `tag` is what the text must match. */
static bool run(EVP_CIPHER_CTX *context, const uint8_t *head, struct slice key, struct slice text,
                const OSSL_PARAM *tag, uint8_t *out)
{
    int size;
    return EVP_CipherInit_ex2(context, NULL, NULL, head + HEAD_BYTES - NONCE_BYTES, -1, tag) &&
           (key.size == 0 || EVP_CipherUpdate(context, NULL, &size, key.data, (int)key.size)) &&
           EVP_CipherUpdate(context, out, &size, text.data, (int)text.size) &&
           EVP_CipherFinal_ex(context, out, &size);
}

#define TAG_AT(at)                                                                                 \
    (OSSL_PARAM[])                                                                                 \
    {                                                                                              \
        OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, (void *)(at), TAG_BYTES),              \
            OSSL_PARAM_END                                                                         \
    }

void seal_record(struct seal *seal, struct record *record)
{
    struct cipher *cipher = &seal->sealing;
    struct slice value = record->value;
    if (value.data == NULL)
        return;
    if (seal->counter >= SALT_LASTS_BYTES) {
        take_new_salt(seal, cipher);
        seal->counter = 0;
    }
    size_t size = value.size + SEAL_OVERHEAD_BYTES;
    uint8_t *out = buffer_reserve(&cipher->out, size);
    out[0] = VERSION;
    memcpy(out + 1, cipher->salt, SALT_BYTES);
    bytes_store64(out + 1 + SALT_BYTES, seal->counter);
    seal->counter += (int64_t)size;
    require(run(cipher->context, out, record->key, value, NULL, out + HEAD_BYTES));
    require(EVP_CIPHER_CTX_get_params(cipher->context, TAG_AT(out + size - TAG_BYTES)));
    record->value = slice_make(out, size);
}

bool seal_open_record(struct seal *seal, struct record *record, struct error *error)
{
    struct cipher *cipher = &seal->opening;
    struct slice value = record->value;
    if (value.data == NULL)
        return true;
    if (value.size < SEAL_OVERHEAD_BYTES || value.data[0] != VERSION)
        return error_set(error, ERROR_DATA, "the value is not sealed");
    if (memcmp(cipher->salt, value.data + 1, SALT_BYTES) != 0)
        take_salt(seal, cipher, value.data + 1);
    struct slice text = slice_make(value.data + HEAD_BYTES, value.size - SEAL_OVERHEAD_BYTES);
    uint8_t *out = buffer_reserve(&cipher->out, text.size);
    if (!run(cipher->context, value.data, record->key, text, TAG_AT(text.data + text.size), out))
        return error_set(error, ERROR_DATA,
                         "the value was sealed with another key, or the record has been changed");
    record->value = slice_make(out, text.size);
    return true;
}
