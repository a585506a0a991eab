/* Deleting the oldest records of partitions. Each span is what would go: from the partition's
 * start to the cut. */
#pragma once

#include "client/bookmarks.h"
#include "client/position.h"

/* The first that is given counts; the other two are -1. */
struct trim_rule {
    int64_t older_than_ms;
    int64_t keep_bytes;
    struct position before;
};

/* Fails for the cluster's own topics, and for those that are only compacted. */
bool trim_check_topics(struct client *client, const struct spans *spans, struct error *error);

/* Sets each span by the rule, and `ends` to where its partition ends. */
bool trim_find(struct client *client, struct spans *spans, const struct trim_rule *rule,
               int64_t *ends, struct error *error);

/* The first of the span's partition that a group has yet to read. That is the start if it has no
 * position there, or one beyond the end, as after the topic was made anew. */
int64_t trim_first_unread(const struct bookmarks *group, const struct span *span, int64_t end);

/* The bytes of the whole batches in each span, or -1 if the cluster cannot tell. */
bool trim_measure(struct client *client, const struct spans *spans, int64_t *sizes_bytes,
                  struct error *error);

bool trim_delete(struct client *client, const struct spans *spans, struct error *error);
