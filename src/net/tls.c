#include "net/tls.h"

#include "base/key.h"
#include "base/memory.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdarg.h>
#include <string.h>

static const char member_identity[] = "mq cluster";

/* Each side of a pre-shared key must name its cipher. AES-128 is also the fastest. */
static const uint8_t member_cipher_id[] = {0x13, 0x01};
#define MEMBER_CIPHER "TLS_AES_128_GCM_SHA256"
#define CIPHERS_1_3 MEMBER_CIPHER ":TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"
#define CIPHERS_1_2 "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20"

struct tls {
    enum tls_role role;
    struct tls_files files;
    struct secret_key cluster_key;
    SSL_CTX *context;
};

bool tls_error(const SSL *ssl, struct error *error, const char *text, ...)
{
    char what[sizeof error->message];
    va_list arguments;
    va_start(arguments, text);
    vsnprintf(what, sizeof what, text, arguments);
    va_end(arguments);

    unsigned long code = ERR_get_error();
    ERR_clear_error();
    long verdict = ssl ? SSL_get_verify_result(ssl) : X509_V_OK;
    const char *why = verdict != X509_V_OK     ? X509_verify_cert_error_string(verdict)
                      : ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code))
                                               : ERR_reason_error_string(code);
    return error_set(error, ERROR_FAILED, "%s: %s%s", what,
                     verdict != X509_V_OK ? "the other side's certificate is refused: " : "",
                     why ? why : "unknown error");
}

static SSL_SESSION *member_session(SSL *ssl)
{
    const struct tls *tls = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    SSL_SESSION *session = SSL_SESSION_new();
    if (session &&
        SSL_SESSION_set1_master_key(session, tls->cluster_key.bytes, sizeof tls->cluster_key) &&
        SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, member_cipher_id)) &&
        SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION))
        return session;
    SSL_SESSION_free(session);
    return NULL;
}

static int offer_key(SSL *ssl, const EVP_MD *digest, const unsigned char **identity, size_t *size,
                     SSL_SESSION **session)
{
    (void)digest;
    *identity = (const unsigned char *)member_identity;
    *size = strlen(member_identity);
    return (*session = member_session(ssl)) != NULL;
}

static int find_key(SSL *ssl, const unsigned char *identity, size_t size, SSL_SESSION **session)
{
    bool ours = size == strlen(member_identity) && memcmp(identity, member_identity, size) == 0;
    *session = ours ? member_session(ssl) : NULL;
    return 1;
}

/* No session is ever cached or given a ticket, so nothing else can be resumed. */
bool tls_used_cluster_key(const SSL *ssl)
{
    return SSL_is_init_finished(ssl) && SSL_version(ssl) == TLS1_3_VERSION &&
           SSL_session_reused(ssl);
}

/* Else the library would prompt for the password of an encrypted key. */
static int no_password(char *buffer, int size, int writing, void *owner) // NOLINT(*non-const*)
{
    (void)buffer, (void)size, (void)writing, (void)owner;
    return -1;
}

static bool load_certificates(const struct tls *tls, SSL_CTX *context, struct error *error)
{
    const struct tls_files *files = &tls->files;
    const char *key = files->key ? files->key : files->certificate;
    SSL_CTX_set_default_passwd_cb(context, no_password);
    if (files->certificate && !SSL_CTX_use_certificate_chain_file(context, files->certificate))
        return tls_error(NULL, error, "cannot use the certificate in %s", files->certificate);
    if (key && (!SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) ||
                !SSL_CTX_check_private_key(context)))
        return tls_error(NULL, error,
                         "cannot use %s as the certificate's key, in PEM with no password", key);
    if (files->authority && !SSL_CTX_load_verify_file(context, files->authority))
        return tls_error(NULL, error, "cannot use the authority's certificate in %s",
                         files->authority);
    /* Told the authority's name, a client keeps back a certificate from another, which would end
     * the connection, and can log in by password. */
    if (files->authority && tls->role == TLS_SERVER)
        SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(files->authority));
    if (!files->authority && tls->role == TLS_CLIENT && !SSL_CTX_set_default_verify_paths(context))
        return tls_error(NULL, error, "cannot use the system's certificates");
    /* A member trusts no certificate at all, so only the key can satisfy it. */
    if (files->authority || tls->role != TLS_SERVER)
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    return true;
}

bool tls_reload(struct tls *tls, struct error *error)
{
    bool member = tls->role == TLS_MEMBER;
    SSL_CTX *context =
        SSL_CTX_new(tls->role == TLS_SERVER ? TLS_server_method() : TLS_client_method());
    if (context == NULL)
        return tls_error(NULL, error, "cannot set TLS up");
    SSL_CTX_set_app_data(context, tls);
    SSL_CTX_set_min_proto_version(context, member ? TLS1_3_VERSION : TLS1_2_VERSION);
    SSL_CTX_set_ciphersuites(context, member ? MEMBER_CIPHER : CIPHERS_1_3);
    SSL_CTX_set_cipher_list(context, CIPHERS_1_2);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
                                     SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_id_context(context, (const unsigned char *)"mq",
                                   tls->role == TLS_SERVER ? 2 : 0);
    if (member)
        SSL_CTX_set_psk_use_session_callback(context, offer_key);
    else if (tls->files.cluster_key)
        SSL_CTX_set_psk_find_session_callback(context, find_key);
    if (!load_certificates(tls, context, error)) {
        SSL_CTX_free(context);
        return false;
    }
    SSL_CTX_free(tls->context);
    tls->context = context;
    return true;
}

struct tls *tls_open(enum tls_role role, const struct tls_files *files, struct error *error)
{
    struct tls *tls = MEMORY_NEW(struct tls);
    tls->role = role;
    tls->files = *files;
    if ((!files->cluster_key ||
         key_load(files->cluster_key, KEY_FOR_CLUSTER, &tls->cluster_key, error)) &&
        tls_reload(tls, error))
        return tls;
    tls_free(tls);
    return NULL;
}

void tls_free(struct tls *tls)
{
    if (tls == NULL)
        return;
    SSL_CTX_free(tls->context);
    key_forget(&tls->cluster_key);
    memory_free(tls);
}

SSL *tls_begin(const struct tls *tls, const char *host)
{
    SSL *ssl = SSL_new(tls->context);
    if (ssl == NULL)
        abort();
    if (tls->role == TLS_SERVER)
        SSL_set_accept_state(ssl);
    else
        SSL_set_connect_state(ssl);
    if (tls->role == TLS_CLIENT && !X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host)) {
        ERR_clear_error();
        SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
        SSL_set_tlsext_host_name(ssl, host);
        /* An empty name would turn the check off. */
        if (!SSL_set1_host(ssl, host[0] ? host : "invalid"))
            abort();
    }
    return ssl;
}

void tls_common_name(const X509 *certificate, char *name, size_t size)
{
    name[0] = '\0';
    if (certificate == NULL)
        return;
    X509_NAME *subject = X509_get_subject_name(certificate);
    int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    if (index < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, index) >= 0)
        return;
    unsigned char *text = NULL;
    int length =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    if (length > 0 && (size_t)length < size && strlen((char *)text) == (size_t)length)
        memcpy(name, text, (size_t)length + 1);
    OPENSSL_free(text);
}

void tls_own_name(const struct tls *tls, char *name, size_t size)
{
    tls_common_name(SSL_CTX_get0_certificate(tls->context), name, size);
}
