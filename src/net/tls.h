/* What one side of a TLS connection proves, and what it asks of the other.
 *
 * Daemons know each other by the cluster's key, used as a TLS 1.3 pre-shared key,
 * so they need no certificates. A listener tells them from clients by that. */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct tls;

/* Paths, any of which may be NULL. tls_reload() reads them again. */
struct tls_files {
    const char *certificate; /* with its chain */
    const char *key;         /* by default in the certificate's file */
    const char *authority; /* a server then takes client certificates; a client trusts only this */
    const char *cluster_key;
};

enum tls_role {
    TLS_SERVER, /* for clients if it has a certificate, and for daemons if it has the cluster's key
                 */
    TLS_CLIENT, /* checks the server's chain and name */
    TLS_MEMBER, /* a daemon that calls another */
};

struct tls *tls_open(enum tls_role role, const struct tls_files *files, struct error *error);

/* Reads the certificates again, for new connections. After a failure the old ones stay. */
bool tls_reload(struct tls *tls, struct error *error);

/* After its connections. NULL is allowed. */
void tls_free(struct tls *tls);

/* The common name in its own certificate, or "" if it has none. */
void tls_own_name(const struct tls *tls, char *name, size_t size);

/* For tunnel.c. `host` is the name that a client expects. */
struct ssl_st *tls_begin(const struct tls *tls, const char *host);
struct x509_st;
void tls_common_name(const struct x509_st *certificate, char *name, size_t size);
bool tls_used_cluster_key(const struct ssl_st *ssl);

/* Reports why the library's last call failed. `ssl` may be NULL. */
PRINTF_LIKE(3, 4)
bool tls_error(const struct ssl_st *ssl, struct error *error, const char *text, ...);
