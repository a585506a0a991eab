/* The planner, on known cases, on random clusters, and against trying every possibility. */
#include "client/planner.h"
#include "unit/dice.h"
#include "unit/test.h"

#define BROKERS_MAX 100
#define PARTITIONS_MAX 10000

/* A broker's id is its place here. */
static struct planner_broker brokers[BROKERS_MAX];
static struct planner_partition partitions[PARTITIONS_MAX];
static int32_t broker_count;
static int32_t partition_count;

static const char *const rack_names[] = {"a", "b", "c", "d"};

static void begin(int32_t count, int32_t racks)
{
    broker_count = count;
    partition_count = 0;
    for (int32_t id = 0; id < count; id++)
        brokers[id] = (struct planner_broker){id, slice_text(racks ? rack_names[id % racks] : NULL),
                                              PLANNER_OPEN};
}

/* In turn over the first `spread` brokers. */
static void add_topic(int32_t topic, int32_t count, int32_t replicas, int32_t spread,
                      int64_t size_bytes)
{
    for (int32_t i = 0; i < count; i++) {
        struct planner_partition *partition = &partitions[partition_count];
        *partition = (struct planner_partition){topic, size_bytes, replicas, {0}, {0}};
        for (int32_t j = 0; j < replicas; j++)
            broker_set_add(&partition->from, (partition_count + j) % spread);
        partition_count++;
    }
}

#define EACH_PARTITION(partition)                                                                  \
    for (struct planner_partition * (partition) = partitions;                                      \
         (partition) < partitions + partition_count; (partition)++)

/* Returns how many partitions change. */
static int32_t plan(void)
{
    planner_run(brokers, broker_count, partitions, partition_count);
    int32_t lines = 0;
    EACH_PARTITION (partition)
        lines += !broker_set_equal(&partition->from, &partition->to);
    return lines;
}

static void check_next_plan_is_empty(void)
{
    EACH_PARTITION (partition)
        partition->from = partition->to;
    CHECK_EQUAL(plan(), 0);
}

static int64_t copies(void)
{
    int64_t count = 0;
    EACH_PARTITION (partition)
        count += broker_set_minus(&partition->to, &partition->from).count;
    return count;
}

enum what { REPLICAS, LEADERS, BYTES };
#define ALL_TOPICS (-1)

static int64_t load_of(int32_t id, enum what what, int32_t topic)
{
    int64_t load = 0;
    EACH_PARTITION (partition)
        if (broker_set_has(&partition->to, id) && (topic < 0 || partition->topic == topic))
            load += what == REPLICAS  ? 1
                    : what == LEADERS ? partition->to.ids[0] == id
                                      : partition->size_bytes;
    return load;
}

/* From the least loaded of the open brokers to the most. */
static int64_t gap(enum what what, int32_t topic)
{
    int64_t least = INT64_MAX;
    int64_t most = 0;
    for (int32_t id = 0; id < broker_count; id++) {
        int64_t load = load_of(id, what, topic);
        least = brokers[id].role == PLANNER_OPEN ? MIN(least, load) : least;
        most = brokers[id].role == PLANNER_OPEN ? MAX(most, load) : most;
    }
    return most - least;
}

static int64_t pairs_in_one_rack(const struct broker_set *set)
{
    int64_t pairs = 0;
    BROKER_SET_EACH (a, *set)
        BROKER_SET_EACH (b, *set)
            pairs += a < b && brokers[a].rack.size && slice_equal(brokers[a].rack, brokers[b].rack);
    return pairs;
}

TEST(a_fourth_broker_takes_three_of_twelve_replicas)
{
    for (int32_t replicas = 1; replicas <= 3; replicas++) {
        begin(4, 0);
        add_topic(0, 12 / replicas, replicas, 3, 0);
        CHECK_EQUAL(plan(), 3);
        CHECK_EQUAL(copies(), 3);
        CHECK(gap(REPLICAS, 0) == 0 && gap(LEADERS, 0) <= 1);
        check_next_plan_is_empty();
    }
}

