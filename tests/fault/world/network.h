/* The simulated network. As with TCP, a connection's frames arrive whole and in order or not at
 * all, each after a seeded delay, and a reader that falls behind holds its sender back.
 *
 * A host is a machine's name. "localhost" and "127.0.0.1" are the caller's own machine, and a
 * listener on them takes no connection from elsewhere. Nothing here ever times out. */
#pragma once

#include "fault/world/world.h"

/* Holds up all that `from` sends to `to`, or lets it through again, late. No connection between
 * the two can be made while either direction is blocked. */
void network_block(struct machine *from, struct machine *to, bool blocked);

/* The same in both directions, between a machine and every other. */
void network_isolate(struct machine *machine, bool isolated);

/* Breaks each connection between the two. Of the frames under way, the first few may arrive. */
void network_reset(struct machine *one, struct machine *other);
