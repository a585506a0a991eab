#include "net/http.h"

#include <arpa/inet.h>
#include <strings.h>

struct http {
    struct loop *loop;
    struct http_options options;
    struct listener *listener;
    struct list asking; /* each is oldest first */
    struct list waiting;
    struct list answered;
};

struct visitor {
    struct list_link link;
    struct http *http;
    struct channel *channel;
    struct buffer request;
    enum http_audience audience;
    bool head_only;
    struct timer patience;
};

static void dismiss(void *owner)
{
    struct visitor *visitor = owner;
    timer_stop(&visitor->patience);
    channel_close(visitor->channel);
    list_remove(&visitor->link);
    buffer_free(&visitor->request);
    memory_free(visitor);
}

static void on_closed(void *owner, const struct error *why)
{
    (void)why;
    dismiss(owner);
}

/* It is read no further, so one that has shut its own side down still gets its answer. */
static void move_on(struct visitor *visitor, struct list *list)
{
    list_remove(&visitor->link);
    list_append(list, &visitor->link);
    channel_pause(visitor->channel, true);
}

static void answer(struct visitor *visitor, const char *status, const char *type, struct slice body)
{
    struct buffer *out = &channel_output(visitor->channel)->bytes;
    buffer_printf(out,
                  "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nAllow: GET, HEAD\r\n"
                  "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n",
                  status, type, body.size);
    if (!visitor->head_only)
        buffer_append(out, body);
    move_on(visitor, &visitor->http->answered);
}

static void refuse(struct visitor *visitor, const char *status)
{
    char *body =
        memory_printf("%s; this port serves GET %s\n", status, visitor->http->options.path);
    answer(visitor, status, "text/plain", slice_text(body));
    memory_free(body);
}

/* A web page can have its own name resolve to loopback, and so read through its visitor's browser.
 * The Host header gives that away. */
static bool names_loopback(struct slice headers)
{
    for (struct slice line, name; slice_split(&headers, '\n', &line);) {
        slice_split(&line, ':', &name);
        if (!line.data || name.size != 4 || strncasecmp((const char *)name.data, "host", 4) != 0)
            continue;
        struct address host;
        struct in_addr number;
        return address_parse(slice_trim(line), 80, &host, &(struct error){0}) &&
               (strcasecmp(host.host, "localhost") == 0 || strcmp(host.host, "::1") == 0 ||
                (inet_pton(AF_INET, host.host, &number) == 1 &&
                 ntohl(number.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET));
    }
    return true;
}

struct http_request http_parse(struct slice headers, const char *served)
{
    struct slice line;
    struct slice method;
    struct slice target;
    struct slice path;
    slice_split(&headers, '\n', &line);
    slice_split(&line, ' ', &method);
    struct http_request request = {.head_only = slice_is(method, "HEAD")};
    if (!slice_split(&line, ' ', &target) || !slice_split(&target, '?', &path) ||
        line.data == NULL || !slice_find(line, slice_text("HTTP/1.")))
        request.refusal = "400 Bad Request";
    else if (!slice_is(method, "GET") && !request.head_only)
        request.refusal = "405 Method Not Allowed";
    else if (!slice_is(path, served))
        request.refusal = "404 Not Found";
    else
        request.names_loopback = names_loopback(headers);
    return request;
}

static void take_request(struct visitor *visitor)
{
    struct http *http = visitor->http;
    struct http_request request = http_parse(buffer_slice(&visitor->request), http->options.path);
    visitor->head_only = request.head_only;
    if (request.refusal) {
        refuse(visitor, request.refusal);
        return;
    }
    bool owns = channel_prove(visitor->channel).trusted && request.names_loopback;
    visitor->audience = owns ? HTTP_OWNER : HTTP_STRANGER;
    move_on(visitor, &http->waiting);
    http->options.asked(http->options.owner);
}

static void on_bytes(void *owner, struct frame *frame)
{
    struct visitor *visitor = owner;
    size_t room = HTTP_REQUEST_MAX_BYTES - visitor->request.size;
    buffer_append(&visitor->request, slice_make(frame->bytes, MIN(frame->size, room)));
    memory_free(frame);
    struct slice request = buffer_slice(&visitor->request);
    if (slice_find(request, slice_text("\n\r\n")) || slice_find(request, slice_text("\n\n")))
        take_request(visitor);
    else if (request.size == HTTP_REQUEST_MAX_BYTES)
        refuse(visitor, "431 Request Header Fields Too Large");
}

static void on_drained(void *owner)
{
    struct visitor *visitor = owner;
    if (visitor->link.list == &visitor->http->answered)
        dismiss(visitor);
}

/* Those who are slow to ask go first, and those who wait for us go last. */
static struct visitor *least_deserving(const struct http *http)
{
    const struct list *list = http->asking.count > 0     ? &http->asking
                              : http->answered.count > 0 ? &http->answered
                                                         : &http->waiting;
    return LIST_ITEM(list->first, struct visitor, link);
}

static void on_accepted(void *owner, struct channel *channel)
{
    static const struct channel_events events = {
        .frame = on_bytes, .closed = on_closed, .drained = on_drained, .unframed = true};
    struct http *http = owner;
    if (http->asking.count + http->waiting.count + http->answered.count == HTTP_CLIENTS_MAX)
        dismiss(least_deserving(http));
    struct visitor *visitor = MEMORY_NEW(struct visitor);
    visitor->http = http;
    visitor->channel = channel;
    list_append(&http->asking, &visitor->link);
    timer_start(&visitor->patience, http->loop, HTTP_PATIENCE_MS, dismiss, visitor);
    channel_secure(channel, http->options.tls);
    channel_prove(channel);
    channel_start(channel, &events, visitor);
}

struct http *http_open(struct loop *loop, const struct http_options *options, struct error *error)
{
    struct http *http = MEMORY_NEW(struct http);
    *http = (struct http){.loop = loop, .options = *options};
    struct listener_options listening = {
        .address = options->address, .accepted = on_accepted, .owner = http};
    http->listener = listener_open(loop, &listening, error);
    if (http->listener)
        return http;
    memory_free(http);
    return NULL;
}

void http_close(struct http *http)
{
    if (http == NULL)
        return;
    listener_close(http->listener);
    for (struct visitor *visitor; (visitor = least_deserving(http));)
        dismiss(visitor);
    memory_free(http);
}

bool http_next(const struct http *http, enum http_audience *audience)
{
    const struct visitor *first = LIST_ITEM(http->waiting.first, struct visitor, link);
    if (first)
        *audience = first->audience;
    return first != NULL;
}

void http_answer(struct http *http, enum http_audience audience, struct slice page)
{
    LIST_EACH (visitor, &http->waiting, struct visitor, link)
        if (visitor->audience == audience)
            answer(visitor, "200 OK", http->options.content_type, page);
}