TEST(a_drain_copies_only_what_the_broker_held)
{
    begin(5, 0);
    add_topic(0, 40, 3, 5, 0);
    brokers[2].role = PLANNER_DRAINING;
    plan();
    CHECK_EQUAL(copies(), 24);
    CHECK(load_of(2, REPLICAS, 0) == 0 && gap(REPLICAS, 0) == 0 && gap(LEADERS, 0) == 0);
}

TEST(uneven_leaders_alone_cost_no_copy)
{
    begin(3, 0);
    add_topic(0, 6, 3, 3, 0);
    EACH_PARTITION (partition)
        partition->from = partitions[0].from;
    CHECK_EQUAL(plan(), 4);
    CHECK(copies() == 0 && gap(LEADERS, 0) == 0);
}

TEST(racks_go_before_even_numbers)
{
    begin(4, 0);
    for (int32_t id = 0; id < 4; id++)
        brokers[id].rack = slice_text(id < 3 ? "big" : "small");
    add_topic(0, 6, 2, 3, 0);
    plan();
    CHECK(copies() == 6 && load_of(3, REPLICAS, 0) == 6 && gap(REPLICAS, 0) == 4);
}

TEST(a_broker_that_is_down_keeps_its_replicas_and_is_the_first_to_lose_one)
{
    begin(5, 0);
    add_topic(0, 12, 2, 3, 0);
    brokers[0].role = brokers[4].role = PLANNER_DOWN;
    plan();
    CHECK(load_of(0, REPLICAS, 0) == 8 && load_of(4, REPLICAS, 0) == 0 && gap(REPLICAS, 0) == 1);
    EACH_PARTITION (partition)
        partition->replica_count = 1;
    plan();
    CHECK(load_of(0, REPLICAS, 0) == 0 && gap(REPLICAS, 0) == 0);
}

TEST(too_few_brokers_leave_the_result_short)
{
    begin(3, 0);
    add_topic(0, 1, 3, 3, 0);
    for (int32_t id = 0; id < 3; id++) {
        brokers[id].role = PLANNER_DRAINING;
        plan();
        CHECK_EQUAL(partitions[0].to.count, 2 - id);
    }
}

TEST(a_new_broker_gets_its_share_of_each_topic)
{
    begin(4, 0);
    for (int32_t topic = 0; topic < 5; topic++)
        add_topic(topic, 24, 2, 3, 0);
    plan();
    for (int32_t topic = 0; topic < 5; topic++)
        CHECK(gap(REPLICAS, topic) <= 2);
}

SEEDED_TEST(a_new_broker_gets_its_share_of_the_bytes, 50)
{
    struct dice dice = {seed};
    begin(4, 0);
    for (int32_t topic = 0; topic < 60; topic++)
        add_topic(topic, 3, 1, 3, dice_one_in(&dice, 6) ? GIB : dice_below(&dice, MIB));
    plan();
    CHECK_EQUAL(copies(), 45);
    CHECK(gap(BYTES, ALL_TOPICS) < 3 * GIB);
}

static void make_random(struct dice *dice, int32_t most_brokers, int32_t most_partitions,
                        bool uniform)
{
    begin((int32_t)dice_between(dice, 2, most_brokers), 0);
    int64_t racks = uniform ? 0 : dice_below(dice, 4);
    for (int32_t id = 0; racks > 0 && id < broker_count; id++)
        brokers[id].rack =
            slice_text(dice_one_in(dice, 8) ? NULL : rack_names[dice_below(dice, racks + 1)]);
    int32_t open = broker_count;
    if (dice_one_in(dice, 2))
        brokers[dice_below(dice, open--)].role = PLANNER_DRAINING;
    int32_t usual = (int32_t)dice_between(dice, 1, MIN(open, 4));
    int64_t used = dice_between(dice, 1, broker_count);
    partition_count = (int32_t)dice_between(dice, 1, most_partitions);
    EACH_PARTITION (partition) {
        *partition = (struct planner_partition){
            .topic = (int32_t)dice_below(dice, 5),
            .size_bytes = dice_skewed(dice, GIB),
            .replica_count = uniform ? usual : (int32_t)dice_between(dice, 1, MIN(open, 4))};
        for (int64_t i = dice_between(dice, 1, 4); i > 0; i--)
            broker_set_add(&partition->from, (int32_t)dice_below(dice, used));
    }
}

