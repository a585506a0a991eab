/* Makes a TCP connection without blocking: looks the host up and tries each of its addresses. */
#pragma once

#include "base/loop.h"
#include "net/address.h"

struct dial;

/* `fd` is connected and non-blocking, or -1 with `why` set. The dial is gone by then. */
typedef void dial_callback(void *owner, int fd, const struct error *why);

struct dial *dial_start(struct loop *loop, const struct address *address, dial_callback *done,
                        void *owner);
void dial_cancel(struct dial *dial);
