/* Just enough of an HTTP server to give out one page, within fixed limits: a request to a
 * connection, and no bodies. Whatever else is asked for gets an error, and is not logged. */
#pragma once

#include "base/clock.h"
#include "net/channel.h"

#define HTTP_CLIENTS_MAX 16 /* a newcomer takes the place of the one that has had longest */
#define HTTP_REQUEST_MAX_BYTES (8 * KIB)
#define HTTP_PATIENCE_MS (15 * SECOND_MS) /* for the whole exchange */

/* Who asks for the page. */
enum http_audience {
    HTTP_STRANGER,
    HTTP_OWNER, /* the process's own account or root, on loopback and by a loopback name */
};

struct http;

struct http_options {
    struct address address;
    const struct tls *tls; /* for those who begin with it; or NULL */
    const char *path;
    const char *content_type;

    /* Someone has begun to wait for the page. */
    loop_callback *asked;
    void *owner;
};

struct http *http_open(struct loop *loop, const struct http_options *options, struct error *error);

/* NULL is allowed. */
void http_close(struct http *http);

/* Tells who has waited longest; false if nobody waits. */
bool http_next(const struct http *http, enum http_audience *audience);

/* Sends the page to all of that audience who wait. */
void http_answer(struct http *http, enum http_audience audience, struct slice page);

struct http_request {
    const char *refusal; /* a status, or NULL if it asks for the path that is served */
    bool head_only;
    bool names_loopback;
};

/* What a server makes of a request's line and headers. */
struct http_request http_parse(struct slice headers, const char *served);
