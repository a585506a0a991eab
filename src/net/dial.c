#include "net/dial.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

struct dial {
    struct loop *loop;
    dial_callback *done; /* NULL once cancelled */
    void *owner;
    uv_getaddrinfo_t lookup;
    bool looking_up;
    struct addrinfo *addresses;
    struct addrinfo *next;
    struct task begin;
    uv_poll_t *poll; /* while connecting `fd` */
    int fd;
    struct error why;
};

static void free_handle(uv_handle_t *handle)
{
    memory_free(handle);
}

static void stop_polling(struct dial *dial)
{
    uv_close((uv_handle_t *)dial->poll, free_handle);
    dial->poll = NULL;
}

static void finish(struct dial *dial, int fd)
{
    dial->why.kind = ERROR_RETRY;
    if (dial->done)
        dial->done(dial->owner, fd, &dial->why);
    uv_freeaddrinfo(dial->addresses);
    memory_free(dial);
}

static void try_next(void *owner);

static void on_writable(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct dial *dial = poll->data;
    stop_polling(dial);
    int number = 0;
    getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){sizeof number});
    if (number == 0) {
        finish(dial, dial->fd);
        return;
    }
    errno = number;
    error_system(&dial->why, "cannot connect");
    close(dial->fd);
    try_next(dial);
}

static void try_next(void *owner)
{
    struct dial *dial = owner;
    while (dial->next && dial->done) {
        const struct addrinfo *address = dial->next;
        dial->next = address->ai_next;
        dial->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (dial->fd >= 0 && (connect(dial->fd, address->ai_addr, address->ai_addrlen) == 0 ||
                              errno == EINPROGRESS)) {
            dial->poll = MEMORY_NEW(uv_poll_t);
            uv_poll_init(loop_uv(dial->loop), dial->poll, dial->fd);
            dial->poll->data = dial;
            uv_poll_start(dial->poll, UV_WRITABLE, on_writable);
            return;
        }
        error_system(&dial->why, "cannot connect");
        if (dial->fd >= 0)
            close(dial->fd);
    }
    finish(dial, -1);
}

static void on_lookup(uv_getaddrinfo_t *lookup, int status, struct addrinfo *addresses)
{
    struct dial *dial = lookup->data;
    dial->looking_up = false;
    dial->addresses = dial->next = addresses;
    if (status != 0)
        error_set(&dial->why, ERROR_RETRY, "cannot look up the host: %s", uv_strerror(status));
    try_next(dial);
}

struct dial *dial_start(struct loop *loop, const struct address *address, dial_callback *done,
                        void *owner)
{
    struct dial *dial = MEMORY_NEW(struct dial);
    dial->loop = loop;
    dial->done = done;
    dial->owner = owner;
    dial->lookup.data = dial;
    error_set(&dial->why, ERROR_RETRY, "cannot look up the host");

    /* A numeric host needs no thread, which a short-lived tool is glad not to start. */
    char port[16];
    snprintf(port, sizeof port, "%d", address->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
    if (getaddrinfo(address->host, port, &hints, &dial->addresses) == 0) {
        dial->next = dial->addresses;
    } else {
        hints.ai_flags = 0;
        dial->looking_up = uv_getaddrinfo(loop_uv(loop), &dial->lookup, on_lookup, address->host,
                                          port, &hints) == 0;
    }
    if (!dial->looking_up)
        task_defer(&dial->begin, loop, try_next, dial);
    return dial;
}

void dial_cancel(struct dial *dial)
{
    dial->done = NULL;
    if (dial->looking_up)
        return;
    task_cancel(&dial->begin);
    if (dial->poll) {
        stop_polling(dial);
        close(dial->fd);
    }
    finish(dial, -1);
}
