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
    enum kafka_error code;
    const char *why; /* a constant, unless `code` is KAFKA_NONE */
};

/* The checks that are cheap, and need nothing but the bytes. */
void admission_parse(struct admission *admission, struct slice records, int16_t produce_version);

/* Goes through the records, which for a compressed batch is work for a worker. */
void admission_check_records(struct admission *admission, struct record_reader *reader);

/* The checks that depend on the topic. It also sets the batch's time, if the topic or the
 * records say otherwise than the header. */
void admission_finish(struct admission *admission, const struct config *config);

static inline void admission_refuse(struct admission *admission, enum kafka_error code,
                                    const char *why)
{
    admission->code = code;
    admission->why = why;
}
