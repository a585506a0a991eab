/* The requests of group members and transactional producers, for the group "g" and the topic "t".
 * They lie in `arena`, and point to their arguments. */
#pragma once

#include "txn/txns.h"

/* A member as it knows itself. Zeroed is an operator, who is no member. */
struct joiner {
    char id[64];
    const char *instance;  /* NULL unless it is static */
    int32_t generation;    /* 0 for none */
    const char *protocols; /* with blanks between; NULL is "range" */
    const char *topic;     /* that it subscribes to; NULL is "t" */
    int32_t session_ms;    /* 0 is 10 s; a rebalance may take twice as long */
};

struct join_group_request *asks_join(const struct joiner *joiner, struct arena *arena);
struct sync_group_request *asks_sync(const struct joiner *joiner, struct arena *arena);
struct heartbeat_request *asks_heartbeat(const struct joiner *joiner, struct arena *arena);
struct leave_group_request *asks_leave(const struct joiner *joiner, struct arena *arena);
struct offset_commit_request *asks_commit(const struct joiner *joiner, int32_t index,
                                          int64_t offset, struct arena *arena);

/* For all the group's positions. */
struct offset_fetch_request *asks_positions(bool require_stable, struct arena *arena);

/* Takes in what a JoinGroup's answer says of the member. */
void asks_joined(struct joiner *joiner, const struct join_group_response *response);

/* A partition's position, or -1, or the negative of its error's code. */
int64_t asks_position_in(const struct offset_fetch_response_group *group, int32_t index);

/* A transactional producer as it knows itself. */
struct transactor {
    const char *name;
    int64_t id; /* 0 for none */
    int16_t epoch;
    int32_t timeout_ms; /* 0 is a minute */
};

struct init_producer_id_request *asks_init(const struct transactor *who, struct arena *arena);
struct add_partitions_to_txn_request *asks_add(const struct transactor *who, int32_t index,
                                               struct arena *arena);
struct enlist_request *asks_enlist(const struct transactor *who, int32_t index, bool adds,
                                   struct arena *arena);
struct add_offsets_to_txn_request *asks_add_offsets(const struct transactor *who,
                                                    struct arena *arena);
struct txn_offset_commit_request *asks_commit_within(const struct transactor *who,
                                                     const struct joiner *joiner, int32_t index,
                                                     int64_t offset, struct arena *arena);
struct end_txn_request *asks_end(const struct transactor *who, bool commit, struct arena *arena);

/* Takes in the id and epoch that a successful InitProducerId or EndTxn gives, if any. */
void asks_adopt(struct transactor *who, const struct wire_api *api, const void *response);

/* The first error anywhere in a response, or KAFKA_NONE. */
int asks_code(const struct wire_api *api, const void *response);

/* "UNKNOWN_MEMBER_ID", or "ok". */
const char *asks_code_name(int code);
