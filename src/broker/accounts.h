/* The names of the Unix accounts that connect on loopback.
 *
 * A look-up can ask a directory server, so a worker makes it while the connection waits unread.
 * One runs at a time, and serves all that wait for the same account. */
#pragma once

#include "base/list.h"

struct peer;

/* The broker's. Zeroed is empty. */
struct accounts {
    struct list waiting;
    struct account_lookup *lookup; /* under way */
};

/* Fills in `peer->account_name` unless that fails, and calls peer_start(). A connection that is
 * closed meanwhile takes its `account_link` off the list. */
void accounts_name(struct peer *peer);

/* Forgets the look-up under way, which may outlast the broker. */
void accounts_close(struct accounts *accounts);
