#include "client/assignor.h"
#include "unit/dice.h"
#include "unit/test.h"

#define TOPICS 3
#define PARTITIONS_MAX 12
#define MEMBERS_MAX 6
#define NOBODY (-1)

static const char *const names[TOPICS] = {"a", "b", "c"};

struct table_of_owners {
    int of[TOPICS][PARTITIONS_MAX];
    int loads[MEMBERS_MAX];
};

static void add_member(struct assignor_group *group, unsigned topics, struct arena *arena)
{
    struct assignor_member *member = ARRAY_PUSH(group->members);
    for (int i = 0; i < TOPICS; i++)
        if (topics & 1U << i)
            WIRE_PUSH_VALUE(arena, member->subscription.topics, slice_text(names[i]));
}

static struct assignor_group make_group(struct dice *dice)
{
    struct assignor_group group = {0};
    for (int i = 0; i < TOPICS; i++)
        *ARRAY_PUSH(group.topics) = (struct assignor_topic){
            slice_text(names[i]), (int32_t)dice_between(dice, 0, PARTITIONS_MAX)};
    return group;
}

static void free_group(struct assignor_group *group, struct arena *arena)
{
    ARRAY_FREE(group->members);
    ARRAY_FREE(group->topics);
    arena_free(arena);
}

/* Runs a generation, after which each member owns what it was sent. */
static struct table_of_owners deal(enum assignor_kind kind, struct assignor_group *group,
                                   struct arena *arena)
{
    struct table_of_owners owners = {0};
    memset(owners.of, 0xff, sizeof owners.of);
    assignor_run(kind, group, arena);
    for (int i = 0; i < group->members.count; i++) {
        struct assignor_member *member = &group->members.items[i];
        struct consumer_assignment sent;
        assignor_decode(consumer_assignment_type(),
                        assignor_encode(consumer_assignment_type(), &member->assignment, arena),
                        &sent, arena);
        ARRAY_EACH (topic, sent.topics) {
            ARRAY_EACH (partition, topic->partitions) {
                int *owner = &owners.of[topic->name.data[0] - 'a'][*partition];
                CHECK_EQUAL(*owner, NOBODY);
                *owner = i;
                owners.loads[i]++;
            }
        }
        WIRE_BORROW(member->subscription.owned, sent.topics);
        member->assignment = (struct consumer_assignment){0};
    }
    return owners;
}

static void check_even(const struct assignor_group *group, const struct table_of_owners *owners)
{
    int total = 0;
    for (int i = 0; i < group->members.count; i++) {
        total += owners->loads[i];
        for (int j = 0; j < group->members.count; j++)
            CHECK(owners->loads[i] <= owners->loads[j] + 1);
    }
    ARRAY_EACH (topic, group->topics)
        total -= topic->partition_count;
    CHECK_EQUAL(total, 0);
}

SEEDED_TEST(each_partition_goes_to_one_member_who_wants_it, 300)
{
    struct dice dice = {seed};
    struct arena arena = {0};
    struct assignor_group group = make_group(&dice);
    unsigned wants[MEMBERS_MAX] = {0};
    unsigned wanted = 0;
    for (int64_t i = 0, count = dice_between(&dice, 1, MEMBERS_MAX); i < count; i++) {
        wanted |= wants[i] = (unsigned)dice_below(&dice, 1 << TOPICS);
        add_member(&group, wants[i], &arena);
    }
    struct table_of_owners owners =
        deal((enum assignor_kind)dice_below(&dice, ASSIGNOR_SOLE), &group, &arena);
    for (int topic = 0; topic < TOPICS; topic++) {
        for (int i = 0; i < group.topics.items[topic].partition_count; i++) {
            int owner = owners.of[topic][i];
            CHECK(owner == NOBODY ? !(wanted & 1U << topic) : wants[owner] & 1U << topic);
        }
    }
    free_group(&group, &arena);
}

TEST(ranges_keep_like_numbered_partitions_together)
{
    struct arena arena = {0};
    struct assignor_group group = {0};
    for (int i = 0; i < 2; i++) {
        *ARRAY_PUSH(group.topics) = (struct assignor_topic){slice_text(names[i]), 3};
        add_member(&group, 3, &arena);
    }
    struct table_of_owners owners = deal(ASSIGNOR_RANGE, &group, &arena);
    for (int i = 0; i < 6; i++)
        CHECK_EQUAL(owners.of[i / 3][i % 3], i % 3 == 2);
    free_group(&group, &arena);
}

SEEDED_TEST(a_cooperative_partition_rests_between_owners_and_the_load_is_then_even, 200)
{
    struct dice dice = {seed};
    struct arena arena = {0};
    struct assignor_group group = make_group(&dice);
    add_member(&group, 7, &arena);
    struct table_of_owners before = deal(ASSIGNOR_COOPERATIVE, &group, &arena);
    while (group.members.count < MEMBERS_MAX) {
        add_member(&group, 7, &arena);
        struct table_of_owners between = deal(ASSIGNOR_COOPERATIVE, &group, &arena);
        struct table_of_owners after = deal(ASSIGNOR_COOPERATIVE, &group, &arena);
        for (int i = 0; i < TOPICS * PARTITIONS_MAX; i++) {
            int topic = i / PARTITIONS_MAX;
            int partition = i % PARTITIONS_MAX;
            int owner = between.of[topic][partition];
            CHECK(owner == NOBODY ||
                  (owner == before.of[topic][partition] && owner == after.of[topic][partition]));
        }
        check_even(&group, &after);
        before = after;
    }
    free_group(&group, &arena);
}
