/* What the files of the coordinator's state machine share. */
#pragma once

#include "coord/coord.h"

#define EACH_TOPIC(topic, coord)                                                                   \
    LIST_EACH (topic, &(coord)->cluster.topics, struct cluster_topic, link)

/* Why one part of a request is refused. */
struct refusal {
    enum kafka_error code;
    struct error error;
};

#define refuse(refusal, why, ...)                                                                  \
    ((refusal)->code = (why), error_set(&(refusal)->error, ERROR_FAILED, __VA_ARGS__))

/* Fills in the error_code and error_message of an answer. */
#define ANSWER_REFUSAL(answer, refusal, arena)                                                     \
    ((answer)->error_code = (int16_t)(refusal).code,                                               \
     (answer)->error_message = arena_copy(arena, slice_text((refusal).error.message)))

/* Adds a copy of `value`, a `struct name`, to an array of the change being built. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define COORD_RECORD(coord, array, name, value)                                                    \
    do {                                                                                           \
        struct cluster_change *built = coord_change(coord);                                        \
        WIRE_PUSH_VALUE(&(coord)->arena, built->array, value);                                     \
        wire_detach(name##_type(), &ARRAY_LAST(built->array), &(coord)->arena);                    \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

/* coord.c: each records what it is given in the change being built. */
struct cluster_change *coord_change(struct coord *coord);
void coord_record_broker(struct coord *coord, const struct cluster_broker *broker);
void coord_record_altered(struct coord *coord, const struct altered_record *record);
void coord_record_topic(struct coord *coord, const struct cluster_topic *topic);
void coord_record_partition(struct coord *coord, const struct cluster_topic *topic, int32_t index);
void coord_activate(struct coord *coord);
PRINTF_LIKE(2, 3) void coord_tell(struct coord *coord, const char *text, ...);

/* brokers.c */
struct presence *brokers_presence(const struct coord *coord, int32_t id);
struct presence *brokers_note_present(struct coord *coord, int32_t id);
bool brokers_check_cluster(const struct register_request *request, struct uuid cluster_id,
                           struct refusal *refusal);
void brokers_expire(struct coord *coord);
int32_t brokers_live_count(const struct coord *coord);
void brokers_beat(struct coord *coord, const struct coord_call *call);
void brokers_forget(struct coord *coord, const struct coord_call *call);

/* election.c */

/* Stores `next` as the partition, after finishing its move and finding it a leader
 * if it can. Every change to a partition goes through here. */
void election_settle(struct coord *coord, struct cluster_topic *topic, int32_t index,
                     struct cluster_partition next);
void election_settle_topic(struct coord *coord, struct cluster_topic *topic);
void election_leave_in_sync(const struct cluster_topic *topic, struct cluster_partition *partition,
                            const struct broker_set *leaving);
void election_disqualify(struct cluster_partition *partition, int32_t broker,
                         enum replica_condition condition);
void election_prefer_all(struct coord *coord);
void election_forget_reaches(struct coord *coord, const struct cluster_topic *topic, int32_t index);
void election_take_report(struct coord *coord, int32_t broker, const struct replica_report *report);
void election_elect_leaders(struct coord *coord, const struct coord_call *call);

/* health.c */
void health_review(struct coord *coord);
void health_note_lost(struct coord *coord, const struct cluster_broker *broker);
void health_note_admitted(struct coord *coord, int32_t broker);
void health_note_laggards(struct coord *coord, int32_t leader, const struct broker_set *laggards);

/* internal_topics.c: both let any other topic pass. */
bool internal_topics_shape(const struct coord *coord, struct create_topics_request_topic *asked,
                           struct arena *arena, struct refusal *refusal);
bool internal_topics_allow(const struct cluster_topic *topic, const struct settings *settings,
                           struct refusal *refusal);

/* in_sync.c */
void in_sync_update(struct coord *coord, const struct coord_call *call);

/* placement.c */
struct placement {
    ARRAY(struct load {
        const struct cluster_broker *broker;
        int32_t replicas[2]; /* of the topic being placed, and of all */
        int32_t leaders[2];
    }) loads; /* of the live brokers */
    uint32_t turn;
};

void placement_start(struct placement *placement, const struct coord *coord);
void placement_begin_topic(struct placement *placement, const struct cluster_topic *topic);

/* Adds brokers to `replicas` until it has `count`, or there are no more. */
void placement_fill(struct placement *placement, const struct coord *coord,
                    struct broker_set *replicas, int32_t count);

/* Checks a list of replicas that a user gave. */
bool placement_check(const struct coord *coord, const int32_t *ids, int32_t count,
                     struct broker_set *replicas, struct refusal *refusal);

/* moves.c */
void moves_finish_if_ready(struct coord *coord, const struct cluster_topic *topic,
                           struct cluster_partition *partition);
bool moves_under_way(const struct cluster_topic *topic);
void moves_grow_topics(struct coord *coord);
void moves_alter(struct coord *coord, const struct coord_call *call);

/* throttles.c */
void throttles_impose(struct coord *coord, int64_t rate); /* on all moves under way */

/* After a move of `topic` has ended. It is NULL if it has been deleted. */
void throttles_release(struct coord *coord, struct cluster_topic *topic);

/* topics.c */
void topics_create(struct coord *coord, const struct coord_call *call);
void topics_add_partitions(struct coord *coord, const struct coord_call *call);
void topics_delete(struct coord *coord, const struct coord_call *call);

/* configs.c */
bool configs_set(struct settings *settings, struct slice name, struct slice value,
                 struct refusal *refusal);
void configs_store_for_topic(struct coord *coord, struct cluster_topic *topic,
                             const struct settings *settings);
void configs_store_for_broker(struct coord *coord, int32_t broker, const struct settings *settings);
void configs_alter(struct coord *coord, const struct coord_call *call);
void configs_alter_incrementally(struct coord *coord, const struct coord_call *call);

/* permissions.c */
void permissions_create_rules(struct coord *coord, const struct coord_call *call);
void permissions_delete_rules(struct coord *coord, const struct coord_call *call);
void permissions_alter_users(struct coord *coord, const struct coord_call *call);

/* recover.c: says whether the state is rebuilt now. */
bool recover_take(struct coord *coord, const struct register_request *request,
                  struct register_response *response, struct refusal *refusal);
