/* The brokers of a cluster, those that are down among them, and what each carries. */
#pragma once

#include "client/client.h"
#include "client/span.h"

struct roster_broker {
    int64_t id;
    struct address address; /* with no host if the cluster does not say */
    struct slice rack;      /* null if it has none */
    bool up;                /* as the cluster sees it */
    int32_t leaders;
    int32_t replicas;
    int64_t size_bytes; /* -1 if it does not tell */
};

/* Zeroed is ready. */
struct roster {
    ARRAY(struct roster_broker) list; /* by id */
    struct arena arena;
};

/* Counts the leaders and replicas of the spans' partitions. Free the list also after a failure. */
bool roster_load(struct client *client, const struct spans *spans, struct roster *brokers,
                 struct error *error);

/* Asks each that is up how many bytes it holds. */
void roster_measure(struct client *client, struct roster *brokers);

/* NULL if there is no such broker. */
const struct roster_broker *roster_find(const struct roster *brokers, int32_t id);

/* Removes a broker from the cluster, unless it runs or holds one of the spans' partitions. */
bool roster_forget(struct client *client, const struct spans *spans, int32_t id,
                   struct error *error);

/* For a call of DescribeLogDirs: adds a partition to it, and adds up its answer (-1 on failure). */
void roster_ask_size(struct call *call, const char *topic, int32_t partition);
int64_t roster_add_sizes(const struct describe_log_dirs_response *response);

void roster_free(struct roster *brokers);
