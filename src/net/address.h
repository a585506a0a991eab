/* HOST:PORT, with an IPv6 host in brackets. */
#pragma once

#include "base/array.h"
#include "base/slice.h"

struct address {
    char host[256];
    int32_t port;
};

struct address_text {
    char text[272];
};

struct address_list {
    ARRAY(struct address) addresses;
};

/* The port may be left out. Failures are ERROR_USAGE. */
bool address_parse(struct slice text, int32_t default_port, struct address *address,
                   struct error *error);

/* Appends each address in a list with commas. */
bool address_parse_list(const char *text, int32_t default_port, struct address_list *list,
                        struct error *error);

/* From the fields of a message; an overlong host is cut. */
struct address address_make(struct slice host, int32_t port);

struct address_text address_format(const struct address *address);

static inline bool address_equal(const struct address *a, const struct address *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}
