/* What clients have been told of one partition: a model that shares no code with the broker.
 * Each acknowledgement and each read is entered, and fails the test if it contradicts another. */
#pragma once

#include "sim/fleet.h"

/* Which record it is: the Nth of some writer. */
struct mark {
    int32_t writer; /* from 1 */
    int32_t number;
    int64_t made_ms;
};

struct history {
    const char *topic;
    struct uuid topic_id;
    int32_t index;
    int64_t retention_ms; /* -1 for none */
    int64_t trim_offset;  /* the furthest that anyone has asked to delete */
    int32_t first_writer; /* those before wrote to an earlier topic of this name */
    int32_t last_writer;
    bool comes_and_goes; /* so a request by name may reach a later topic */
    bool unsure;         /* it has lost more than it is promised to bear, so nothing is checked */

    ARRAY(struct mark) marks; /* by offset; zeroed where nobody has been told */
    struct table offsets;     /* of each mark */
};

/* A record's value, which has no blanks, padded to at least `size` bytes. */
void history_write_value(struct buffer *value, struct mark mark, size_t size);

void history_enter(struct history *history, int64_t offset, struct mark mark);

/* A batch that was read. It has the form that ask_batches() takes. */
void history_enter_batch(void *history, const struct batch *batch);

/* A replica starts there. */
void history_check_start(const struct history *history, int64_t offset);

bool history_may_have_deleted(const struct history *history, struct mark mark);

/* Each writer's records stand in their order, with none missing between them. */
void history_check_order(const struct history *history);

/* Fails the test, naming the partition. */
#define HISTORY_FAIL(history, text, ...)                                                           \
    FAIL("%s-%d: " text, (history)->topic, (history)->index, __VA_ARGS__)
