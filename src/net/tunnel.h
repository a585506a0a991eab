/* One TLS connection. The library works between two buffers, so that a system call
 * moves many of its 16 KiB records; an idle tunnel holds neither. */
#pragma once

#include "net/transport.h"

/* The first byte of a TLS handshake. As a frame's, it would claim 352 MiB. */
#define TUNNEL_FIRST_BYTE 0x16

/* A greeting may begin with either version, and TLS ignores which (RFC 8446, 5.1). OpenSSL sends
 * the older, and tunnels the newer, so that a daemon can tell them from librdkafka. */
#define TUNNEL_OLDER_START slice_text("\x16\3\1")
#define TUNNEL_NEWER_START slice_text("\x16\3\3")
#define TUNNEL_START_BYTES 3

struct tunnel *tunnel_open(const struct tls *tls, int fd, const char *host);
void tunnel_close(struct tunnel *tunnel);

/* As in transport.h. Both move the handshake along, and move nothing until it is done. */
ssize_t tunnel_read(struct tunnel *tunnel, const struct iovec *parts, size_t count,
                    struct error *error);
ssize_t tunnel_write(struct tunnel *tunnel, const struct iovec *parts, size_t count,
                     struct error *error);

/* Sends what has been encrypted, as far as the socket takes it. */
bool tunnel_flush(struct tunnel *tunnel, struct error *error);

/* Whether a read may give more, though the socket has nothing. */
bool tunnel_has_input(const struct tunnel *tunnel);

/* Whether it waits for room in the socket. */
bool tunnel_has_output(const struct tunnel *tunnel);

bool tunnel_is_open(const struct tunnel *tunnel);
bool tunnel_is_member(const struct tunnel *tunnel);

/* The common name in the other side's checked certificate; empty if it has none that fits. */
void tunnel_certified_name(const struct tunnel *tunnel, char *name, size_t size);
