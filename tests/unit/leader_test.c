/* A leader's view of its followers. Broker 1 leads 1, 2 and 3, and each broker's epoch is 10. */
#include "replica/leader.h"
#include "unit/test.h"

#define EPOCH 10

static struct cluster_broker brokers[3];
static struct cluster cluster;
static struct cluster_topic topic;
static struct cluster_partition partition;
static struct leader leader;
static struct leader_view view;

static void begin(struct broker_set in_sync)
{
    for (int32_t i = 0; i < 3; i++)
        brokers[i] = (struct cluster_broker){.id = i + 1, .epoch = EPOCH};
    cluster = (struct cluster){.config = config_defaults(), .brokers = {brokers, 3, 0}};
    topic.config = cluster.config;
    partition =
        (struct cluster_partition){.leader = 1, .replicas = {3, {1, 2, 3}}, .in_sync = in_sync};
    view = (struct leader_view){.committed_offset = 90, .safe_offset = 100, .end_offset = 100};
    leader_free(&leader);
    leader_update(&leader, &topic, &partition, &view);
}

static void fetch(int32_t id, int64_t broker_epoch, int64_t offset)
{
    leader_fetched(leader_follower(&leader, id), broker_epoch, offset, 0, &view);
}

static bool proposes(void)
{
    return leader_review(&leader, &cluster, &view);
}

TEST(kip_320_a_follower_joins_only_at_the_start_of_the_leaders_epoch)
{
    begin((struct broker_set){2, {1, 2}});
    fetch(3, EPOCH, 99);
    CHECK(!proposes());
    fetch(3, EPOCH, 100);
    CHECK(proposes() && broker_set_has(&leader.proposed, 3));
}

TEST(kip_497_commits_wait_for_a_proposed_replica_until_the_answer_is_known)
{
    begin((struct broker_set){2, {1, 2}});
    fetch(3, EPOCH, 100);
    CHECK(proposes());
    view = (struct leader_view){0, 100, 200, 200, 5000};
    fetch(2, EPOCH, 200);
    for (int i = 0; i < 2; i++, view.now_ms += 1000)
        CHECK(!proposes());
    CHECK_EQUAL(leader_committed_offset(&leader, &view), 100);
    leader_proposal_answered(&leader, leader.epoch, leader.version - 1);
    CHECK_EQUAL(leader_committed_offset(&leader, &view), 100);
    leader_proposal_answered(&leader, leader.epoch, leader.version);
    CHECK_EQUAL(leader_committed_offset(&leader, &view), 200);
}

TEST(kip_841_a_leader_does_not_propose_a_broker_that_is_stopping_or_dead)
{
    begin((struct broker_set){2, {1, 2}});
    fetch(3, EPOCH, 100);
    brokers[2].state = BROKER_STOPPING;
    CHECK(!proposes());
    brokers[2].state = BROKER_DEAD;
    CHECK(!proposes());
    brokers[2].state = BROKER_LIVE;
    CHECK(proposes());
}

TEST(kip_903_a_leader_does_not_propose_a_broker_for_what_its_last_run_had)
{
    begin((struct broker_set){2, {1, 2}});
    fetch(3, EPOCH, 100);
    brokers[2].epoch++;
    CHECK(!proposes());
    fetch(3, EPOCH + 1, 0);
    fetch(3, EPOCH, 100);
    CHECK(!proposes());
}

TEST(kip_903_a_proposal_that_is_sent_again_still_names_the_run_that_earned_it)
{
    begin((struct broker_set){2, {1, 2}});
    fetch(3, EPOCH, 100);
    CHECK(proposes());
    fetch(3, ++brokers[2].epoch, 0);
    CHECK(!proposes());
    CHECK_EQUAL(leader_follower(&leader, 3)->proposed_epoch, EPOCH);
}

TEST(kip_966_nothing_is_committed_while_too_few_are_in_sync)
{
    begin((struct broker_set){1, {1}});
    CHECK_EQUAL(leader_committed_offset(&leader, &view), 90);
}

TEST(a_late_fetch_from_a_dead_connection_takes_no_progress_back)
{
    begin((struct broker_set){2, {1, 2}});
    fetch(2, EPOCH, 100);
    fetch(2, EPOCH, 95);
    CHECK_EQUAL(leader_committed_offset(&leader, &view), 100);
}
