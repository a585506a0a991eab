/* A Kafka client: the brokers it knows, and the way it waits for them.
 *
 * Code on top of it reads top down. A function that needs an answer sends its
 * calls and runs the loop, through client_wait(), until they have finished. So
 * timers and jobs go on during every wait, and their callbacks must not wait. */
#pragma once

#include "client/catalog.h"
#include "client/connection.h"

/* How often those who wait look at their partitions. */
#define CLIENT_TICK_MS 50

struct client_options {
    struct address_list seeds;
    struct credentials *credentials; /* or NULL; the client keeps a reference */
    struct loop *loop;               /* another client's, which must outlast this one; or NULL */
    int64_t timeout_ms;              /* bounds any wait without progress */
    bool outlast;                    /* warn of an outage and wait for its end, however long */
    PRINTF_LIKE(1, 2) void (*warn)(const char *text, ...);
};

/* A broker answers a connection's requests in order, so questions about the
 * cluster do not share one with records. */
struct client_node {
    int32_t id;  /* -1 unless the cluster lists it */
    bool listed; /* in the latest answer */
    struct connection control;
    struct connection data;
};

struct client {
    struct loop *loop;
    bool borrows_loop;
    struct credentials *credentials;
    int64_t timeout_ms;
    bool outlast;
    PRINTF_LIKE(1, 2) void (*warn)(const char *text, ...);
    bool (*hurried)(
        void); /* if set and true, the program is to end, and trouble is not borne long */
    bool in_outage;
    ARRAY(struct client_node *) nodes; /* none is ever removed */
    struct catalog catalog;
    struct timer alarm;
    int64_t wake_at_ms;
};

/* Connects to nothing yet. Unless it is lent a loop, the client has one of its own. */
NEVER_NULL struct client *client_create(const struct client_options *options);

/* A second client of the same cluster, on the same loop, to be destroyed before the first. A
 * producer needs one beside a consumer, whose idle fetches would hold its requests up. */
NEVER_NULL struct client *client_create_beside(const struct client *first);

void client_destroy(struct client *client);

/* NULL if the cluster lists no such broker. */
struct client_node *client_node(const struct client *client, int32_t id);

/* Adds it if it is new. */
struct client_node *client_node_at(struct client *client, const struct address *address);

/* Runs the loop until there may be news, for `limit_ms` at most. With 0 it
 * handles what is ready, and with CLIENT_NO_LIMIT it sets no alarm. */
void client_wait(struct client *client, int64_t limit_ms);
#define CLIENT_NO_LIMIT INT64_MAX

/* Runs the loop for that long, whatever happens. */
void client_rest(struct client *client, int64_t time_ms);

/* Makes the next client_wait() return by that steady time. */
void client_wake_by(struct client *client, int64_t time_ms);

/* How long to stay away after so many failures in a row. */
int64_t client_backoff_ms(int failures);

/* Whether to go on waiting, when `trouble` has prevented progress for
 * `stalled_ms`. If not, `trouble` becomes the error to report. */
bool client_bear(struct client *client, int64_t stalled_ms, struct error *trouble);

/* Tells it that nothing is stalled any more. */
void client_recovered(struct client *client);

/* Measures waiting, and leaves out time that the process spent suspended. Zeroed is ready. */
struct stopwatch {
    int64_t last_ms;
    int64_t total_ms;
};

/* Returns the time since the last lap, and adds it to the total. */
int64_t stopwatch_lap(struct stopwatch *stopwatch);

/* Zeroed is ready. */
struct retry {
    struct stopwatch stopwatch;
    int failures;
};

/* After a failure: waits a moment and returns true if another try is in order. */
bool client_retry(struct client *client, struct retry *retry, struct error *error);
