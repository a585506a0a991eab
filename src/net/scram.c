#include "net/scram.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <sodium.h>
#include <strings.h>

#define BASE64 sodium_base64_VARIANT_ORIGINAL
#define NONCE_BYTES 18

static const char *const names[SASL_COUNT] = {"", "SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"};

const char *sasl_mechanism_name(enum sasl_mechanism mechanism)
{
    return names[mechanism];
}

enum sasl_mechanism sasl_mechanism_find(struct slice name)
{
    for (int i = SASL_NONE + 1; i < SASL_COUNT; i++)
        if (name.size == strlen(names[i]) &&
            strncasecmp((const char *)name.data, names[i], name.size) == 0)
            return (enum sasl_mechanism)i;
    return SASL_NONE;
}

static const EVP_MD *hash_of(enum sasl_mechanism mechanism)
{
    return mechanism == SASL_SCRAM_SHA_256 ? EVP_sha256() : EVP_sha512();
}

static struct scram_digest digest_for(enum sasl_mechanism mechanism)
{
    return (struct scram_digest){.size = (size_t)EVP_MD_get_size(hash_of(mechanism))};
}

static struct scram_digest sign(enum sasl_mechanism mechanism, struct slice key, struct slice text)
{
    struct scram_digest digest = digest_for(mechanism);
    if (!HMAC(hash_of(mechanism), key.data, (int)key.size, text.data, text.size, digest.bytes,
              NULL))
        abort();
    return digest;
}

static struct scram_digest hash(enum sasl_mechanism mechanism, const struct scram_digest *input)
{
    struct scram_digest digest = digest_for(mechanism);
    if (!EVP_Digest(input->bytes, input->size, digest.bytes, NULL, hash_of(mechanism), NULL))
        abort();
    return digest;
}

static bool same_digest(const struct scram_digest *a, const struct scram_digest *b)
{
    return a->size == b->size && sodium_memcmp(a->bytes, b->bytes, a->size) == 0;
}

struct scram_digest scram_salt_password(enum sasl_mechanism mechanism, struct slice password,
                                        struct slice salt, int32_t iterations)
{
    struct scram_digest digest = digest_for(mechanism);
    if (!PKCS5_PBKDF2_HMAC((const char *)password.data, (int)password.size, salt.data,
                           (int)salt.size, iterations, hash_of(mechanism), (int)digest.size,
                           digest.bytes))
        abort();
    return digest;
}

static struct scram_digest client_key(enum sasl_mechanism mechanism, struct slice salted_password)
{
    return sign(mechanism, salted_password, slice_text("Client Key"));
}

bool scram_derive_keys(struct scram_verifier *verifier, struct slice salted_password)
{
    if (salted_password.size != digest_for(verifier->mechanism).size)
        return false;
    struct scram_digest key = client_key(verifier->mechanism, salted_password);
    verifier->stored_key = hash(verifier->mechanism, &key);
    verifier->server_key = sign(verifier->mechanism, salted_password, slice_text("Server Key"));
    sodium_memzero(&key, sizeof key);
    return true;
}

/* Sets the verifier's keys from a password, and returns the client's. */
static struct scram_digest derive_from_password(struct scram_verifier *verifier,
                                                struct slice password)
{
    struct scram_digest salted =
        scram_salt_password(verifier->mechanism, password,
                            slice_make(verifier->salt, verifier->salt_size), verifier->iterations);
    scram_derive_keys(verifier, scram_digest_slice(&salted));
    struct scram_digest key = client_key(verifier->mechanism, scram_digest_slice(&salted));
    sodium_memzero(&salted, sizeof salted);
    return key;
}

bool scram_check_password(const struct scram_verifier *verifier, struct slice password)
{
    struct scram_verifier made = *verifier;
    struct scram_digest key = derive_from_password(&made, password);
    sodium_memzero(&key, sizeof key);
    return same_digest(&made.stored_key, &verifier->stored_key);
}

void scram_free(struct scram *scram)
{
    buffer_free(&scram->header);
    buffer_free(&scram->nonce);
    buffer_free(&scram->transcript);
    sodium_memzero(scram, sizeof *scram);
}

