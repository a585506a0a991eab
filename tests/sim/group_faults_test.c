/* Members come, go, fall silent and commit, while the cluster suffers faults. */
#include "sim/chaos.h"
#include "sim/dealings.h"

#include <inttypes.h>

#define PARTITIONS 4
#define MEMBERS 5
#define FAULTS_MS (25 * SECOND_MS)

struct reader {
    struct dealer dealer;
    struct joiner self;
    enum { JOIN, SYNC, FETCH, WORK } phase;
    struct sync_group_request_assignment given[64]; /* if it leads */
    int32_t given_count;
    uint8_t owned; /* a bit for each partition */
    int64_t commit;
    int64_t silent_until_ms;
};

/* Each commit has an offset of its own, which is its place in the list. */
struct commit {
    int32_t partition;
    int32_t generation;
    enum { UNSURE, ACKNOWLEDGED, REFUSED } fate;
};

static struct run {
    struct reader readers[MEMBERS];
    ARRAY(struct commit) commits;
    ARRAY(struct generation { const struct reader *owners[PARTITIONS]; }) generations;
    bool calm;
} run;

/* A commit that went unanswered can still take effect after a later one. */
static void check_position(int32_t partition, int64_t offset, int32_t generation)
{
    const struct commit *found = offset >= 0 ? &run.commits.items[offset] : NULL;
    CHECK(offset >= -1 && (!found || (found->partition == partition && found->fate != REFUSED)));
    for (int64_t i = offset + 1; i < run.commits.count; i++) {
        const struct commit *later = &run.commits.items[i];
        if (later->partition == partition && later->fate == ACKNOWLEDGED &&
            later->generation < generation &&
            (!found || found->generation < later->generation ||
             (found->generation == later->generation && found->fate != UNSURE)))
            FAIL("partition %d is at %" PRId64 ", and %" PRId64 " was acknowledged", partition,
                 offset, i);
    }
}

static void take_partitions(struct reader *reader, struct slice assignment)
{
    reader->owned = assignment.size > 0 ? assignment.data[0] : 0;
    while (run.generations.count <= reader->self.generation)
        (void)ARRAY_PUSH(run.generations);
    const struct reader **owners = run.generations.items[reader->self.generation].owners;
    for (int i = 0; i < PARTITIONS; i++) {
        if (!(reader->owned & 1 << i))
            continue;
        if (owners[i] && owners[i] != reader)
            FAIL("partition %d has two owners in generation %d", i, reader->self.generation);
        owners[i] = reader;
    }
}

/* At random, so that a generation that is assigned twice shows. */
static void assign(struct reader *reader, const struct join_group_response *response)
{
    reader->given_count = response->members.count;
    CHECK(reader->given_count <= (int32_t)COUNT_OF(reader->given));
    uint8_t *masks = arena_allocate(&fleet.arena, COUNT_OF(reader->given), 1);
    for (int i = 0; reader->given_count > 0 && i < PARTITIONS; i++)
        masks[dice_below(world_dice(), reader->given_count)] |= (uint8_t)(1 << i);
    for (int32_t i = 0; i < reader->given_count; i++)
        reader->given[i] = (struct sync_group_request_assignment){
            arena_copy(&fleet.arena, response->members.items[i].member_id), {masks + i, 1}};
}

static void hear_success(struct reader *reader, const void *response)
{
    if (reader->phase == JOIN)
        assign(reader, response);
    else if (reader->phase == SYNC)
        take_partitions(reader, ((const struct sync_group_response *)response)->assignment);
    for (int i = 0; reader->phase == FETCH && i < PARTITIONS; i++)
        check_position(
            i, asks_position_in(((const struct offset_fetch_response *)response)->groups.items, i),
            reader->self.generation);
    reader->phase += reader->phase != WORK;
}

