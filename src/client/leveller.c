#include "client/leveller.h"

#include "base/array.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#define COSTS 3 /* -1, 0 and 1 */
#define NO_STEP 2
#define UNREACHED INT32_MAX

/* So many items are compared for each step. More would even bytes out a little better. */
#define SAMPLE 32

/* A prime above any number of items, so that steps of it visit all of them, far apart. */
#define STRIDE 1000003

struct node {
    ARRAY(int32_t) items;
    int64_t cursor; /* among them */
    int64_t size_bytes;

    /* The cheapest path from the source. Of two that cost the same it is the shorter, whose steps
     * cannot get in each other's way. */
    int32_t distance;
    int32_t previous;
    int32_t step_cost;
    bool stale; /* its neighbours have yet to hear of its distance */
};

struct leveller {
    struct levelling job;
    struct node *nodes;
    int32_t (*offers)[COSTS]; /* for each pair of nodes, how many items can pass at each cost */
    int32_t *kin;             /* for each family and node, how many items it holds */
    int64_t mean_bytes;
};

static int32_t *offers_of(const struct leveller *leveller, int32_t from, int32_t to)
{
    return leveller->offers[(size_t)from * leveller->job.node_count + to] + 1;
}

static int32_t *kin_of(const struct leveller *leveller, int32_t family, int32_t node)
{
    return &leveller->kin[(size_t)family * leveller->job.node_count + node];
}

static int32_t load_of(const struct leveller *leveller, int32_t node)
{
    return leveller->nodes[node].items.count;
}

static int32_t cost_of(const struct leveller *leveller, int32_t index, int32_t from, int32_t to)
{
    const struct leveller_item *item = &leveller->job.items[index];
    if (!leveller->job.allows(leveller->job.owner, index, from, to) ||
        broker_set_has(&item->holders, to))
        return NO_STEP;
    return broker_set_has(&item->origin, from) - broker_set_has(&item->origin, to);
}

static int32_t least_cost(const struct leveller *leveller, int32_t from, int32_t to)
{
    int32_t cost = -1;
    while (cost < NO_STEP && offers_of(leveller, from, to)[cost] == 0)
        cost++;
    return cost;
}

/* Adds an item to the counts, or with a `sign` of -1 takes it out. */
static void tally(struct leveller *leveller, int32_t index, int sign)
{
    const struct leveller_item *item = &leveller->job.items[index];
    BROKER_SET_EACH (from, item->holders) {
        if (from >= leveller->job.node_count)
            continue;
        leveller->nodes[from].size_bytes += sign * item->size_bytes;
        *kin_of(leveller, item->family, from) += sign;
        for (int32_t to = 0; to < leveller->job.node_count; to++) {
            int32_t cost = cost_of(leveller, index, from, to);
            if (cost != NO_STEP)
                offers_of(leveller, from, to)[cost] += sign;
        }
    }
}

/* Bellman and Ford. No cycle costs less than nothing, since only cheapest paths are ever taken. */
static void find_paths(struct leveller *leveller, int32_t source)
{
    int32_t count = leveller->job.node_count;
    struct node *nodes = leveller->nodes;
    for (int32_t i = 0; i < count; i++) {
        nodes[i].distance = i == source ? 0 : UNREACHED;
        nodes[i].stale = i == source;
    }
    for (int32_t from = source, quiet = 0; quiet < count; from = (from + 1) % count, quiet++) {
        for (int32_t to = 0; nodes[from].stale && to < count; to++) {
            int32_t cost = least_cost(leveller, from, to);
            int32_t distance = nodes[from].distance + cost * count + 1;
            if (cost == NO_STEP || distance >= nodes[to].distance)
                continue;
            nodes[to].distance = distance;
            nodes[to].previous = from;
            nodes[to].step_cost = cost;
            nodes[to].stale = true;
            quiet = 0;
        }
        nodes[from].stale = false;
    }
}

struct merit {
    bool crowds;        /* its family would be less spread out */
    int64_t miss_bytes; /* from the size that would bring one of the nodes to the mean */
    int32_t spread;
};

static struct merit merit_of(const struct leveller *leveller, int32_t index, int32_t from,
                             int32_t to)
{
    const struct leveller_item *item = &leveller->job.items[index];
    int32_t spread = *kin_of(leveller, item->family, from) - *kin_of(leveller, item->family, to);
    int64_t ideal_bytes = MIN(leveller->nodes[from].size_bytes - leveller->mean_bytes,
                              leveller->mean_bytes - leveller->nodes[to].size_bytes);
    return (struct merit){spread <= 0, llabs(item->size_bytes - ideal_bytes), spread};
}

static bool is_better(struct merit a, struct merit b)
{
    return a.crowds != b.crowds           ? b.crowds
           : a.miss_bytes != b.miss_bytes ? a.miss_bytes < b.miss_bytes
                                          : a.spread > b.spread;
}