SEEDED_TEST(without_racks_replicas_and_leaders_end_up_even, 300)
{
    make_random(&(struct dice){seed}, 12, 200, true);
    plan();
    CHECK(gap(REPLICAS, ALL_TOPICS) <= 1 && gap(LEADERS, ALL_TOPICS) <= 1);
    check_next_plan_is_empty();
}

SEEDED_TEST(no_replica_could_lie_in_a_better_rack_and_the_next_plan_is_empty, 300)
{
    struct dice dice = {seed};
    make_random(&dice, 12, 200, false);
    plan();
    EACH_PARTITION (partition) {
        CHECK_EQUAL(partition->to.count, partition->replica_count);
        BROKER_SET_EACH (id, partition->to) {
            CHECK(brokers[id].role == PLANNER_OPEN);
            for (int32_t other = 0; other < broker_count; other++) {
                struct broker_set changed = partition->to;
                changed.ids[id_index] = other;
                if (brokers[other].role == PLANNER_OPEN && !broker_set_has(&partition->to, other))
                    CHECK(pairs_in_one_rack(&changed) >= pairs_in_one_rack(&partition->to));
            }
        }
    }
    check_next_plan_is_empty();
}

/* The first three aims in one number, which is lower for a better result. */
static int64_t badness(void)
{
    int64_t sum = 0;
    EACH_PARTITION (partition)
        sum += 1000 * pairs_in_one_rack(&partition->to);
    for (int32_t id = 0; id < broker_count; id++)
        sum += load_of(id, REPLICAS, ALL_TOPICS) * load_of(id, REPLICAS, ALL_TOPICS);
    return 100 * sum + copies();
}

/* Tries every placement of the partitions from `index` on. NOLINTNEXTLINE(misc-no-recursion) */
static int64_t least_badness(int32_t index)
{
    if (index == partition_count)
        return badness();
    int64_t least = INT64_MAX;
    struct planner_partition *partition = &partitions[index];
    for (unsigned bits = 0; bits < 1U << broker_count; bits++) {
        partition->to.count = 0;
        for (int32_t id = 0; id < broker_count; id++)
            if (bits >> id & 1 && brokers[id].role == PLANNER_OPEN)
                broker_set_add(&partition->to, id);
        if (partition->to.count != partition->replica_count ||
            __builtin_popcount(bits) != partition->replica_count)
            continue;
        int64_t found = least_badness(index + 1);
        least = MIN(least, found);
    }
    return least;
}

SEEDED_TEST(no_placement_is_more_even_or_takes_fewer_copies, 400)
{
    make_random(&(struct dice){seed}, 5, 5, false);
    plan();
    int64_t planned = badness();
    CHECK_EQUAL(planned, least_badness(0));
}

TEST(ten_thousand_partitions_spread_over_twice_the_brokers)
{
    for (int32_t count = 6; count <= BROKERS_MAX; count *= 4) {
        begin(count, 3);
        for (int32_t topic = 0; topic < 100; topic++)
            add_topic(topic, 100, 3, count / 2, topic * MIB);
        plan();
        CHECK(gap(REPLICAS, ALL_TOPICS) <= 1 && gap(LEADERS, ALL_TOPICS) <= 1);
        CHECK(copies() <= 15000);
    }
}
