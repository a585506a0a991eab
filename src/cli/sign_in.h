/* The options by which a tool proves who it is, and where passwords come from:
 * a file, the environment or a prompt, never the command line. */
#pragma once

#include "client/login.h"

struct sign_in {
    bool tls;
    struct tls_files files;
    const char *user;
    const char *password_file;
    const char *mechanism;
};

/* For credentials_release(), or NULL after a failure. */
struct credentials *sign_in_open(const struct sign_in *options, struct error *error);

/* Whom a broker will take the tool for: its user, its certificate's name, or else "". */
void sign_in_name(const struct credentials *credentials, char *name, size_t size);

/* The first line of `path` ("-" is standard input), or else the variable, or else what is
 * typed at the terminal after `prompt`. `path` and `variable` may be NULL. */
bool sign_in_read_password(const char *path, const char *variable, const char *prompt,
                           struct buffer *password, struct error *error);
