/* Being the one process that ships under a name, and committing its positions. */
#pragma once

#include "cli/ship/ledger.h"
#include "client/transaction.h"

/* With time to spare for the abort, a killed shipper holds readers up for under 10 s. */
#define TENURE_TRANSACTION_MS (8 * SECOND_MS)

struct tenure {
    struct ledger ledger;
    struct transaction *transaction;
    struct producer_topic *positions;
    char host[256];
    char *process;
    bool takeover;
    bool held;                    /* it has been ours, so nobody else's is taken */
    struct ledger_shipper stored; /* as it was when it last became ours */
};

void tenure_start(struct tenure *tenure, struct client *client, const char *topic, const char *name,
                  bool takeover, const struct producer_options *options);
void tenure_free(struct tenure *tenure);

/* Fences any predecessor, loads what is committed, and leaves a transaction open. It fails with
 * ERROR_RETRY while a process on this host has the name. After a transaction has been lost, it
 * gets the name back, unless another has it by then. */
bool tenure_claim(struct tenure *tenure, struct error *error);

/* Adds the shipper's own record to the transaction: `stored.self`, under our host and process. */
bool tenure_write_self(struct tenure *tenure, struct error *error);

/* Adds the dirty tracks, and settles them. */
bool tenure_write_tracks(struct tenure *tenure, struct tracks *tracks, struct error *error);

/* Commits, and begins the next. */
bool tenure_commit(struct tenure *tenure, struct error *error);

/* When a process started, from its line in /proc/PID/stat. Empty if it has ended. */
struct slice tenure_parse_start_time(struct slice status);
