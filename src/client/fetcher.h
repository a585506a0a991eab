/* The consumer's lower half: keeps one fetch going to each leader, and turns the answers into
 * parcels. */
#pragma once

#include "client/parcel.h"
#include "client/route.h"

struct fetcher_partition {
    struct route route;
    struct list_link link;
    struct list_link fetch_link;
    struct span span;    /* what is still to be fetched */
    int32_t last_epoch;  /* of the batch before that, or -1 */
    int64_t open_offset; /* of the transaction that the last answer stopped at, or -1 */
    bool has_more;       /* as that answer said */

    /* Either keeps it from being fetched, until the consumer has dealt with it. */
    bool out_of_range;
    int64_t cut_back_to; /* where the leader's log parts from what was read, or -1 */
};

/* Set the first four members and zero the rest. */
struct fetcher {
    struct client *client;
    enum kafka_isolation isolation;
    bool wants_arrivals;
    bool sampling;

    struct table routes;
    struct list partitions; /* each leaves when its span has been fetched */
    int32_t astray_count;   /* how many wait for the consumer */
    ARRAY(struct fetcher_line {
        struct fetch *fetch;
        size_t last_bytes;
        size_t enough_partitions; /* to fill the next answer; 0 if all must be asked */
        int64_t name_all_ms;      /* and then they must be in any case */
    }) lines;                     /* one for each of the client's nodes */
    uint32_t turn;
    struct list parcels;
    size_t waiting_bytes; /* in `parcels` */
    size_t held_bytes;    /* in all answers that parcels still point into */
};

void fetcher_add(struct fetcher *fetcher, const struct span *span);

/* Removes a partition that has no fetch in flight, if its span is used up. */
void fetcher_review(struct fetcher *fetcher, struct fetcher_partition *partition);

/* Takes in the answers that have come, and sends fetches as memory allows. */
bool fetcher_advance(struct fetcher *fetcher, struct error *error);

/* NULL if there is none. */
struct parcel *fetcher_take(struct fetcher *fetcher);

void fetcher_free(struct fetcher *fetcher);
