/* How a daemon knows who is at the other end. Zeroed, it has no TLS, and trusts
 * its own user and root on loopback. */
#pragma once

#include "net/channel.h"

struct security {
    struct tls *server; /* for its listener; NULL with neither certificate nor cluster key */
    struct tls *member; /* for calling other daemons; NULL without the cluster's key */
    bool has_certificate;
    bool takes_certificates; /* from clients, as their login */
    bool insecure;           /* whoever has proved nothing is trusted */
};

/* Whether the other side, which has begun to send, may act as one of the cluster's daemons. */
static inline bool security_admits_daemon(const struct security *security, struct channel *channel)
{
    struct channel_proof proof = channel_prove(channel);
    return security->member ? proof.member : proof.trusted || security->insecure;
}

/* The largest frame from one who has proved nothing. */
#define SECURITY_STRANGER_MAX_BYTES (16 * KIB)

/* What to tell of one that may not. */
#define SECURITY_NO_DAEMON                                                                         \
    "it has not shown that it is one of this cluster's daemons; give them all the same "           \
    "--cluster-key"
