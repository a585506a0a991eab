#include "broker/throttle.h"

#include "base/clock.h"
#include "broker/partition.h"

/* The balance grows in steps, so that those who wait for it are not looked at with every fetch. */
#define STEP_MS 50

/* An idle throttle saves up this much. */
#define BURST_MS 250

static void look_up_rate(struct throttle *throttle, const struct broker *broker,
                         enum throttle_side side)
{
    struct config config = broker->config;
    config_apply(&config, cluster_altered(&broker->cluster, ALL_BROKERS));
    config_apply(&config, cluster_altered(&broker->cluster, broker->identity.broker_id));
    int64_t rate = side == THROTTLE_LEADER ? config.leader_rate : config.follower_rate;
    if (rate != throttle->rate)
        *throttle = (struct throttle){.rate = rate, .filled_ms = clock_steady_ms()};
    throttle->version = broker->cluster.version;
}

int64_t throttle_allowance(struct broker *broker, enum throttle_side side)
{
    struct throttle *throttle = &broker->throttles[side];
    if (throttle->version != broker->cluster.version)
        look_up_rate(throttle, broker, side);
    if (throttle->rate == THROTTLE_NO_LIMIT)
        return THROTTLE_NO_LIMIT;
    int64_t elapsed_ms = clock_steady_ms() - throttle->filled_ms;
    if (elapsed_ms >= STEP_MS) {
        double per_ms = (double)throttle->rate / SECOND_MS;
        throttle->balance_bytes =
            MIN(throttle->balance_bytes + per_ms * (double)elapsed_ms, per_ms * BURST_MS);
        throttle->filled_ms += elapsed_ms;
    }
    return throttle->balance_bytes > 0 ? (int64_t)throttle->balance_bytes + 1 : 0;
}

void throttle_spend(struct broker *broker, enum throttle_side side, int64_t size_bytes)
{
    broker->throttles[side].balance_bytes -= (double)size_bytes;
}

int64_t throttle_wait_ms(const struct broker *broker, enum throttle_side side, int64_t limit_ms)
{
    const struct throttle *throttle = &broker->throttles[side];
    if (throttle->rate == 0)
        return limit_ms;
    double wait_ms = MAX(-throttle->balance_bytes * SECOND_MS / (double)throttle->rate, 0);
    return (int64_t)MIN(wait_ms + STEP_MS, (double)limit_ms);
}

bool throttle_covers(const struct partition *partition, enum throttle_side side, int32_t follower,
                     int64_t offset)
{
    const struct leader *leader = &partition->leader;
    return offset < partition->log->committed_offset &&
           replica_list_has(&partition->topic->throttled[side], partition->index,
                            side == THROTTLE_LEADER ? leader->id : follower) &&
           !leader_waits_for(leader, leader_follower(leader, follower));
}
