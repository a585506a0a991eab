#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* A long name in the text must not crowd the cause out. */
static void append_cause(struct error *error, const char *cause)
{
    size_t kept_for_cause = MIN(strlen(cause) + sizeof ": ", sizeof error->message / 2);
    size_t used = MIN(strlen(error->message), sizeof error->message - kept_for_cause);
    snprintf(error->message + used, sizeof error->message - used, ": %.*s",
             (int)sizeof error->message - 3, cause);
}

void error_format(struct error *error, enum error_kind kind, const char *text, ...)
{
    error->kind = kind;
    error->number = 0;
    va_list arguments;
    va_start(arguments, text);
    vsnprintf(error->message, sizeof error->message, text, arguments);
    va_end(arguments);
}

void error_format_system(struct error *error, const char *text, ...)
{
    error->kind = ERROR_FAILED;
    error->number = errno;
    va_list arguments;
    va_start(arguments, text);
    vsnprintf(error->message, sizeof error->message, text, arguments);
    va_end(arguments);
    char scratch[128];
    append_cause(error, strerror_r(error->number, scratch, sizeof scratch));
}

void error_prefix(struct error *error, const char *text, ...)
{
    struct error cause = *error;
    va_list arguments;
    va_start(arguments, text);
    vsnprintf(error->message, sizeof error->message, text, arguments);
    va_end(arguments);
    append_cause(error, cause.message);
}

bool error_is_disk_full(const struct error *error)
{
    return error->number == ENOSPC || error->number == EDQUOT;
}
