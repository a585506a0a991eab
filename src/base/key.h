/* Key files: 32 random bytes, as one line of hex. One format serves a cluster's
 * key and the keys that seal records. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct secret_key {
    uint8_t bytes[32];
};

/* Each use gets a key of its own from the file's, so sharing a file between them leaks nothing. */
enum key_use { KEY_FOR_CLUSTER = 1, KEY_FOR_RECORDS = 2 };

bool key_load(const char *path, enum key_use use, struct secret_key *key, struct error *error);

/* Makes a new file with mode 0600. One that exists is an error. */
bool key_create(const char *path, struct error *error);

void key_forget(struct secret_key *key);
