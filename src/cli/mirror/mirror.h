/* Copying topics from another cluster, mq or Kafka, into mq, with the same offsets.
 *
 * A mirror keeps no state. It works in rounds, each of which finds out from both clusters what is
 * to be done, so a crash or a change of leader only brings the next round sooner. */
#pragma once

#include "client/client.h"

struct mirror_options {
    char *const *names; /* with none, all topics but the cluster's own */
    int32_t name_count;
    bool follow;
};

/* The two clients share a loop. */
bool mirror_run(struct client *source, struct client *target, const struct mirror_options *options,
                struct error *error);

/* Ends the mirroring of these topics, or of all. It returns once producers may write. */
bool mirror_promote(struct client *client, char *const *names, int32_t count, struct error *error);
