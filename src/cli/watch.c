#include "cli/watch.h"

#include <sys/epoll.h>
#include <unistd.h>
#include <uv.h>

/* libuv gets an epoll descriptor of our own, which holds the shared one. */
struct watch {
    uv_poll_t poll;
    int epoll_fd;
    loop_callback *fire;
    void *owner;
};

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct watch *watch = poll->data;
    uv_poll_stop(poll);
    watch->fire(watch->owner);
}

struct watch *watch_open(struct loop *loop, int fd, uint32_t events, loop_callback *fire,
                         void *owner)
{
    int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd < 0)
        return NULL;
    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events}) != 0) {
        close(epoll_fd);
        return NULL;
    }
    struct watch *watch = MEMORY_NEW(struct watch);
    *watch = (struct watch){.epoll_fd = epoll_fd, .fire = fire, .owner = owner};
    uv_poll_init(loop_uv(loop), &watch->poll, epoll_fd);
    watch->poll.data = watch;
    watch_arm(watch);
    return watch;
}

void watch_arm(struct watch *watch)
{
    if (!uv_is_active((uv_handle_t *)&watch->poll))
        uv_poll_start(&watch->poll, UV_READABLE, on_ready);
}

static void free_watch(uv_handle_t *handle)
{
    memory_free(handle->data);
}

void watch_close(struct watch *watch)
{
    if (watch == NULL)
        return;
    uv_close((uv_handle_t *)&watch->poll, free_watch);
    close(watch->epoll_fd);
}
