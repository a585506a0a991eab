#include "client/planner.h"

#include "client/leveller.h"

#include <stdlib.h>

/* Here a broker is a node, and known by its place among them. The open ones come first. */
struct node {
    const struct planner_broker *broker;
    int32_t rack; /* the first node in it */
    int32_t replicas;
    int64_t size_bytes;
};

struct planner {
    struct node *nodes;
    int32_t node_count;
    int32_t open_count;
    struct leveller_item *replicas; /* one for each partition */
};

static void number_brokers(struct planner *planner, const struct planner_broker *brokers)
{
    struct node *next = planner->nodes;
    for (enum planner_role role = PLANNER_OPEN; role <= PLANNER_DRAINING; role++) {
        for (int32_t i = 0; i < planner->node_count; i++) {
            if (brokers[i].role != role)
                continue;
            next->broker = &brokers[i];
            while (&planner->nodes[next->rack] != next &&
                   (brokers[i].rack.size == 0 ||
                    !slice_equal(planner->nodes[next->rack].broker->rack, brokers[i].rack)))
                next->rack++;
            planner->open_count += role == PLANNER_OPEN;
            next++;
        }
    }
}

static struct broker_set nodes_of(const struct planner *planner, const struct broker_set *ids)
{
    struct broker_set nodes = {0};
    BROKER_SET_EACH (id, *ids)
        for (int32_t node = 0; node < planner->node_count; node++)
            if (planner->nodes[node].broker->id == id)
                broker_set_add(&nodes, node);
    return nodes;
}

static int32_t in_rack_of(const struct planner *planner, const struct broker_set *holders,
                          int32_t node)
{
    int32_t count = 0;
    BROKER_SET_EACH (holder, *holders)
        count += planner->nodes[holder].rack == planner->nodes[node].rack;
    return count;
}

static void count_load(struct planner *planner, const struct leveller_item *item, int sign)
{
    BROKER_SET_EACH (node, item->holders) {
        planner->nodes[node].replicas += sign;
        planner->nodes[node].size_bytes += sign * item->size_bytes;
    }
}

/* Lower is better, and earlier parts count first. */
struct price {
    int64_t parts[4];
};

static bool is_cheaper(const struct price *a, const struct price *b)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(a->parts) && a->parts[i] == b->parts[i])
        i++;
    return a->parts[i] < b->parts[i];
}

/* The open node that should hold the item next, or -1. */
static int32_t choose_holder(const struct planner *planner, const struct leveller_item *item)
{
    int32_t best = -1;
    struct price least = {{0}};
    for (int32_t node = 0; node < planner->open_count; node++) {
        struct price price = {{in_rack_of(planner, &item->holders, node),
                               !broker_set_has(&item->origin, node), planner->nodes[node].replicas,
                               planner->nodes[node].size_bytes}};
        if ((best < 0 || is_cheaper(&price, &least)) && !broker_set_has(&item->holders, node)) {
            best = node;
            least = price;
        }
    }
    return best;
}

/* Makes the moves that cannot be avoided. Replicas that are down are the first to be dropped. */
static void place(struct planner *planner, struct leveller_item *item, int32_t replica_count)
{
    int32_t open = 0;
    BROKER_SET_EACH (node, item->origin)
        open += node < planner->open_count;
    count_load(planner, item, -1);
    item->holders.count = 0;
    BROKER_SET_EACH (node, item->origin)
        if (planner->nodes[node].broker->role == PLANNER_DOWN &&
            item->holders.count + open < replica_count)
            broker_set_add(&item->holders, node);
    for (int32_t node;
         item->holders.count < replica_count && (node = choose_holder(planner, item)) >= 0;)
        broker_set_add(&item->holders, node);
    count_load(planner, item, 1);
}

static int compare_sizes(const void *left, const void *right)
{
    const struct leveller_item *a = *(struct leveller_item *const *)left;
    const struct leveller_item *b = *(struct leveller_item *const *)right;
    if (a->size_bytes != b->size_bytes)
        return a->size_bytes > b->size_bytes ? -1 : 1;
    return (a > b) - (a < b);
}

/* The largest first, so that the small ones can fill the gaps. */
static void place_all(struct planner *planner, const struct planner_partition *partitions,
                      int32_t count)
{
    struct leveller_item **order = memory_zeroed((size_t)count, sizeof(struct leveller_item *));
    for (int32_t i = 0; i < count; i++) {
        struct broker_set origin = nodes_of(planner, &partitions[i].from);
        order[i] = &planner->replicas[i];
        *order[i] =
            (struct leveller_item){origin, origin, partitions[i].topic, partitions[i].size_bytes};
        count_load(planner, order[i], 1);
    }
    qsort(order, (size_t)count, sizeof(struct leveller_item *), compare_sizes);
    for (int32_t i = 0; i < count; i++)
        place(planner, order[i], partitions[order[i] - planner->replicas].replica_count);
    memory_free(order);
}

static bool keeps_racks(const void *owner, int32_t item, int32_t from, int32_t to)
{
    const struct planner *planner = owner;
    const struct broker_set *holders = &planner->replicas[item].holders;
    return planner->nodes[from].rack == planner->nodes[to].rack ||
           in_rack_of(planner, holders, from) > in_rack_of(planner, holders, to);
}

static bool holds_replica(const void *owner, int32_t item, int32_t from, int32_t to)
{
    (void)from;
    return broker_set_has(&((const struct planner *)owner)->replicas[item].holders, to);
}

/* Those that stay keep their order, and new ones follow. */
static struct broker_set in_order(const struct leveller_item *replicas)
{
    struct broker_set staying = broker_set_common(&replicas->origin, &replicas->holders);
    return broker_set_union(&staying, &replicas->holders);
}

/* A partition that is in the plan anyway changes its leader for free. */
static struct leveller_item leadership_of(const struct leveller_item *replicas)
{
    struct leveller_item leadership = *replicas;
    leadership.holders = in_order(replicas);
    bool moves = !broker_set_equal(&leadership.holders, &replicas->origin);
    leadership.holders.count = MIN(leadership.holders.count, 1);
    leadership.origin = moves ? replicas->holders : leadership.holders;
    return leadership;
}

void planner_run(const struct planner_broker *brokers, int32_t broker_count,
                 struct planner_partition *partitions, int32_t partition_count)
{
    struct planner planner = {
        .nodes = memory_zeroed((size_t)broker_count, sizeof *planner.nodes),
        .node_count = broker_count,
        .replicas = memory_zeroed(2 * (size_t)partition_count, sizeof *planner.replicas),
    };
    number_brokers(&planner, brokers);
    place_all(&planner, partitions, partition_count);

    struct levelling job = {planner.replicas,   partition_count, 0,
                            planner.open_count, keeps_racks,     &planner};
    for (int32_t i = 0; i < partition_count; i++)
        job.family_count = MAX(job.family_count, partitions[i].topic + 1);
    leveller_run(&job);

    job.items = planner.replicas + partition_count;
    job.allows = holds_replica;
    for (int32_t i = 0; i < partition_count; i++)
        job.items[i] = leadership_of(&planner.replicas[i]);
    leveller_run(&job);

    for (int32_t i = 0; i < partition_count; i++) {
        struct broker_set nodes = in_order(&planner.replicas[i]);
        nodes = broker_set_union(&job.items[i].holders, &nodes);
        partitions[i].to.count = 0;
        BROKER_SET_EACH (node, nodes)
            broker_set_add(&partitions[i].to, planner.nodes[node].broker->id);
    }
    memory_free(planner.replicas);
    memory_free(planner.nodes);
}
