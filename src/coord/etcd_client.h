/* Blocking calls to etcd's JSON gateway, at whichever of its members answers.
 *
 * In its messages 64-bit numbers are strings, bytes are base64, and a field that is
 * zero, false or empty is left out. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

struct etcd_access {
    const char *urls; /* with commas between */

    /* PEM files for https; each may be NULL. */
    const char *authority;
    const char *certificate;
    const char *key;

    const char *user; /* one of etcd's, or NULL */
    struct slice password;
};

struct etcd_client;

/* Connects to nothing yet. */
struct etcd_client *etcd_client_create(const struct etcd_access *access, struct error *error);
void etcd_client_destroy(struct etcd_client *client);

/* Posts `request`, which it takes over, to /v3/METHOD. It tries each member, and goes on
 * trying until the steady time `until_ms`, so the request may be carried out more than once,
 * and even after this returns. A failure is NULL, with ERROR_RETRY. */
json_t *etcd_call(struct etcd_client *client, const char *method, json_t *request, int64_t until_ms,
                  struct error *error);

json_t *etcd_number(int64_t number);
json_t *etcd_bytes(struct slice bytes);

/* `object` may be NULL. */
int64_t etcd_get_number(const json_t *object, const char *name);

/* Appends them to `bytes`. */
void etcd_get_bytes(const json_t *object, const char *name, struct buffer *bytes);
