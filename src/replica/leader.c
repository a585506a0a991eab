#include "replica/leader.h"

/* The longest that a follower outside the in-sync set can hold commits up. */
#define CLOSING_IN_MS 500

struct follower_progress *leader_follower(const struct leader *leader, int32_t id)
{
    ARRAY_EACH (follower, leader->followers)
        if (follower->id == id)
            return follower;
    return NULL;
}

void leader_update(struct leader *leader, const struct cluster_topic *topic,
                   const struct cluster_partition *partition, const struct leader_view *view)
{
    if (leader->in_sync.count == 0 || leader->epoch != partition->leader_epoch) {
        leader->id = partition->leader;
        leader->epoch = partition->leader_epoch;
        leader->epoch_start_offset = view->end_offset;
        leader->followers.count = 0; /* replicas are only ever dropped with a new epoch */
    }
    if (leader->version != partition->version)
        leader->proposed.count = 0; /* accepted, or no longer able to be */
    leader->version = partition->version;
    leader->in_sync = partition->in_sync;
    leader->min_in_sync = cluster_min_in_sync(topic, partition);
    BROKER_SET_EACH (id, partition->replicas)
        if (id != leader->id && leader_follower(leader, id) == NULL)
            *ARRAY_PUSH(leader->followers) = (struct follower_progress){
                .id = id,
                .broker_epoch = -1,
                .safe_offset = -1,
                .start_offset = -1,
                .goal_offset = view->end_offset,
                .goal_ms = view->now_ms,
            };
}

void leader_free(struct leader *leader)
{
    ARRAY_FREE(leader->followers);
    *leader = (struct leader){0};
}

static void renew_goal(struct follower_progress *follower, const struct leader_view *view)
{
    if (follower->safe_offset < follower->goal_offset)
        return;
    follower->goal_offset = view->end_offset;
    follower->goal_ms = view->now_ms;
}

void leader_fetched(struct follower_progress *follower, int64_t broker_epoch, int64_t safe_offset,
                    int64_t start_offset, const struct leader_view *view)
{
    if (broker_epoch < follower->broker_epoch)
        return; /* a late word from a process that has been replaced */
    /* One process only gains within a leader's epoch, so less is a late word too. It would
     * stand for good, since a follower says nothing more until its log changes. */
    bool same = broker_epoch == follower->broker_epoch;
    follower->broker_epoch = broker_epoch;
    follower->safe_offset = same ? MAX(follower->safe_offset, safe_offset) : safe_offset;
    follower->start_offset = same ? MAX(follower->start_offset, start_offset) : start_offset;
    if (safe_offset >= follower->goal_offset)
        follower->closing_in = view->now_ms - follower->goal_ms < CLOSING_IN_MS;
    renew_goal(follower, view);
}

int64_t leader_committed_offset(const struct leader *leader, const struct leader_view *view)
{
    if (!leader_has_enough_in_sync(leader))
        return view->committed_offset;
    int64_t offset = view->safe_offset;
    ARRAY_EACH (follower, leader->followers)
        if (leader_waits_for(leader, follower))
            offset = MIN(offset, follower->safe_offset);
    return MAX(offset, view->committed_offset);
}

int64_t leader_everywhere_offset(const struct leader *leader, const struct leader_view *view)
{
    int64_t offset = view->committed_offset;
    ARRAY_EACH (follower, leader->followers)
        offset = MIN(offset, MAX(follower->safe_offset, 0));
    return offset;
}

/* Whether the process that fetched is the one that the coordinator counts as alive. */
static bool is_current(const struct follower_progress *follower, const struct cluster *cluster)
{
    const struct cluster_broker *broker = cluster_broker(cluster, follower->id);
    return broker && broker->state == BROKER_LIVE && broker->epoch == follower->broker_epoch;
}

int64_t leader_trimmed_offset(const struct leader *leader, const struct cluster *cluster,
                              const struct leader_view *view)
{
    int64_t offset = view->start_offset;
    ARRAY_EACH (follower, leader->followers)
        if (cluster_broker_state(cluster, follower->id) == BROKER_LIVE)
            offset = MIN(offset, follower->start_offset);
    return offset;
}

bool leader_review(struct leader *leader, const struct cluster *cluster,
                   const struct leader_view *view)
{
    struct broker_set wanted = leader->in_sync;
    ARRAY_EACH (follower, leader->followers) {
        renew_goal(follower, view);
        int64_t lag_ms = view->now_ms - follower->goal_ms;
        bool current = is_current(follower, cluster);
        follower->closing_in &= current && lag_ms < CLOSING_IN_MS;
        if (lag_ms > cluster->config.replica_lag_time_max_ms)
            broker_set_remove(&wanted, follower->id);
        /* What lies between our high watermark and our epoch's start may be committed too. */
        else if (current &&
                 follower->safe_offset >= MAX(view->committed_offset, leader->epoch_start_offset))
            broker_set_add(&wanted, follower->id);
    }
    if (leader->proposed.count > 0 || broker_set_equal(&wanted, &leader->in_sync))
        return false;
    leader->proposed = wanted;
    ARRAY_EACH (follower, leader->followers)
        follower->proposed_epoch = follower->broker_epoch;
    return true;
}

void leader_proposal_answered(struct leader *leader, int32_t epoch, int32_t version)
{
    if (leader->epoch == epoch && leader->version == version)
        leader->proposed.count = 0;
}
