/* The ways in which mq-produce gets its input into a topic. */
#pragma once

#include "base/clock.h"
#include "cli/command.h"
#include "cli/produce/feed.h"

/* While a backlog lasts. A commit drains the pipeline, which takes a hundredth of this. */
#define SHIP_COMMIT_EVERY_MS 500

/* A steady trickle is gathered for so long, since each commit leaves records of its own. */
#define SHIP_GATHER_MS 10

/* How often an idle shipper shows that it is alive. */
#define SHIP_HEARTBEAT_MS (20 * SECOND_MS)

struct ship_plan {
    const char *topic;
    struct operands files;
    struct feed_plan feed;
    struct producer_options producer;
    int64_t atomic_ms; /* how long the one transaction may last */
    const char *name;  /* of the shipper, or NULL */
    const char *cursor_field;
    bool follow;
    bool takeover;
    bool start_at_end;
};

/* Each file from its beginning to its end. */
bool ship_plainly(struct client *client, struct ship_plan *plan, struct error *error);

/* The same, in one transaction. */
bool ship_atomically(struct client *client, struct ship_plan *plan, struct error *error);

/* Logs, through their rotation: following them, or resuming under a name, or both. */
bool ship_logs(struct client *client, struct ship_plan *plan, struct error *error);

/* Lines of JSON from a pipe, with a field of the last as the named shipper's position. */
bool ship_with_cursor(struct client *client, struct ship_plan *plan, struct error *error);

/* For those four: opens the topic, and from then on catches signals. After one, an outage is
 * borne only until the timeout. */
bool ship_open(struct client *client, struct producer *producer, struct ship_plan *plan,
               struct error *error);

/* Sets `cursor` to the string or number that a line of JSON has under that name, if it has one. */
bool ship_find_cursor(struct slice line, struct slice quoted_name, struct buffer *cursor);