/* The place, among the items of `from`, of one to pass on. */
static int32_t choose_item(struct leveller *leveller, int32_t from, int32_t to)
{
    struct node *node = &leveller->nodes[from];
    int32_t cost = least_cost(leveller, from, to);
    assert(cost != NO_STEP);
    int32_t chosen = -1;
    struct merit best = {0};
    for (int32_t left = MIN(offers_of(leveller, from, to)[cost], SAMPLE); left > 0;) {
        node->cursor = (node->cursor + STRIDE) % node->items.count;
        int32_t index = node->items.items[node->cursor];
        if (cost_of(leveller, index, from, to) != cost)
            continue;
        struct merit merit = merit_of(leveller, index, from, to);
        if (chosen < 0 || is_better(merit, best)) {
            chosen = (int32_t)node->cursor;
            best = merit;
        }
        left--;
    }
    return chosen;
}

static void take_step(struct leveller *leveller, int32_t from, int32_t to)
{
    struct node *node = &leveller->nodes[from];
    int32_t place = choose_item(leveller, from, to);
    int32_t index = node->items.items[place];
    node->items.items[place] = node->items.items[--node->items.count];
    *ARRAY_PUSH(leveller->nodes[to].items) = index;

    struct broker_set *holders = &leveller->job.items[index].holders;
    tally(leveller, index, -1);
    broker_set_remove(holders, from);
    broker_set_add(holders, to);
    tally(leveller, index, 1);
}

static bool is_lighter(const struct leveller *leveller, int32_t a, int32_t b)
{
    const struct node *one = &leveller->nodes[a];
    const struct node *other = &leveller->nodes[b];
    return one->items.count != other->items.count ? one->items.count < other->items.count
           : one->distance != other->distance     ? one->distance < other->distance
                                                  : one->size_bytes < other->size_bytes;
}

/* Where an item from `source` would even the loads out, or save a copy; or -1. */
static int32_t choose_target(const struct leveller *leveller, int32_t source)
{
    int32_t best = source;
    for (int32_t i = 0; i < leveller->job.node_count; i++)
        if (leveller->nodes[i].distance != UNREACHED && is_lighter(leveller, i, best))
            best = i;
    int32_t gap = load_of(leveller, source) - load_of(leveller, best);
    return gap > 1 || (gap == 1 && leveller->nodes[best].distance < 0) ? best : -1;
}

/* Paths only ever get dearer, so one whose steps cost what they did is still the cheapest. */
static bool is_open(const struct leveller *leveller, int32_t source, int32_t to)
{
    for (; to != source; to = leveller->nodes[to].previous)
        if (least_cost(leveller, leveller->nodes[to].previous, to) != leveller->nodes[to].step_cost)
            return false;
    return true;
}

/* Passes items on until `source` has its share, or new paths are needed. Says whether any went. */
static bool relieve(struct leveller *leveller, int32_t source)
{
    find_paths(leveller, source);
    int32_t reached = 0;
    int64_t total = 0;
    for (int32_t i = 0; i < leveller->job.node_count; i++) {
        if (leveller->nodes[i].distance != UNREACHED) {
            reached++;
            total += load_of(leveller, i);
        }
    }
    int32_t before = load_of(leveller, source);
    do {
        int32_t to = choose_target(leveller, source);
        if (to < 0 || !is_open(leveller, source, to))
            break;
        for (; to != source; to = leveller->nodes[to].previous)
            take_step(leveller, leveller->nodes[to].previous, to);
    } while ((int64_t)(load_of(leveller, source) - 1) * reached >= total);
    return load_of(leveller, source) < before;
}

/* The fullest node that can shed an item does. False if none can. */
static bool relieve_fullest(struct leveller *leveller, bool *tried)
{
    for (;;) {
        int32_t fullest = -1;
        for (int32_t i = 0; i < leveller->job.node_count; i++)
            if (!tried[i] && (fullest < 0 || load_of(leveller, i) > load_of(leveller, fullest)))
                fullest = i;
        if (fullest < 0)
            return false;
        if (relieve(leveller, fullest))
            return true;
        tried[fullest] = true;
    }
}

void leveller_run(const struct levelling *levelling)
{
    size_t count = (size_t)levelling->node_count;
    struct leveller leveller = {
        .job = *levelling,
        .nodes = memory_zeroed(count, sizeof *leveller.nodes),
        .offers = memory_zeroed(count * count, sizeof *leveller.offers),
        .kin = memory_zeroed(count * levelling->family_count, sizeof *leveller.kin),
    };
    for (int32_t i = 0; i < levelling->item_count; i++) {
        tally(&leveller, i, 1);
        BROKER_SET_EACH (node, levelling->items[i].holders)
            if (node < levelling->node_count)
                *ARRAY_PUSH(leveller.nodes[node].items) = i;
    }
    for (size_t i = 0; i < count; i++)
        leveller.mean_bytes += leveller.nodes[i].size_bytes / levelling->node_count;

    /* A node that could shed nothing may be able to after others have. */
    bool *tried = memory_zeroed(count, sizeof *tried);
    for (bool changed = true; changed; memset(tried, 0, count))
        for (changed = false; relieve_fullest(&leveller, tried);)
            changed = true;

    memory_free(tried);
    for (size_t i = 0; i < count; i++)
        ARRAY_FREE(leveller.nodes[i].items);
    memory_free(leveller.nodes);
    memory_free(leveller.offers);
    memory_free(leveller.kin);
}
