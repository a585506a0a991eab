/* Asking each partition's leader about its log. */
#pragma once

#include "client/client.h"
#include "client/span.h"

/* Fills `offsets` with one for each span's partition, which must be in the
 * catalog, and only once among the spans. `time_ms` is a time, or
 * KAFKA_TIME_EARLIEST or KAFKA_TIME_LATEST; the end counts open transactions in.
 * An offset is -1 if no record is that late. */
bool lookup_offsets(struct client *client, const struct spans *spans, int64_t time_ms,
                    int64_t *offsets, struct error *error);

/* As lookup_offsets(), for a report on a cluster in trouble: -1 where no leader answers soon. */
bool lookup_offsets_at_hand(struct client *client, const struct spans *spans, int64_t time_ms,
                            int64_t *offsets, struct error *error);

/* The same for where the oldest open transaction begins, or else the end. */
bool lookup_stable_offsets_at_hand(struct client *client, const struct spans *spans,
                                   int64_t *offsets, struct error *error);

struct lookup_epoch {
    int32_t epoch;
    int64_t offset;
};

/* Replaces each epoch with the log's latest that is not after it, and finds where that ends. The
 * offset is -1 if the leader cannot tell, or does not answer soon. */
bool lookup_epoch_ends(struct client *client, const struct spans *spans, struct lookup_epoch *ends,
                       struct error *error);

/* Replaces each number with the answer to it, or with -1 where the broker is not mq's. */
bool lookup_measure(struct client *client, const struct spans *spans, enum log_measure measure,
                    int64_t *numbers, struct error *error);

/* Has the leaders delete all that lies before each span's `to`. */
bool lookup_delete_before(struct client *client, const struct spans *spans, struct error *error);

/* The bytes that each partition takes on its leader, or -1 if that does not tell. */
void lookup_sizes(struct client *client, const struct spans *spans, int64_t *sizes_bytes);
