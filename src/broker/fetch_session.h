/* The partitions that a client is fetching. Between fetches a session watches
 * them, so that the next one looks only at those that have changed.
 *
 * A session belongs to its connection. A fetch without one gets one for its own length. */
#pragma once

#include "broker/partition.h"

struct fetch_entry {
    struct partition_watch watch;
    struct fetch_session *session;
    struct partition *partition; /* while it is watched */
    struct list_link all_link;
    struct list_link queue_link;
    bool touched; /* changed while it stood in some queue */

    struct fetch_request_partition asked;
    bool asked_anew; /* so a follower's progress has yet to be taken in */
    struct fetch_response_partition answer;
    int64_t told_committed_offset;
    int64_t told_stable_offset;
    int64_t told_start_offset;
    int64_t told_everywhere_offset;

    size_t key_size;
    uint8_t key[]; /* the index, and then the topic's id or name */
};

struct fetch_session {
    int32_t id; /* 0 if it lasts for one fetch */
    int32_t next_epoch;
    bool by_id;
    bool of_follower;
    struct list all;
    struct table by_key;
    struct list ready;                /* may have something to tell */
    struct list held[THROTTLE_SIDES]; /* have records that wait for an allowance */
    int64_t held_version;             /* of the cluster; a later one may have lifted the throttle */

    /* Called when something has come that a waiting fetch should look at. May be NULL. */
    loop_callback *wake;
    void *wake_owner;
};

/* Finds, makes or replaces the connection's session as the request says, and takes in
 * its partitions. `*used` is the one to fetch with; free it afterwards if its id is 0. */
enum kafka_error fetch_session_begin(struct fetch_session **current,
                                     const struct fetch_request *request, int16_t version,
                                     struct fetch_session **used);

/* NULL is allowed. */
void fetch_session_free(struct fetch_session *session);

/* About how much memory it takes. */
static inline size_t fetch_session_bytes(const struct fetch_session *session)
{
    return session->all.count * (sizeof(struct fetch_entry) + KAFKA_TOPIC_NAME_MAX / 2);
}

/* The topic's id or its name, by the session's kind. */
struct slice fetch_entry_topic(const struct fetch_entry *entry);
