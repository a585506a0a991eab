#include "net/tunnel.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

/* Enough to make the system calls cheap, and little enough to stay in the cache. */
#define BUFFER_BYTES (256 * KIB)
#define RECORD_BYTES (16 * KIB)

struct tunnel {
    int fd;
    SSL *ssl;
    BIO_METHOD *method;
    struct buffer input;
    size_t input_taken;
    struct buffer output;
    size_t output_sent;
    bool heard; /* anything at all from the other side */
};

static int take_input(BIO *bio, char *bytes, size_t size, size_t *count)
{
    struct tunnel *tunnel = BIO_get_data(bio);
    *count = MIN(size, tunnel->input.size - tunnel->input_taken);
    BIO_clear_retry_flags(bio);
    if (*count == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(bytes, tunnel->input.data + tunnel->input_taken, *count);
    tunnel->input_taken += *count;
    return 1;
}

static int give_output(BIO *bio, const char *bytes, size_t size, size_t *count)
{
    struct tunnel *tunnel = BIO_get_data(bio);
    buffer_append(&tunnel->output, slice_make(bytes, size));
    if (!tunnel->heard && tunnel->output.size >= TUNNEL_START_BYTES) /* so it is the greeting */
        memcpy(tunnel->output.data, TUNNEL_NEWER_START.data, TUNNEL_START_BYTES);
    *count = size;
    return 1;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

struct tunnel *tunnel_open(const struct tls *tls, int fd, const char *host)
{
    struct tunnel *tunnel = MEMORY_NEW(struct tunnel);
    tunnel->fd = fd;
    tunnel->ssl = tls_begin(tls, host);
    tunnel->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "mq");
    if (tunnel->method == NULL)
        abort();
    BIO_meth_set_read_ex(tunnel->method, take_input);
    BIO_meth_set_write_ex(tunnel->method, give_output);
    BIO_meth_set_ctrl(tunnel->method, control);
    BIO *bio = BIO_new(tunnel->method);
    if (bio == NULL)
        abort();
    BIO_set_data(bio, tunnel);
    SSL_set_bio(tunnel->ssl, bio, bio);
    return tunnel;
}

void tunnel_close(struct tunnel *tunnel)
{
    if (tunnel == NULL)
        return;
    if (SSL_is_init_finished(tunnel->ssl))
        SSL_shutdown(tunnel->ssl);
    ERR_clear_error();
    tunnel_flush(tunnel, &(struct error){0}); /* which may hold an alert that says why */
    SSL_free(tunnel->ssl);
    BIO_meth_free(tunnel->method);
    buffer_free(&tunnel->input);
    buffer_free(&tunnel->output);
    memory_free(tunnel);
}

bool tunnel_flush(struct tunnel *tunnel, struct error *error)
{
    if (!tunnel_has_output(tunnel))
        return true;
    struct slice rest = slice_after(buffer_slice(&tunnel->output), tunnel->output_sent);
    ssize_t count = transport_result(send(tunnel->fd, rest.data, rest.size, MSG_NOSIGNAL), error);
    tunnel->output_sent += (size_t)MAX(count, 0);
    if (tunnel->output_sent == tunnel->output.size) {
        buffer_free(&tunnel->output);
        tunnel->output_sent = 0;
    }
    return count >= 0;
}

static const char *hint_for(int reason)
{
    if (reason == SSL_R_BINDER_DOES_NOT_VERIFY || reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER)
        return ", as it does between daemons whose --cluster-key differs";
    return reason == SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE
               ? ", and the other side may not be set up for it"
               : "";
}

/* After a call that moved nothing: false unless it only waits for the other side. */
static bool is_waiting(struct tunnel *tunnel, struct error *error)
{
    int code = SSL_get_error(tunnel->ssl, 0);
    if (code == SSL_ERROR_ZERO_RETURN)
        return transport_read_result(0, error) >= 0;
    if (code == SSL_ERROR_WANT_READ)
        return true;
    return tls_error(tunnel->ssl, error, "TLS failed%s",
                     hint_for(ERR_GET_REASON(ERR_peek_error())));
}

static bool receive(struct tunnel *tunnel, struct error *error)
{
    uint8_t *room = buffer_reserve(&tunnel->input, BUFFER_BYTES);
    ssize_t count = transport_read_result(recv(tunnel->fd, room, BUFFER_BYTES, 0), error);
    tunnel->input.size = (size_t)MAX(count, 0);
    tunnel->heard |= count > 0;
    if (count < 0 && !tunnel->heard && !SSL_is_server(tunnel->ssl))
        error_wrap(error, "no answer to the TLS greeting, so it may not speak TLS");
    return count >= 0;
}

ssize_t tunnel_read(struct tunnel *tunnel, const struct iovec *parts, size_t count,
                    struct error *error)
{
    bool open = tunnel_has_input(tunnel) || receive(tunnel, error);
    size_t total = 0;
    bool going = open;
    for (size_t i = 0; going && i < count; i++) {
        for (size_t filled = 0, size; going && filled < parts[i].iov_len;
             filled += size, total += size) {
            size = 0;
            going = SSL_read_ex(tunnel->ssl, (uint8_t *)parts[i].iov_base + filled,
                                parts[i].iov_len - filled, &size);
        }
    }
    /* What came before the end is delivered first, and the next read meets the end again. */
    if (open && !going && !is_waiting(tunnel, error))
        open = total > 0 && error->kind == ERROR_RETRY;
    if (tunnel->input_taken == tunnel->input.size) {
        buffer_free(&tunnel->input);
        tunnel->input_taken = 0;
    }
    return open && tunnel_flush(tunnel, error) ? (ssize_t)total : -1;
}

ssize_t tunnel_write(struct tunnel *tunnel, const struct iovec *parts, size_t count,
                     struct error *error)
{
    if (!SSL_is_init_finished(tunnel->ssl) && SSL_do_handshake(tunnel->ssl) != 1)
        return is_waiting(tunnel, error) ? 0 : -1;
    if (tunnel->output.size >= BUFFER_BYTES && !tunnel_flush(tunnel, error))
        return -1;
    size_t total = 0;
    for (size_t i = 0; i < count && tunnel->output.size < BUFFER_BYTES; i++) {
        size_t size = MIN(parts[i].iov_len, BUFFER_BYTES - tunnel->output.size + RECORD_BYTES);
        if (size > RECORD_BYTES)
            buffer_reserve(&tunnel->output, BUFFER_BYTES + 2 * RECORD_BYTES - tunnel->output.size);
        if (size > 0 && !SSL_write_ex(tunnel->ssl, parts[i].iov_base, size, &size)) {
            tls_error(tunnel->ssl, error, "TLS failed");
            return -1;
        }
        total += size;
    }
    return (ssize_t)total;
}

bool tunnel_has_input(const struct tunnel *tunnel)
{
    return tunnel && (tunnel->input.size > 0 || SSL_pending(tunnel->ssl) > 0 ||
                      (SSL_get_shutdown(tunnel->ssl) & SSL_RECEIVED_SHUTDOWN));
}

bool tunnel_has_output(const struct tunnel *tunnel)
{
    return tunnel && tunnel->output.size > 0;
}

bool tunnel_is_open(const struct tunnel *tunnel)
{
    return SSL_is_init_finished(tunnel->ssl);
}

bool tunnel_is_member(const struct tunnel *tunnel)
{
    return tls_used_cluster_key(tunnel->ssl);
}

void tunnel_certified_name(const struct tunnel *tunnel, char *name, size_t size)
{
    name[0] = '\0';
    X509 *certificate = SSL_get0_peer_certificate(tunnel->ssl);
    if (!certificate || !SSL_is_init_finished(tunnel->ssl) ||
        SSL_get_verify_result(tunnel->ssl) != X509_V_OK)
        return;
    tls_common_name(certificate, name, size);
}
