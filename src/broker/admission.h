/* Checking a producer's batch before it may enter a log. */
#pragma once

#include "cluster/config.h"
#include "record/record.h"
#include "wire/kafka.h"

struct admission {
    uint8_t *bytes; /* in the request's frame */
    struct batch batch;
    struct record_summary summary;
    struct slice shipper; /* for positions: the transactional id that should own them all */
    bool owned;
    bool has_rules; /* the next three, which the topic sets for each record */
    bool needs_keys;
    int64_t earliest_ms;
    int64_t latest_ms;
    enum kafka_error code;
    const char *why; /* a constant, unless `code` is KAFKA_NONE */
};

/* The checks that are cheap, and need nothing but the bytes. */
void admission_parse(struct admission *admission, struct slice records, int16_t produce_version);

/* Goes through the records, which for a compressed batch is work for a worker. */
void admission_check_records(struct admission *admission, struct record_reader *reader);

/* How much one job may unpack for a request of that size. It gets the workers for a time in
 * proportion to its size. One that needs more starts that batch again as `bulky`, in a lane of
 * its own, so a bomb holds up only its like. */
size_t admission_room(size_t request_bytes, bool bulky);

/* The checks that depend on the topic. It also sets the batch's time, if the topic or the
 * records say otherwise than the header. */
void admission_finish(struct admission *admission, const struct config *config);

/* If admission_finish() refused the batch for some of its records, lists those, so that the client
 * can tell them from the rest. It lists all or none, and takes from `room_bytes` what it unpacks
 * and writes. */
void admission_name_culprits(const struct admission *admission, size_t *room_bytes,
                             struct produce_response_partition *answer, struct arena *arena);

static inline void admission_refuse(struct admission *admission, enum kafka_error code,
                                    const char *why)
{
    admission->code = code;
    admission->why = why;
}
