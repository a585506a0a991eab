/* The topic that holds shippers' positions, as mq-produce(1) describes it.
 *
 * It is read past other shippers' open transactions, and the markers are applied here. A reader
 * of committed records would wait for every one of them. */
#pragma once

#include "cli/ship/track.h"
#include "client/producer.h"
#include "cluster/shippers.h"

struct ledger_entry {
    struct list_link link; /* while its transaction is open */
    int64_t producer_id;
    int64_t offset;
    int64_t timestamp_ms;
    int64_t number;
    struct slice key;
    struct slice name;  /* the shipper's, in the key */
    struct slice value; /* null if it was removed */
};

/* Set the first three members and zero the rest. */
struct ledger {
    struct client *client;
    const char *topic; /* or NULL for all */
    const char *name;  /* of the one shipper that matters, or NULL for all */

    int64_t offset;         /* read so far */
    struct table committed; /* entries by key */
    struct list open;
};

void ledger_free(struct ledger *ledger);

/* One that exists is no error. */
bool ledger_create(struct client *client, struct error *error);

/* Whether there is such a topic. With `create` there will be. */
bool ledger_find(struct ledger *ledger, bool create, bool *found, struct error *error);

/* Reads on, to that offset or with -1 to the end. */
bool ledger_read(struct ledger *ledger, int64_t to, struct error *error);

/* One step of that. */
bool ledger_take_batch(struct ledger *ledger, const struct batch *batch,
                       struct record_reader *records, struct error *error);

/* What is committed for a shipper. With no `host`, there is no such shipper. */
struct ledger_shipper {
    struct arena arena;
    struct trail_shipper self;
    struct tracks tracks;
    int64_t seen_ms;
};

/* Free the result after a failure too. */
bool ledger_load(const struct ledger *ledger, struct slice name, struct ledger_shipper *shipper,
                 struct error *error);
void ledger_shipper_free(struct ledger_shipper *shipper);

/* Adds a record for the ledger's own shipper: its `trail_shipper` for number 0, else a `trail`,
 * or NULL to remove it. */
bool ledger_write(const struct ledger *ledger, struct producer_topic *positions, int64_t number,
                  const void *value, struct error *error);
