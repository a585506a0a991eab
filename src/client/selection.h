/* From the topics and positions that a user names to a span of each partition. */
#pragma once

#include "client/position.h"
#include "client/source.h"

#define SELECTION_ALL_PARTITIONS (-1)

/* Appends an empty span for each chosen partition. */
bool selection_add_topic(struct source *source, const char *topic, int32_t partition,
                         struct spans *spans, struct error *error);

/* The same for each topic, once however often it is named. */
bool selection_add_topics(struct source *source, char *const *topics, int32_t count,
                          int32_t partition, struct spans *spans, struct error *error);

/* Fails if the offset is beyond the end of the span's partition. */
bool selection_check_offset(const struct span *span, int64_t offset, int64_t end,
                            struct error *error);

/* Sets each span to run between two positions, as the log stands now. An offset
 * beyond the end is an error. One before the start is left for the reading to find. */
bool selection_resolve(struct source *source, struct position from, struct position to,
                       struct spans *spans, struct error *error);

/* Narrows the spans of each topic to its last `count` records, going by their timestamps. */
bool selection_keep_tail(struct source *source, int64_t count, struct spans *spans,
                         struct error *error);
