/* The listeners of channel.h: binding an address, and accepting connections. */
#include "base/hush.h"
#include "net/account.h"
#include "net/socket.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#define ACCEPTS_PER_TURN 64
#define REST_MS 100

struct listener {
    struct loop *loop;
    struct listener_options options;
    int fd;
    uv_poll_t poll;
    struct timer rest;
    struct hush hush;
};

static struct address describe(const struct sockaddr_storage *socket_address, socklen_t size)
{
    struct address address = {0};
    char port[16] = "0";
    getnameinfo((const struct sockaddr *)socket_address, size, address.host, sizeof address.host,
                port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    address.port = (int32_t)strtol(port, NULL, 10);
    return address;
}

static void resume(void *owner);

/* Out of descriptors, the socket stays readable; without a rest the loop would spin. */
static void rest(struct listener *listener)
{
    struct error why;
    error_system(&why, "cannot accept connections");
    hush_notice(&listener->hush, "%s; raise the limit on open files", why.message);
    uv_poll_stop(&listener->poll);
    timer_start(&listener->rest, listener->loop, REST_MS, resume, listener);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct listener *listener = poll->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        struct sockaddr_storage from;
        socklen_t size = sizeof from;
        int fd =
            accept4(listener->fd, (struct sockaddr *)&from, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
                rest(listener);
            return;
        }
        struct address peer = describe(&from, size);
        listener->options.accepted(listener->options.owner,
                                   channel_adopt(listener->loop, fd, &peer));
    }
}

static void resume(void *owner)
{
    struct listener *listener = owner;
    uv_poll_start(&listener->poll, UV_READABLE, on_ready);
}

static int bind_socket(const struct addrinfo *found, const struct listener_options *options,
                       struct error *error)
{
    struct address_text name = address_format(&options->address);
    if (options->loopback_only && !account_is_loopback(found->ai_addr)) {
        error_set(error, ERROR_USAGE,
                  "refusing to listen on %s, where anyone could read and delete everything; %s, or "
                  "give --insecure on a network that you trust",
                  name.text, options->loopback_only);
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    error_system(error, "cannot listen on %s", name.text);
    if (error->number == EADDRINUSE)
        error_format(error, ERROR_FAILED,
                     "cannot listen on %s: it is in use; stop the daemon that has it, or choose "
                     "another port",
                     name.text);
    if (fd >= 0)
        close(fd);
    return -1;
}

struct listener *listener_open(struct loop *loop, const struct listener_options *options,
                               struct error *error)
{
    char port[16];
    snprintf(port, sizeof port, "%d", options->address.port);
    struct addrinfo *found;
    int status = getaddrinfo(options->address.host, port,
                             &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0) {
        error_set(error, ERROR_FAILED, "cannot look up %s: %s", options->address.host,
                  gai_strerror(status));
        return NULL;
    }
    /* Of a name's addresses, the IPv4 one is what most clients try. */
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *each = found->ai_next; each; each = each->ai_next)
        if (chosen->ai_family != AF_INET && each->ai_family == AF_INET)
            chosen = each;
    int fd = bind_socket(chosen, options, error);
    freeaddrinfo(found);
    if (fd < 0)
        return NULL;

    struct listener *listener = MEMORY_NEW(struct listener);
    *listener = (struct listener){.loop = loop, .options = *options, .fd = fd};
    uv_poll_init(loop_uv(loop), &listener->poll, fd);
    listener->poll.data = listener;
    resume(listener);
    return listener;
}

int32_t listener_port(const struct listener *listener)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    getsockname(listener->fd, (struct sockaddr *)&bound, &size);
    return describe(&bound, size).port;
}

static void free_listener(uv_handle_t *handle)
{
    memory_free(handle->data);
}

void listener_close(struct listener *listener)
{
    if (listener == NULL)
        return;
    timer_stop(&listener->rest);
    uv_close((uv_handle_t *)&listener->poll, free_listener);
    close(listener->fd);
}
