#include "client/assignor.h"

/* The first to carry the generation, which makes each request to join differ from the last. */
#define WRITTEN_VERSION 2

#define NOBODY (-1)

const char *const assignor_names[ASSIGNOR_COUNT] = {"roundrobin", "range", "cooperative-sticky",
                                                    "mq-output"};

/* Members go by their place in the group. */
struct lot {
    int32_t owner;
    int32_t taker;
};

struct topic_plan {
    struct lot *lots;
    int32_t lot_count;
    ARRAY(int32_t) readers;
};

struct plan {
    struct topic_plan *topics;
    struct topic_plan *topics_end;
    int32_t *loads;
};

static bool subscribes(const struct assignor_member *member, struct slice topic)
{
    ARRAY_EACH (name, member->subscription.topics)
        if (slice_equal(*name, topic))
            return true;
    return false;
}

/* Of two that claim a partition, the one from the later generation is right. */
static void note_owned(const struct assignor_group *group, int32_t index, struct slice name,
                       struct topic_plan *topic)
{
    const struct consumer_subscription *subscription = &group->members.items[index].subscription;
    ARRAY_EACH (owned, subscription->owned) {
        ARRAY_EACH (partition, owned->partitions) {
            if (!slice_equal(owned->name, name) || *partition < 0 || *partition >= topic->lot_count)
                continue;
            int32_t *owner = &topic->lots[*partition].owner;
            if (*owner == NOBODY || group->members.items[*owner].subscription.generation_id <
                                        subscription->generation_id)
                *owner = index;
        }
    }
}

static void survey(const struct assignor_group *group, const struct assignor_topic *known,
                   struct topic_plan *topic, struct arena *arena)
{
    for (int32_t i = 0; i < group->members.count; i++)
        if (subscribes(&group->members.items[i], known->name))
            WIRE_PUSH_VALUE(arena, topic->readers, i);
    topic->lot_count = topic->readers.count > 0 ? known->partition_count : 0;
    topic->lots = arena_allocate(arena, (size_t)topic->lot_count, sizeof *topic->lots);
    for (int32_t i = 0; i < topic->lot_count; i++)
        topic->lots[i] = (struct lot){NOBODY, NOBODY};
    for (int32_t i = 0; i < group->members.count; i++)
        note_owned(group, i, known->name, topic);
}

static void give(struct plan *plan, struct lot *lot, int32_t taker)
{
    if (lot->taker != NOBODY)
        plan->loads[lot->taker]--;
    lot->taker = taker;
    plan->loads[taker]++;
}

static int32_t least_loaded(const struct plan *plan, const struct topic_plan *topic)
{
    int32_t least = topic->readers.items[0];
    ARRAY_EACH (reader, topic->readers)
        least = plan->loads[*reader] < plan->loads[least] ? *reader : least;
    return least;
}

static void deal_ranges(struct plan *plan, struct topic_plan *topic, int32_t reader_count)
{
    struct lot *lot = topic->lots;
    for (int32_t i = 0; i < reader_count; i++) {
        int32_t count = topic->lot_count / reader_count + (i < topic->lot_count % reader_count);
        while (count-- > 0)
            give(plan, lot++, topic->readers.items[i]);
    }
}

static void keep_owned(struct plan *plan, struct topic_plan *topic)
{
    for (struct lot *lot = topic->lots; lot < topic->lots + topic->lot_count; lot++)
        ARRAY_EACH (reader, topic->readers)
            if (*reader == lot->owner)
                give(plan, lot, lot->owner);
}

/* Places what has no taker, or else moves what makes the load more even. */
static bool level(struct plan *plan, bool moving)
{
    bool changed = false;
    for (struct topic_plan *topic = plan->topics; topic < plan->topics_end; topic++) {
        for (struct lot *lot = topic->lots; lot < topic->lots + topic->lot_count; lot++) {
            int32_t least = least_loaded(plan, topic);
            if (lot->taker == NOBODY ||
                (moving && plan->loads[least] + 1 < plan->loads[lot->taker])) {
                give(plan, lot, least);
                changed = true;
            }
        }
    }
    return changed;
}

static void hand_out(struct assignor_group *group, struct slice name,
                     const struct topic_plan *topic, bool cooperative, struct arena *arena)
{
    for (int32_t i = 0; i < topic->lot_count; i++) {
        struct lot lot = topic->lots[i];
        if (cooperative && lot.owner != NOBODY && lot.owner != lot.taker)
            continue;
        struct consumer_assignment *share = &group->members.items[lot.taker].assignment;
        if (share->topics.count == 0 || !slice_equal(ARRAY_LAST(share->topics).name, name))
            WIRE_PUSH(arena, topic_partitions, share->topics)->name = name;
        WIRE_PUSH_VALUE(arena, ARRAY_LAST(share->topics).partitions, i);
    }
}

void assignor_run(enum assignor_kind kind, struct assignor_group *group, struct arena *arena)
{
    struct plan plan = {
        .topics = arena_allocate(arena, (size_t)group->topics.count, sizeof *plan.topics),
        .loads = arena_allocate(arena, (size_t)group->members.count, sizeof *plan.loads)};
    plan.topics_end = plan.topics + group->topics.count;
    for (int32_t i = 0; i < group->topics.count; i++) {
        struct topic_plan *topic = &plan.topics[i];
        survey(group, &group->topics.items[i], topic, arena);
        if (kind == ASSIGNOR_RANGE)
            deal_ranges(&plan, topic, topic->readers.count);
        else if (kind == ASSIGNOR_SOLE && topic->lot_count > 0 && topic->readers.items[0] == 0)
            deal_ranges(&plan, topic, 1);
        else if (kind == ASSIGNOR_SOLE)
            topic->lot_count = 0;
        else if (kind == ASSIGNOR_COOPERATIVE)
            keep_owned(&plan, topic);
    }
    level(&plan, false);
    while (kind == ASSIGNOR_COOPERATIVE && level(&plan, true))
        continue;
    for (int32_t i = 0; i < group->topics.count; i++)
        hand_out(group, group->topics.items[i].name, &plan.topics[i], kind == ASSIGNOR_COOPERATIVE,
                 arena);
}

struct slice assignor_encode(const struct wire_type *type, const void *value, struct arena *arena)
{
    struct buffer bytes = {0};
    buffer_put_int16(&bytes, WRITTEN_VERSION);
    wire_encode_flat(type, value, (struct wire_format){WRITTEN_VERSION, false}, &bytes);
    struct slice copy = arena_copy(arena, buffer_slice(&bytes));
    buffer_free(&bytes);
    return copy;
}

void assignor_decode(const struct wire_type *type, struct slice bytes, void *value,
                     struct arena *arena)
{
    struct cursor cursor = cursor_over(bytes);
    int16_t version = cursor_int16(&cursor);
    struct wire_format format = {MIN(MAX(version, 0), WRITTEN_VERSION), false};
    struct error ignored;
    if (!wire_decode(type, value, format, &cursor, arena, &ignored))
        wire_init(type, value);
}
