/* SCRAM (RFC 5802 and 7677): logging in without the password, or anything that
 * could stand in for it, crossing the wire or lying in the store. */
#pragma once

#include "base/buffer.h"

/* Numbered as Kafka numbers the first two. */
enum sasl_mechanism { SASL_NONE, SASL_SCRAM_SHA_256, SASL_SCRAM_SHA_512, SASL_PLAIN, SASL_COUNT };

const char *sasl_mechanism_name(enum sasl_mechanism mechanism);

/* In any letter case. SASL_NONE if there is no such one. */
enum sasl_mechanism sasl_mechanism_find(struct slice name);

/* Kafka's bounds. */
#define SCRAM_ITERATIONS_MIN 4096
#define SCRAM_ITERATIONS_MAX 16384
#define SCRAM_ITERATIONS_USUAL 8192

#define SCRAM_USER_MAX 255
#define SCRAM_SALT_MAX 128
#define SCRAM_SALT_USUAL 24

/* Of the mechanism's hash. Zeroed is empty. */
struct scram_digest {
    uint8_t bytes[64];
    size_t size;
};

static inline struct slice scram_digest_slice(const struct scram_digest *digest)
{
    return slice_make(digest->bytes, digest->size);
}

/* What a server keeps. */
struct scram_verifier {
    enum sasl_mechanism mechanism;
    int32_t iterations;
    uint8_t salt[SCRAM_SALT_MAX];
    size_t salt_size;
    struct scram_digest stored_key;
    struct scram_digest server_key;
};

/* Slow by design: a daemon leaves it to a worker. */
struct scram_digest scram_salt_password(enum sasl_mechanism mechanism, struct slice password,
                                        struct slice salt, int32_t iterations);

/* Fills in the two keys of a verifier that has its mechanism. False if the size is not the hash's.
 */
bool scram_derive_keys(struct scram_verifier *verifier, struct slice salted_password);

/* For PLAIN. It is as slow as scram_salt_password(). */
bool scram_check_password(const struct scram_verifier *verifier, struct slice password);

/* One login, from either side. Zeroed is ready. Each step appends its message to `out`. */
struct scram {
    struct scram_verifier verifier;
    char user[SCRAM_USER_MAX + 1];
    struct buffer header; /* the start of the first message, which the last repeats */
    struct buffer nonce;
    size_t client_nonce_size;
    struct buffer transcript;
};

void scram_free(struct scram *scram);

/* A server reads the user's name, looks up `verifier`, challenges, and checks the proof. */
bool scram_server_read_greeting(struct scram *scram, struct slice message);
void scram_server_challenge(struct scram *scram, struct buffer *out);
bool scram_server_check(struct scram *scram, struct slice message, struct buffer *out);

/* A client greets, proves, and checks that the server knew the verifier. */
void scram_client_greet(struct scram *scram, enum sasl_mechanism mechanism, const char *user,
                        struct buffer *out);
bool scram_client_prove(struct scram *scram, struct slice challenge, struct slice password,
                        struct buffer *out, struct error *error);
bool scram_client_check(const struct scram *scram, struct slice message, struct error *error);