static void put_base64(struct buffer *out, struct slice bytes)
{
    size_t size = sodium_base64_encoded_len(bytes.size, BASE64);
    sodium_bin2base64((char *)buffer_reserve(out, size), size, bytes.data, bytes.size, BASE64);
    out->size += size - 1;
}

static bool get_base64(struct slice text, uint8_t *bytes, size_t room, size_t *size)
{
    return text.data && sodium_base642bin(bytes, room, (const char *)text.data, text.size, NULL,
                                          size, NULL, BASE64) == 0;
}

static void extend_nonce(struct scram *scram)
{
    uint8_t bytes[NONCE_BYTES];
    random_fill(bytes, sizeof bytes);
    put_base64(&scram->nonce, SLICE_OF(bytes));
}

/* Takes "x=value" off `rest`. Null if something else stands there. */
static struct slice take_attribute(struct slice *rest, char letter)
{
    struct slice part;
    if (!slice_split(rest, ',', &part) || part.size < 2 || part.data[0] != (uint8_t)letter ||
        part.data[1] != '=')
        return SLICE_NULL;
    return slice_after(part, 2);
}

static bool unescape_user(struct slice text, char *user)
{
    size_t size = 0;
    for (; text.size > 0 && size < SCRAM_USER_MAX && text.data[0] != '\0'; size++) {
        bool comma = text_starts_with(text, slice_text("=2C"));
        bool escaped = comma || text_starts_with(text, slice_text("=3D"));
        if (text.data[0] == '=' && !escaped)
            return false;
        user[size] = (char)(comma ? ',' : text.data[0]);
        text = slice_after(text, escaped ? 3 : 1);
    }
    user[size] = '\0';
    return size > 0 && text.size == 0;
}

/* A proof is the client's key under a signature of all that was said. The same step undoes it. */
static void mask(const struct scram *scram, struct scram_digest *digest)
{
    const struct scram_verifier *verifier = &scram->verifier;
    struct scram_digest signature =
        sign(verifier->mechanism, scram_digest_slice(&verifier->stored_key),
             buffer_slice(&scram->transcript));
    for (size_t i = 0; i < digest->size; i++)
        digest->bytes[i] ^= signature.bytes[i];
}

static struct scram_digest server_signature(const struct scram *scram)
{
    return sign(scram->verifier.mechanism, scram_digest_slice(&scram->verifier.server_key),
                buffer_slice(&scram->transcript));
}

bool scram_server_read_greeting(struct scram *scram, struct slice message)
{
    struct slice rest = message;
    struct slice binding;
    struct slice acts_as;
    if (!slice_split(&rest, ',', &binding) || !slice_split(&rest, ',', &acts_as) ||
        rest.data == NULL || (!slice_is(binding, "n") && !slice_is(binding, "y")))
        return false;
    buffer_append(&scram->header, slice_make(message.data, message.size - rest.size));
    buffer_append(&scram->transcript, rest);
    struct slice user = take_attribute(&rest, 'n');
    struct slice nonce = take_attribute(&rest, 'r');
    buffer_append(&scram->nonce, nonce);
    return nonce.size > 0 && unescape_user(user, scram->user) &&
           (acts_as.size == 0 || slice_equal(take_attribute(&acts_as, 'a'), user));
}

void scram_server_challenge(struct scram *scram, struct buffer *out)
{
    size_t start = out->size;
    scram->client_nonce_size = scram->nonce.size;
    extend_nonce(scram);
    buffer_printf(out, "r=");
    buffer_append(out, buffer_slice(&scram->nonce));
    buffer_printf(out, ",s=");
    put_base64(out, slice_make(scram->verifier.salt, scram->verifier.salt_size));
    buffer_printf(out, ",i=%d", scram->verifier.iterations);
    buffer_put_byte(&scram->transcript, ',');
    buffer_append(&scram->transcript, slice_after(buffer_slice(out), start));
}

/* librdkafka before 2.6.1 puts its own part in front a second time. */
static bool is_our_nonce(const struct scram *scram, struct slice nonce)
{
    struct slice ours = buffer_slice(&scram->nonce);
    struct slice theirs = slice_make(ours.data, scram->client_nonce_size);
    return slice_equal(nonce, ours) ||
           (text_starts_with(nonce, theirs) && slice_equal(slice_after(nonce, theirs.size), ours));
}

