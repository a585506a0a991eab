/* A leader's view of its followers: how far the partition is committed, and who
 * belongs in the in-sync set. It does no I/O; the broker tells it what happens
 * and carries its proposals to the coordinator. */
#pragma once

#include "cluster/cluster.h"

struct follower_progress {
    int32_t id;
    int64_t broker_epoch; /* of the process that fetched; -1 until one has */
    int64_t safe_offset;
    int64_t start_offset;
    int64_t proposed_epoch; /* of the process whose progress the last proposal rests on */

    /* Where the log ended when it last caught up. Its lag is the age of this. */
    int64_t goal_offset;
    int64_t goal_ms;

    /* Nearly in sync. Commits wait for it, or under load it would never draw level. */
    bool closing_in;
};

struct leader {
    int32_t id;
    int32_t epoch;
    int64_t epoch_start_offset;
    int32_t version; /* of the partition, as the coordinator last gave it */
    int32_t min_in_sync;
    struct broker_set in_sync;

    /* Empty unless the coordinator may yet accept it. Until then commits wait for both sets. */
    struct broker_set proposed;

    ARRAY(struct follower_progress) followers;
};

/* The leader's own log, and the time. */
struct leader_view {
    int64_t start_offset;
    int64_t committed_offset;
    int64_t safe_offset;
    int64_t end_offset;
    int64_t now_ms;
};

/* Takes in the coordinator's word. `leader` is zeroed before the first; a new epoch starts afresh.
 */
void leader_update(struct leader *leader, const struct cluster_topic *topic,
                   const struct cluster_partition *partition, const struct leader_view *view);
void leader_free(struct leader *leader);

/* NULL if that broker is no follower. */
struct follower_progress *leader_follower(const struct leader *leader, int32_t id);

/* A follower has fetched, with a log that agrees with ours. */
void leader_fetched(struct follower_progress *follower, int64_t broker_epoch, int64_t safe_offset,
                    int64_t start_offset, const struct leader_view *view);

/* Never below the one before. It stands still while too few are in sync. */
int64_t leader_committed_offset(const struct leader *leader, const struct leader_view *view);

/* How far every assigned replica has the committed records, also those that are away. */
int64_t leader_everywhere_offset(const struct leader *leader, const struct leader_view *view);

/* How far all live replicas have trimmed. */
int64_t leader_trimmed_offset(const struct leader *leader, const struct cluster *cluster,
                              const struct leader_view *view);

/* Looks for followers to add or drop, and says whether it has made a proposal. */
bool leader_review(struct leader *leader, const struct cluster *cluster,
                   const struct leader_view *view);

/* The coordinator has answered the proposal made at `version`. Had it agreed,
 * leader_update() would have come first. */
void leader_proposal_answered(struct leader *leader, int32_t epoch, int32_t version);

/* Whether commits wait for it. */
static inline bool leader_waits_for(const struct leader *leader,
                                    const struct follower_progress *follower)
{
    return follower->closing_in || broker_set_has(&leader->in_sync, follower->id) ||
           broker_set_has(&leader->proposed, follower->id);
}

static inline bool leader_has_enough_in_sync(const struct leader *leader)
{
    return leader->in_sync.count >= leader->min_in_sync;
}

/* Until then, its predecessor may have shown readers a later end than it knows of. */
static inline bool leader_knows_end(const struct leader *leader, int64_t committed_offset)
{
    return committed_offset >= leader->epoch_start_offset;
}
