#include "cli/crew.h"

#include "record/builder.h"

#include <stdatomic.h>
#include <uv.h>

/* A millisecond's work or so, which stays in the cache. */
#define ROOM_BYTES MIB
#define RECORD_MAX_BYTES (64 * KIB)

/* A hand takes so many items at a time. Fewer would not pay for waking it. */
#define HANDFUL 128

struct shift {
    struct crew *crew;
    enum crew_work work;
    struct loop *loop;
    atomic_int next_item;
    int busy_hands;
};

struct hand {
    struct shift *shift;
    struct seal *seal;
};

void crew_free(struct crew *crew)
{
    ARRAY_FREE(crew->items);
    buffer_free(&crew->bytes);
    for (int i = 0; i < CREW_HANDS; i++)
        seal_free(crew->seals[i]);
    *crew = (struct crew){0};
}

static struct slice keep(struct crew *crew, struct slice bytes)
{
    if (bytes.data)
        bytes.data = memcpy(buffer_extend(&crew->bytes, bytes.size), bytes.data, bytes.size);
    return bytes;
}

bool crew_add(struct crew *crew, const struct record *record, int32_t partition)
{
    size_t result_bytes = record->value.size + SEAL_OVERHEAD_BYTES;
    if (builder_bound(record) > RECORD_MAX_BYTES ||
        crew->bytes.size + builder_bound(record) + result_bytes > ROOM_BYTES)
        return false;
    buffer_reserve(&crew->bytes, ROOM_BYTES - crew->bytes.size); /* so that it never moves */
    struct crew_item *item = ARRAY_PUSH(crew->items);
    item->record = *record;
    item->record.key = keep(crew, record->key);
    item->record.value = keep(crew, record->value);
    item->record.headers = keep(crew, record->headers);
    item->partition = partition;
    item->result.data = buffer_extend(&crew->bytes, result_bytes);
    return true;
}

static void treat(const struct hand *hand, struct crew_item *item)
{
    struct record record = item->record;
    struct error ignored;
    if (hand->shift->work == CREW_SEAL)
        seal_record(hand->seal, &record);
    else if (!seal_open_record(hand->seal, &record, &ignored))
        record.value = SLICE_NULL;
    if (record.value.data)
        record.value.data = memcpy((void *)item->result.data, record.value.data, record.value.size);
    item->result = record.value;
}

static void labour(void *owner)
{
    const struct hand *hand = owner;
    struct crew *crew = hand->shift->crew;
    for (int first;
         (first = atomic_fetch_add(&hand->shift->next_item, HANDFUL)) < crew->items.count;)
        for (int i = first; i < MIN(first + HANDFUL, crew->items.count); i++)
            treat(hand, &crew->items.items[i]);
}

static void on_done(void *owner)
{
    struct shift *shift = ((struct hand *)owner)->shift;
    if (--shift->busy_hands == 0)
        loop_stop(shift->loop);
}

static struct seal *seal_of(struct crew *crew, int hand, const struct seal *original)
{
    if (crew->seals[hand] == NULL)
        crew->seals[hand] = seal_copy(original);
    return crew->seals[hand];
}

void crew_run(struct crew *crew, enum crew_work work, const struct seal *seal, struct loop *loop)
{
    struct shift shift = {.crew = crew, .work = work, .loop = loop};
    struct hand hands[CREW_HANDS];
    int count = MIN(crew->items.count / HANDFUL, CREW_HANDS);
    shift.busy_hands = count > 1 ? MIN(count, (int)uv_available_parallelism()) - 1 : 0;
    for (int i = 1; i <= shift.busy_hands; i++) {
        hands[i] = (struct hand){&shift, seal_of(crew, i, seal)};
        job_submit(loop, LANE_COMPUTE, labour, on_done, &hands[i]);
    }
    hands[0] = (struct hand){&shift, seal_of(crew, 0, seal)};
    labour(&hands[0]);
    while (shift.busy_hands > 0)
        loop_run(loop);
}