bool scram_server_check(struct scram *scram, struct slice message, struct buffer *out)
{
    const uint8_t *comma = message.size > 0 ? memrchr(message.data, ',', message.size) : NULL;
    if (comma == NULL)
        return false;
    struct slice rest = slice_make(message.data, (size_t)(comma - message.data));
    struct slice last = slice_after(message, rest.size + 1);
    buffer_put_byte(&scram->transcript, ',');
    buffer_append(&scram->transcript, rest);

    uint8_t header[4 * SCRAM_USER_MAX];
    size_t header_size;
    struct scram_digest key;
    if (!get_base64(take_attribute(&rest, 'c'), header, sizeof header, &header_size) ||
        !slice_equal(slice_make(header, header_size), buffer_slice(&scram->header)) ||
        !is_our_nonce(scram, take_attribute(&rest, 'r')) ||
        !get_base64(take_attribute(&last, 'p'), key.bytes, sizeof key.bytes, &key.size))
        return false;
    mask(scram, &key);
    struct scram_digest stored_key = hash(scram->verifier.mechanism, &key);
    sodium_memzero(&key, sizeof key);
    if (!same_digest(&stored_key, &scram->verifier.stored_key))
        return false;
    struct scram_digest signature = server_signature(scram);
    buffer_printf(out, "v=");
    put_base64(out, scram_digest_slice(&signature));
    return true;
}

void scram_client_greet(struct scram *scram, enum sasl_mechanism mechanism, const char *user,
                        struct buffer *out)
{
    scram->verifier.mechanism = mechanism;
    extend_nonce(scram);
    buffer_printf(&scram->header, "n,,");
    buffer_printf(&scram->transcript, "n=");
    for (; *user; user++) {
        if (*user == ',' || *user == '=')
            buffer_printf(&scram->transcript, "=%02X", *user);
        else
            buffer_put_byte(&scram->transcript, (uint8_t)*user);
    }
    buffer_printf(&scram->transcript, ",r=%s", buffer_text(&scram->nonce));
    buffer_append(out, buffer_slice(&scram->header));
    buffer_append(out, buffer_slice(&scram->transcript));
}

bool scram_client_prove(struct scram *scram, struct slice challenge, struct slice password,
                        struct buffer *out, struct error *error)
{
    struct scram_verifier *verifier = &scram->verifier;
    struct slice rest = challenge;
    struct slice nonce = take_attribute(&rest, 'r');
    int64_t iterations;
    if (nonce.size <= scram->nonce.size || !text_starts_with(nonce, buffer_slice(&scram->nonce)) ||
        !get_base64(take_attribute(&rest, 's'), verifier->salt, sizeof verifier->salt,
                    &verifier->salt_size) ||
        !slice_to_int64(take_attribute(&rest, 'i'), &iterations))
        return error_set(error, ERROR_FAILED, "the broker's login challenge is malformed");
    /* Too few would make the password cheap to guess, and too many would hang us. */
    if (iterations < SCRAM_ITERATIONS_MIN || iterations > 64 * SCRAM_ITERATIONS_MAX)
        return error_set(error, ERROR_FAILED,
                         "the broker asks for an unusual number of hash rounds");
    verifier->iterations = (int32_t)iterations;

    size_t start = out->size;
    buffer_printf(out, "c=");
    put_base64(out, buffer_slice(&scram->header));
    buffer_printf(out, ",r=");
    buffer_append(out, nonce);
    buffer_put_byte(&scram->transcript, ',');
    buffer_append(&scram->transcript, challenge);
    buffer_put_byte(&scram->transcript, ',');
    buffer_append(&scram->transcript, slice_after(buffer_slice(out), start));

    struct scram_digest proof = derive_from_password(verifier, password);
    mask(scram, &proof);
    buffer_printf(out, ",p=");
    put_base64(out, scram_digest_slice(&proof));
    return true;
}

bool scram_client_check(const struct scram *scram, struct slice message, struct error *error)
{
    struct scram_digest expected = server_signature(scram);
    struct scram_digest given;
    return (get_base64(take_attribute(&message, 'v'), given.bytes, sizeof given.bytes,
                       &given.size) &&
            same_digest(&given, &expected)) ||
           error_set(error, ERROR_FAILED,
                     "the broker does not know this user's password, and may be an impostor");
}
