/* What mq-consume sends on to other topics: its output, and the records that its command has
 * rejected. With --into, they and the group's position commit in one transaction. */
#pragma once

#include "cli/consume/share.h"
#include "cli/consume/spool.h"
#include "cli/produce/feed.h"

/* Set the first block and zero the rest. */
struct onward {
    struct share *share;
    const char *into;        /* or NULL */
    const char *dead_letter; /* or NULL */
    struct feed_plan plan;   /* how the command's output becomes records */

    struct client *client;
    struct transaction *transaction;
    struct producer *producer;
    struct producer_topic *dead_topic;
};

/* Once the member has its seat. It ends whatever the last in that seat left open. */
bool onward_open(struct onward *onward, struct error *error);
void onward_close(struct onward *onward);

/* A step is onward_begin(), any of the next three, and onward_commit(). */
bool onward_begin(struct onward *onward, struct error *error);
bool onward_copy(struct onward *onward, const struct span *source, const struct record *record,
                 struct error *error);
bool onward_feed(struct onward *onward, const struct span *source, struct spool *output,
                 struct error *error);
bool onward_reject(struct onward *onward, const struct span *source, const struct record *record,
                   struct error *error);

/* Commits each claim's `done`, or after a failure of the step (`sound` is false) takes it back.
 * If starting the round anew will cure a failure, it arranges that and succeeds. */
bool onward_commit(struct onward *onward, bool sound, struct error *error);

/* In place of onward_commit(), when the partitions are no longer ours. */
bool onward_abandon(struct onward *onward, struct error *error);
