/* SASL on one connection. */
#pragma once

#include "broker/request.h"

struct login;

/* After a version 0 handshake, the next frames are bare tokens with no header. */
bool login_expects_bare_token(const struct login *login);

/* NULL is allowed. */
void login_free(struct login *login);
