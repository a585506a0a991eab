/* State that is kept in one partition of an internal topic: the frame of the group and
 * transaction state machines. It does no I/O. Calls and the time come in; batches to
 * append and answers come out.
 *
 * A machine changes its state at once and writes the records that say so. An answer
 * is given out only when all that was written before it is committed. If the records
 * cannot be appended, or another broker comes to lead, the shard is thrown away and
 * made anew from the log. So nobody sees a state that could be lost, and no machine
 * has to undo anything. */
#pragma once

#include "base/alarm.h"
#include "cluster/cluster.h"
#include "record/builder.h"
#include "wire/kafka.h"

/* The longest name of a group or a transactional id. */
#define SHARD_KEY_MAX_BYTES 1024

/* A small request can name something large many times over. */
#define SHARD_RESPONSE_MAX_BYTES (128 * MIB)

/* A request, or the part of it that concerns one key. */
struct shard_call {
    const struct wire_api *api;
    int16_t version;
    struct slice key;
    const void *request;
    void *response;      /* if the request names many keys, the item for this one */
    struct arena *arena; /* for the response, which must not point into the shard */
    struct slice client_id;
    const char *client_host;
    bool pipelines; /* the client goes on with its work while a heartbeat is unanswered */

    /* For the machine to read. */
    bool was_held;
    bool withdrawn;
    bool hung_up; /* why it was withdrawn, if the owner says so */

    /* The shard's. */
    struct shard *shard;
    struct list_link link;
    struct alarm patience;
    int64_t offset; /* once answered: how far the log must be committed; until then -1 */
};

struct shard_kind {
    size_t size; /* of the machine, whose first member is the shard */

    /* Loading, which may run on a worker. False if the record makes no sense. */
    bool (*replay)(struct shard *shard, const struct batch *batch, const struct record *record);
    void (*replay_marker)(struct shard *shard, int64_t producer_id, bool committed); /* optional */

    /* All is loaded, and the cluster and the time are there. */
    void (*resume)(struct shard *shard);

    /* Optional: topics may have been deleted. */
    void (*review)(struct shard *shard);

    /* Answers or holds the call, or keeps it to answer later. */
    void (*handle)(struct shard *shard, struct shard_call *call);

    /* For a machine that keeps calls: answers this one now. */
    void (*withdraw)(struct shard *shard, struct shard_call *call);

    /* Makes the response say `code`, whatever it said before. */
    void (*refuse)(struct shard_call *call, enum kafka_error code);

    void (*free)(struct shard *shard);
};

struct shard {
    const struct shard_kind *kind;

    /* The owner keeps these current, from shard_resume() on. */
    const struct cluster *cluster;
    int32_t epoch; /* in which it leads the partition */
    int64_t now_ms;
    int64_t wall_ms;
    int64_t committed_offset;
    bool review_due;

    int64_t end_offset;    /* with what is not appended yet */
    struct buffer batches; /* for the owner to append and clear, after shard_seal() */
    struct alarms alarms;

    struct list ready;
    struct list answered; /* by offset */
    struct list prompt;   /* answered, with nothing to wait for */
    struct builder builder;
    struct buffer scratch;
    struct record_reader reader;
};

/* For the owner. */

struct shard *shard_create(const struct shard_kind *kind);

/* After shard_forget() for each call that has not been given back. */
void shard_free(struct shard *shard);

/* Takes in a batch that the machine did not write in this life. */
bool shard_replay(struct shard *shard, const struct batch *batch);

void shard_resume(struct shard *shard, int64_t end_offset);

/* The call must last until it is given back. */
void shard_submit(struct shard *shard, struct shard_call *call);

/* Does what is due. Call it again by alarms_next_ms(). */
void shard_run(struct shard *shard);

/* Has the call answered now, if it is not yet. */
void shard_withdraw(struct shard *shard, struct shard_call *call);

/* Takes back an answered call, or any call of a shard that is about to be freed. */
void shard_forget(struct shard_call *call);

/* Ends the batch being written, so that all is in `batches`. */
void shard_seal(struct shard *shard);

/* The next call whose answer may be sent, or NULL. */
struct shard_call *shard_give_back(struct shard *shard);

/* For the machine. */

/* A key or a value in Kafka's way: an int16 version, and the fields. */
struct shard_part {
    const struct wire_type *type;
    struct wire_format format;
    const void *value; /* NULL makes a tombstone */
};

void shard_write(struct shard *shard, struct shard_part key, struct shard_part value);

/* What one call writes is one batch, which lasts whole or not at all, unless it calls this. */
void shard_allow_break(struct shard *shard);

/* What is written until shard_seal() belongs to that producer's transaction. */
void shard_write_as(struct shard *shard, int64_t producer_id, int16_t producer_epoch);

/* The version that starts a key or a value, or -1. */
int16_t shard_version_of(struct slice part);
bool shard_decode(struct slice part, const struct wire_type *type, int16_t flexible_since,
                  void *value, struct arena *arena);

void shard_answer(struct shard_call *call);
void shard_refuse(struct shard_call *call, enum kafka_error code);

/* For an answer that shows nothing written at or after `offset`. */
void shard_answer_as_of(struct shard_call *call, int64_t offset);

/* Puts the call in `list`, to be handled again once that is released or the time is up.
 * False if it has waited its time. */
bool shard_hold(struct shard_call *call, struct list *list, int64_t longest_ms);
void shard_release(struct shard *shard, struct list *list);

/* A partition as a table's key. A name too long for any topic is cut, and still matches none. */
struct shard_partition_key {
    int32_t index;
    char topic[KAFKA_TOPIC_NAME_MAX + 1];
};

struct slice shard_partition_key(struct shard_partition_key *key, struct slice topic,
                                 int32_t index);

/* Whether a request's filter, such as the states to list, lets `word` through. */
bool shard_filter_passes(const struct slice *words, int32_t count, const char *word);

/* Makes `outcomes`, an array of struct topic_outcome, say `code` for each of `topics`. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define SHARD_OUTCOMES(arena, outcomes, topics, index_of, code)                                    \
    do {                                                                                           \
        (outcomes).count = 0;                                                                      \
        ARRAY_EACH (topic, topics) {                                                               \
            struct topic_outcome *outcome = WIRE_PUSH(arena, topic_outcome, outcomes);             \
            outcome->name = topic->name;                                                           \
            ARRAY_EACH (partition, topic->partitions)                                              \
                *WIRE_PUSH(arena, partition_outcome, outcome->partitions) =                        \
                    (struct partition_outcome){index_of, (int16_t)(code)};                         \
        }                                                                                          \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */
