#include "sim/chaos.h"

#include "sim/fleet_store.h"

/* Longer than a session and, in most tests, than a follower may lag. */
#define LONGEST_FAULT_MS (6 * SECOND_MS)

struct fault;
typedef void fault_action(struct fault *fault, bool on);

struct fault {
    fault_action *act;
    struct node *node;
    struct machine *other;
    const char *other_name;
    struct process *process; /* that the node had at the start */
    int64_t until_ms;
};

static struct chaos {
    struct chaos_plan plan;
    uint64_t kinds; /* a bit for each in use */
    int64_t longest_calm_ms;
    int64_t strike_ms; /* when the next fault is due */
    ARRAY(struct fault) faults;
    struct node *victim;
    bool has_flipped; /* on the disk that it has now */
    bool ever_flipped;
    int64_t recovered_version; /* before the coordinator was wiped */
} chaos;

const struct node *chaos_victim(void)
{
    return chaos.victim;
}

bool chaos_may_have_damaged(const struct node *node)
{
    return chaos.has_flipped && node == chaos.victim;
}

static int node_count(void)
{
    return fleet.plan.brokers + fleet.plan.coordinators;
}

static struct node *node_at(int64_t index)
{
    return index < fleet.plan.brokers ? &fleet.brokers[index]
                                      : &fleet.coordinators[index - fleet.plan.brokers];
}

static struct node *any_node(void)
{
    return node_at(dice_below(world_dice(), node_count()));
}

static int64_t soon(void)
{
    return 1 + dice_skewed(world_dice(), 60);
}

/* Who loses a page cache in this fault. */
static struct node *loser(struct fault *fault)
{
    if (chaos.plan.spares_caches && fault->node->id > 0)
        fault->node = chaos.victim;
    return fault->node;
}

static void kill_node(struct fault *fault, bool on)
{
    if (on)
        node_kill(fault->node);
}

static void stop_node(struct fault *fault, bool on)
{
    if (on)
        node_stop(fault->node);
}

static void pause_node(struct fault *fault, bool on)
{
    node_pause(fault->node, on);
}

static void cut_power(struct fault *fault, bool on)
{
    if (on)
        node_lose_power(loser(fault));
}

static void cut_all_power(struct fault *fault, bool on)
{
    (void)fault;
    for (int i = 0; on && i < node_count(); i++)
        (chaos.plan.spares_caches ? node_kill : node_lose_power)(node_at(i));
}

static void arm(const struct node *node, int64_t *countdown, bool on, const char *what)
{
    *countdown = on ? soon() : 0;
    if (on)
        fleet_trace("%s is about to %s", node->name, what);
}

static void die_at_work(struct fault *fault, bool on)
{
    arm(fault->node, &storage_faults(fault->node->machine)->process_dies_in, on, "be killed");
}

static void cut_power_at_work(struct fault *fault, bool on)
{
    struct node *node = loser(fault);
    arm(node, &storage_faults(node->machine)->power_fails_in, on, "lose power");
}

static void fail_flush(struct fault *fault, bool on)
{
    struct node *node = loser(fault);
    arm(node, &storage_faults(node->machine)->flush_fails_in, on, "fail a flush");
}

static void fail_write(struct fault *fault, bool on)
{
    arm(fault->node, &storage_faults(fault->node->machine)->write_fails_in, on, "fail a write");
}

static void fill_disk(struct fault *fault, bool on)
{
    struct machine *machine = fault->node->machine;
    /* A broker that cannot write acts on changes that --recover could not get back from it. */
    if (chaos.plan.loss == LOSE_COORDINATOR)
        return;
    fleet_trace("%s the disk of %s", on ? "fills" : "frees", fault->node->name);
    storage_faults(machine)->space_bytes = on ? storage_used_bytes(machine) + 1 : 0;
}

static void stall_disk(struct fault *fault, bool on)
{
    if (!node_is_up(fault->node) || fault->node->process != fault->process)
        return;
    enum job_lane lane = fault->node->id > 0 ? fault->until_ms % LANE_COUNT : LANE_METADATA;
    fleet_trace("%s lane %d of %s", on ? "stalls" : "releases", lane, fault->node->name);
    process_hold_lane(fault->process, lane, on);
}

static void isolate_node(struct fault *fault, bool on)
{
    node_isolate(fault->node, on);
}

static void block_from(struct fault *fault, bool on)
{
    fleet_trace("%s %s to %s", on ? "blocks" : "unblocks", fault->node->name, fault->other_name);
    network_block(fault->node->machine, fault->other, on);
}

static void block_to(struct fault *fault, bool on)
{
    fleet_trace("%s %s to %s", on ? "blocks" : "unblocks", fault->other_name, fault->node->name);
    network_block(fault->other, fault->node->machine, on);
}

/* Clients still reach it, so a leader goes on alone. */
static void cut_off_from_cluster(struct fault *fault, bool on)
{
    node_isolate(fault->node, on);
    network_block(fault->node->machine, fleet.clients, false);
    network_block(fleet.clients, fault->node->machine, false);
}

static void reset_connections(struct fault *fault, bool on)
{
    if (!on)
        return;
    fleet_trace("resets the connections of %s and %s", fault->node->name, fault->other_name);
    network_reset(fault->node->machine, fault->other);
}

static void slow_down(struct fault *fault, bool on)
{
    int64_t *delay_us = fault->until_ms % 2 ? &world_delays()->job_us : &world_delays()->network_us;
    *delay_us = on ? 300000 : 4000;
}

static void trouble_shared_store(struct fault *fault, bool on)
{
    if (fleet.plan.coordinators < 2)
        return;
    fleet_trace("%s the shared store", on ? "troubles" : "mends");
    if (fault->until_ms % 3 == 2)
        fleet_store.timeout_percent = on ? 30 : 0;
    else
        fleet_store.unreachable[fault->until_ms % 3] = on;
}

/* Else the next recovery would give the same versions again, which fleet_cluster() cannot follow.
 */
static bool last_recovery_is_known(void)
{
    EACH_BROKER (node)
        if (node_is_up(node) && node->broker &&
            node->broker->cluster.recovered_version == fleet_cluster()->recovered_version)
            return true;
    return false;
}

static void wipe_disk(struct fault *fault, bool on)
{
    struct node *coordinator = fleet.coordinators;
    if (on && chaos.plan.loss == LOSE_ONE_DISK) {
        node_wipe(fault->node = chaos.victim);
        chaos.has_flipped = false;
    } else if (on && chaos.plan.loss == LOSE_COORDINATOR && fleet.plan.coordinators == 1 &&
               last_recovery_is_known()) {
        node_wipe(fault->node = coordinator);
        coordinator->options.recover = true;
        chaos.recovered_version = fleet_cluster()->recovered_version;
    }
}

/* Only while it is down: what a running broker has just written, it reads from the cache. */
static void flip_bit(struct fault *fault, bool on)
{
    if (!on || chaos.plan.loss != LOSE_ONE_DISK)
        return;
    node_kill(fault->node = chaos.victim);
    chaos.has_flipped |= node_damage(chaos.victim, "", dice_one_in(world_dice(), 2) ? ".log" : "");
    chaos.ever_flipped |= chaos.has_flipped;
}

static fault_action *const kinds[] = {
    kill_node,    stop_node,  pause_node, cut_power,  cut_all_power,        die_at_work,
    fail_flush,   fail_write, fill_disk,  stall_disk, cut_power_at_work,    reset_connections,
    isolate_node, block_from, block_to,   slow_down,  cut_off_from_cluster, trouble_shared_store,
    wipe_disk,    flip_bit,
};

void chaos_begin(struct chaos_plan plan)
{
    struct dice *dice = world_dice();
    chaos = (struct chaos){
        .plan = plan,
        .kinds = dice_roll(dice) | UINT64_C(1) << dice_below(dice, COUNT_OF(kinds)),
        .longest_calm_ms = dice_between(dice, 200, 2000),
        .victim = node_at(dice_below(dice, fleet.plan.brokers)),
    };
    EACH_BROKER (node)
        storage_faults(node->machine)->cache_miss_percent = (int)dice_skewed(dice, 50);
}

static void strike(void)
{
    struct dice *dice = world_dice();
    int64_t kind;
    do
        kind = dice_below(dice, COUNT_OF(kinds));
    while (!(chaos.kinds >> kind & 1));

    struct node *node = any_node();
    const struct node *other = any_node();
    int64_t length_ms = dice_one_in(dice, 2) ? dice_below(dice, LONGEST_FAULT_MS)
                                             : dice_skewed(dice, LONGEST_FAULT_MS);
    struct fault fault = {
        .act = kinds[kind],
        .node = node,
        .other = other == node ? fleet.clients : other->machine,
        .other_name = other == node ? "the clients" : other->name,
        .process = node->process,
        .until_ms = clock_steady_ms() + length_ms,
    };
    fault.act(&fault, true);
    *ARRAY_PUSH(chaos.faults) = fault;
}

static bool is_afflicted(const struct node *node)
{
    ARRAY_EACH (fault, chaos.faults)
        if (fault->node == node)
            return true;
    return false;
}

static void mend(int64_t now_ms)
{
    for (int32_t i = chaos.faults.count - 1; i >= 0; i--) {
        struct fault fault = chaos.faults.items[i];
        if (fault.until_ms <= now_ms) {
            ARRAY_REMOVE(chaos.faults, i, 1);
            fault.act(&fault, false);
        }
    }
    if (fleet_cluster()->recovered_version != chaos.recovered_version)
        fleet.coordinators[0].options.recover = false;
    /* Flips add up until a directory is refused, and then the operator empties it. */
    if (chaos.has_flipped && chaos.victim->failed && chaos.victim->failure.kind == ERROR_DATA)
        wipe_disk(&(struct fault){0}, true);
    for (int i = 0; i < node_count(); i++)
        if (!node_is_up(node_at(i)) && dice_one_in(world_dice(), is_afflicted(node_at(i)) ? 40 : 2))
            node_start(node_at(i));
    if (!chaos.has_flipped && chaos.faults.count == 0 && fleet_is_whole())
        chaos.victim = node_at(dice_below(world_dice(), fleet.plan.brokers));
}

void chaos_run(int64_t duration_ms)
{
    int64_t end_ms = clock_steady_ms() + duration_ms;
    for (; clock_steady_ms() < end_ms; mend(clock_steady_ms())) {
        /* Faults that follow closely catch the cluster while it deals with the one before. */
        if (clock_steady_ms() >= chaos.strike_ms) {
            strike();
            chaos.strike_ms =
                clock_steady_ms() + (dice_one_in(world_dice(), 4)
                                         ? dice_skewed(world_dice(), 300)
                                         : dice_below(world_dice(), chaos.longest_calm_ms));
        }
        world_run(MIN(dice_below(world_dice(), 100), chaos.strike_ms - clock_steady_ms()));
    }
}

static bool all_are_up(void)
{
    for (int i = 0; i < node_count(); i++)
        if (!node_is_up(node_at(i)) || node_at(i)->stopping)
            return false;
    return true;
}

void chaos_end(void)
{
    fleet_trace("ends all faults");
    int64_t end_ms = clock_steady_ms() + MINUTE_MS;
    /* A broker whose write has failed may take a moment to give up. */
    for (int calm = 0; calm < 10; calm = all_are_up() && fleet_is_whole() ? calm + 1 : 0) {
        if (clock_steady_ms() > end_ms)
            FAIL("the cluster does not recover");
        mend(INT64_MAX);
        world_run(100);
    }
    CHECK(strstr(world_notices(), "cannot join the cluster") == NULL);
    CHECK(chaos.ever_flipped || strstr(world_notices(), "/cluster is damaged") == NULL);
}
