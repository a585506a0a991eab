#include "cli/sign_in.h"

#include "base/text.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PASSWORD_MAX_BYTES 1024

/* A byte at a time, so that whatever follows the line stays for others. */
static bool read_first_line(const char *path, struct buffer *line, struct error *error)
{
    bool standard = strcmp(path, "-") == 0;
    int fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = -1;
    for (uint8_t byte; fd >= 0 && line->size <= PASSWORD_MAX_BYTES &&
                       (count = read(fd, &byte, 1)) == 1 && byte != '\n';)
        buffer_put_byte(line, byte);
    if (count < 0)
        error_system(error, "cannot read the password in %s", path);
    if (fd >= 0 && !standard)
        close(fd);
    buffer_discard(line, line->size - text_unmarked(buffer_slice(line)).size);
    line->size -= line->size > 0 && line->data[line->size - 1] == '\r';
    return count >= 0;
}

bool sign_in_read_password(const char *path, const char *variable, const char *prompt,
                           struct buffer *password, struct error *error)
{
    buffer_reserve(password, PASSWORD_MAX_BYTES + 1); /* so that growing leaves no copy behind */
    const char *text = variable ? getenv(variable) : NULL;
    if (path) {
        if (!read_first_line(path, password, error))
            return false;
    } else if (text) {
        buffer_append(password, slice_text(text));
    } else if (isatty(STDERR_FILENO)) {
        char *typed = getpass(prompt);
        if (typed == NULL)
            return error_system(error, "cannot read the password");
        buffer_append(password, slice_text(typed));
        sodium_memzero(typed, strlen(typed));
    } else {
        return error_set(error, ERROR_USAGE,
                         "there is no terminal to ask for the password; give it in a file%s%s",
                         variable ? ", or in $" : "", variable ? variable : "");
    }
    return (password->size > 0 && password->size <= PASSWORD_MAX_BYTES &&
            !memchr(password->data, '\0', password->size)) ||
           error_set(error, ERROR_USAGE,
                     "a password must be 1 to %d bytes of text on one line, not in UTF-16",
                     PASSWORD_MAX_BYTES);
}

static bool fill(struct credentials *credentials, const struct sign_in *options,
                 struct error *error)
{
    const struct tls_files *files = &options->files;
    if (files->key && files->certificate == NULL)
        return error_set(error, ERROR_USAGE, "--tls-key needs --tls-cert");
    if ((options->tls || files->authority || files->certificate) &&
        (credentials->tls = tls_open(TLS_CLIENT, files, error)) == NULL)
        return false;
    if (options->user == NULL || options->user[0] == '\0')
        return true;
    credentials->user = slice_to_string(slice_text(options->user));
    credentials->mechanism = options->mechanism
                                 ? sasl_mechanism_find(slice_text(options->mechanism))
                                 : SASL_SCRAM_SHA_256;
    if (credentials->mechanism == SASL_NONE)
        return error_set(error, ERROR_USAGE,
                         "--mechanism must be SCRAM-SHA-256, SCRAM-SHA-512 or PLAIN");
    char *prompt = memory_printf("Password for %s: ", options->user);
    bool read = sign_in_read_password(options->password_file, "MQ_PASSWORD", prompt,
                                      &credentials->password, error);
    memory_free(prompt);
    return read;
}

struct credentials *sign_in_open(const struct sign_in *options, struct error *error)
{
    struct credentials *credentials = credentials_retain(MEMORY_NEW(struct credentials));
    if (fill(credentials, options, error))
        return credentials;
    credentials_release(credentials);
    return NULL;
}

void sign_in_name(const struct credentials *credentials, char *name, size_t size)
{
    snprintf(name, size, "%s", credentials->user ? credentials->user : "");
    if (name[0] == '\0' && credentials->tls)
        tls_own_name(credentials->tls, name, size);
}
