/* What listener.c needs from channel.c. */
#pragma once

#include "net/channel.h"

#include <sys/socket.h>

/* Takes over a connected, non-blocking socket. */
struct channel *channel_adopt(struct loop *loop, int fd, const struct address *peer);
