/* How a client proves who it is, and the SASL exchange on one connection. */
#pragma once

#include "client/call.h"
#include "net/scram.h"
#include "net/tls.h"

/* Shared by a client's connections. Zeroed is plain text with no login. */
struct credentials {
    int references;
    struct tls *tls; /* or NULL */
    char *user;      /* or NULL */
    struct buffer password;
    enum sasl_mechanism mechanism;
};

/* Wipes and frees it. */
void login_forget_password(struct buffer *password);

/* Both allow NULL. */
struct credentials *credentials_retain(struct credentials *credentials);
void credentials_release(struct credentials *credentials);

/* Zeroed is ready. */
struct login_exchange {
    struct scram scram;
    int step;
    bool hung_up_on; /* after the greeting, last time: so ask whether a login is wanted */
};

/* Takes the answer to its last call, or to the greeting, and sets `*next` to the call
 * to make now: NULL when the login is done. A failure is final. */
bool login_exchange_step(struct login_exchange *exchange, const struct credentials *credentials,
                         struct channel *channel, const struct call *answered, struct call **next,
                         struct error *error);

void login_exchange_free(struct login_exchange *exchange);
