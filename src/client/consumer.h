/* Reading from a cluster. It follows leaders, notices a log that was cut back
 * under it, and keeps the next fetch going while the last is being read.
 *
 * It works only while it is called, and holds a bounded amount of memory. */
#pragma once

#include "client/client.h"
#include "client/source.h"

NEVER_NULL struct source *consumer_open(struct client *client,
                                        const struct source_options *options);

/* After SOURCE_IDLE: waits until anything stops the loop. The time counts towards the timeout. */
void consumer_wait(struct source *source, int64_t limit_ms);

/* From now on, partitions that are added to the topic are read too, from their beginning. */
void consumer_follow_growth(struct source *source, const char *topic, int32_t known_partitions);