static void hear(struct dealer *dealer, const void *response, int code)
{
    struct reader *reader = (struct reader *)dealer;
    fleet_trace("member %d in generation %d: %s: %s", (int)(reader - run.readers),
                reader->self.generation, dealer->api->name, asks_code_name(code));
    bool out_of_step = code == KAFKA_REBALANCE_IN_PROGRESS || code == KAFKA_ILLEGAL_GENERATION ||
                       code == KAFKA_UNKNOWN_MEMBER_ID || code == KAFKA_FENCED_INSTANCE_ID ||
                       code == KAFKA_MEMBER_ID_REQUIRED;
    CHECK(code == KAFKA_NONE || out_of_step || kafka_error_retriable(code));
    if (dealer->api == &join_group_api && response)
        asks_joined(&reader->self, response);
    if (dealer->api == &offset_commit_api)
        run.commits.items[reader->commit].fate = code == KAFKA_NONE ? ACKNOWLEDGED
                                                 : out_of_step      ? REFUSED
                                                                    : UNSURE;
    if (code == KAFKA_FENCED_INSTANCE_ID) /* by a request of its own that came late */
        reader->self.id[0] = '\0';
    if (out_of_step || dealer->api == &leave_group_api)
        reader->phase = JOIN;
    else if (response && code == KAFKA_NONE)
        hear_success(reader, response);
}

static void send(struct reader *reader, const struct wire_api *api, const void *request)
{
    dealer_send(&reader->dealer, OFFSETS, 0, api, request);
}

static void work(struct reader *reader, struct arena *arena)
{
    struct dice *dice = world_dice();
    int32_t partition = (int32_t)dice_below(dice, PARTITIONS);
    if (!run.calm && dice_one_in(dice, 150)) {
        send(reader, &leave_group_api, asks_leave(&reader->self, arena));
    } else if (reader->owned & 1 << partition) {
        reader->commit = run.commits.count;
        *ARRAY_PUSH(run.commits) = (struct commit){partition, reader->self.generation, UNSURE};
        send(reader, &offset_commit_api,
             asks_commit(&reader->self, partition, reader->commit, arena));
    } else {
        send(reader, &heartbeat_api, asks_heartbeat(&reader->self, arena));
    }
}

static void act(struct dealer *dealer)
{
    struct reader *reader = (struct reader *)dealer;
    struct dice *dice = world_dice();
    struct arena arena = {0};
    if (!run.calm && dice_one_in(dice, 200)) { /* it stalls, and may be started anew */
        reader->silent_until_ms = clock_steady_ms() + dice_below(dice, 3 * SECOND_MS);
        if (dice_one_in(dice, 2)) {
            reader->self.id[0] = '\0';
            reader->phase = JOIN;
        }
    }
    if (clock_steady_ms() < reader->silent_until_ms) {
        dealer_start(dealer);
    } else if (reader->phase == JOIN) {
        send(reader, &join_group_api, asks_join(&reader->self, &arena));
    } else if (reader->phase == SYNC) {
        struct sync_group_request *request = asks_sync(&reader->self, &arena);
        request->assignments.items = reader->given;
        request->assignments.count = reader->given_count;
        send(reader, &sync_group_api, request);
    } else if (reader->phase == FETCH) {
        send(reader, &offset_fetch_api, asks_positions(false, &arena));
    } else {
        work(reader, &arena);
    }
    arena_free(&arena);
}

static bool all_work_together(void)
{
    unsigned owned = 0;
    for (const struct reader *reader = run.readers; reader < run.readers + MEMBERS; reader++) {
        if (reader->phase != WORK || reader->self.generation != run.readers->self.generation)
            return false;
        owned |= reader->owned;
    }
    return owned == (1U << PARTITIONS) - 1;
}

static void rest(struct dealer *dealer)
{
    (void)dealer;
}

SEEDED_TEST(a_partition_has_one_owner_a_generation_and_no_acknowledged_commit_is_lost, 40)
{
    static const char *const instances[MEMBERS] = {"first", "second"};
    run = (struct run){0};
    dealings_begin_at_random(seed, PARTITIONS);
    for (int i = 0; i < MEMBERS; i++) {
        run.readers[i] = (struct reader){.dealer = {.act = act, .hear = hear},
                                         .self = {.instance = instances[i], .session_ms = 2000}};
        dealer_start(&run.readers[i].dealer);
    }
    chaos_run(FAULTS_MS);
    chaos_end();

    run.calm = true;
    int32_t before = run.commits.count;
    AWAIT(all_work_together() && run.commits.count > before + 20);
    for (int i = 0; i < MEMBERS; i++)
        run.readers[i].dealer.act = rest;
    world_run(10 * SECOND_MS);
    for (int i = 0; i < PARTITIONS; i++)
        check_position(i, dealings_position(i, true), INT32_MAX);
    fleet_end();
}
