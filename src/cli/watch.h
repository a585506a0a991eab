/* Waiting on the loop for a descriptor that other processes share. Given to
 * libuv itself, it would become non-blocking for all of them. */
#pragma once

#include "base/loop.h"

struct watch;

/* Calls `fire` once, when `fd` has one of the epoll `events` or is broken.
 * NULL if it cannot be waited for, as a regular file cannot. */
struct watch *watch_open(struct loop *loop, int fd, uint32_t events, loop_callback *fire,
                         void *owner);

/* Lets it fire once more. */
void watch_arm(struct watch *watch);

/* NULL is allowed. */
void watch_close(struct watch *watch);
