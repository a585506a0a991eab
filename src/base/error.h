/* Errors that gather context on their way up.
 *
 * A function that can fail returns false (or NULL) and fills in the caller's
 * `struct error`. The setters evaluate to false, so that a failure is one line:
 * `return error_set(error, ...)`. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

enum error_kind {
    ERROR_FAILED, /* trying again will not help */
    ERROR_USAGE,  /* the user's words do not parse */
    ERROR_DATA,   /* records are gone or damaged */
    ERROR_RETRY,  /* unreachable, timed out or busy */
    ERROR_FOUND,  /* a check has found what it looks for */
};

struct error {
    enum error_kind kind;
    int number; /* the errno behind it, or 0 */
    char message[768];
};

#define error_set(error, kind, ...) (error_format(error, kind, __VA_ARGS__), error_result())

/* Reports errno, as "text: No such file or directory". */
#define error_system(error, ...) (error_format_system(error, __VA_ARGS__), error_result())

/* Puts "text: " before the message and keeps the kind. */
#define error_wrap(error, ...) (error_prefix(error, __VA_ARGS__), error_result())

/* Whether freeing disk space would cure it. */
bool error_is_disk_full(const struct error *error);

/* Static analysis does not look into variadic functions; the macros show it the result. */
static inline bool error_result(void)
{
    return false;
}

PRINTF_LIKE(3, 4)
void error_format(struct error *error, enum error_kind kind, const char *text, ...);
PRINTF_LIKE(2, 3) void error_format_system(struct error *error, const char *text, ...);
PRINTF_LIKE(2, 3) void error_prefix(struct error *error, const char *text, ...);
