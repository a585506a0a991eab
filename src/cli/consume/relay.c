#include "cli/consume/relay.h"

#include "base/clock.h"

/* While records keep coming, readers of the copy wait so long for them. */
#define STEP_MS 100

struct relay {
    struct sink sink;
    struct onward onward;
    int64_t batch_records;
    struct output unwanted; /* the listing prints, but only its choice of records counts */
    struct claim *claim;    /* that is being taken from */

    /* The step: all since the last commit. */
    bool begun;
    bool sound;
    struct error failure;
    int64_t due_ms;
    int64_t left_before; /* the listing's count */
};

static struct relay *relay_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct relay, sink);
}

static int64_t step_records(const struct relay *relay)
{
    return relay->left_before - relay->onward.share->listing->left;
}

static void begin_step(struct relay *relay)
{
    if (relay->begun)
        return;
    relay->begun = true;
    relay->sound = onward_begin(&relay->onward, &relay->failure);
    relay->due_ms = clock_steady_ms() + STEP_MS;
}

static void copy(void *owner, const struct record *record)
{
    struct relay *relay = owner;
    relay->sound =
        relay->sound && onward_copy(&relay->onward, &relay->claim->span, record, &relay->failure);
}

static bool take(struct sink *sink, struct claim *claim, struct reader *reader, bool *finished,
                 struct error *error)
{
    struct relay *relay = relay_of(sink);
    begin_step(relay);
    relay->claim = claim;
    relay->unwanted.bytes.size = 0;
    struct listing_part part = {.max_records = relay->batch_records - step_records(relay),
                                .max_bytes = OUTPUT_WRITE_BYTES,
                                .keep = copy,
                                .owner = relay,
                                .next_offset = claim->taken};
    bool printed = listing_print_part(relay->onward.share->listing, reader, &part, error);
    claim->taken = part.next_offset;
    *finished = part.finished && relay->sound;
    return printed;
}

static bool end_step(struct relay *relay, struct error *error)
{
    struct share *share = relay->onward.share;
    relay->begun = false;
    if (!relay->sound)
        *error = relay->failure;
    bool sound = relay->sound && share_confirm(share, error);
    if (sound && share_is_lost(share))
        return onward_abandon(&relay->onward, error);
    ARRAY_EACH (claim, share->claims)
        claim->done = claim->taken;
    sound = onward_commit(&relay->onward, sound, error);
    ARRAY_EACH (claim, share->claims)
        if (claim->committed != claim->taken)
            return sound;
    relay->left_before = share->listing->left;
    return sound;
}

static void skip(struct sink *sink, struct claim *claim)
{
    if (claim->taken != claim->committed)
        begin_step(relay_of(sink));
}

static bool pass(struct sink *sink, enum sink_urgency urgency, struct error *error)
{
    struct relay *relay = relay_of(sink);
    if (!relay->begun)
        return true;
    bool awaited = urgency == SINK_IDLE && relay->onward.share->follow && step_records(relay) > 0;
    int64_t wait_ms = relay->due_ms - clock_steady_ms();
    if (urgency == SINK_FINAL || !relay->sound || awaited || wait_ms <= 0 ||
        step_records(relay) == relay->batch_records)
        return end_step(relay, error);
    sink->wait_ms = wait_ms;
    return true;
}

static void drop(struct sink *sink)
{
    struct relay *relay = relay_of(sink);
    if (relay->begun) /* the round has failed, and so will the run */
        onward_abandon(&relay->onward, &relay->failure);
    relay->begun = false;
    relay->onward.share->listing->left = relay->left_before;
}

static bool prepare(struct sink *sink, const struct bookmarks *bookmarks, struct error *error)
{
    (void)bookmarks;
    return onward_open(&relay_of(sink)->onward, error);
}

static void close_relay(struct sink *sink)
{
    struct relay *relay = relay_of(sink);
    onward_close(&relay->onward);
    buffer_free(&relay->unwanted.bytes);
    memory_free(relay);
}

struct sink *relay_open(const struct onward *onward, int64_t batch_records)
{
    struct listing *listing = onward->share->listing;
    struct relay *relay = MEMORY_NEW(struct relay);
    *relay = (struct relay){.onward = *onward,
                            .batch_records = batch_records,
                            .unwanted.holding = true,
                            .left_before = listing->left};
    relay->sink = (struct sink){.prepare = prepare,
                                .take = take,
                                .skip = skip,
                                .pass = pass,
                                .drop = drop,
                                .close = close_relay};
    listing->render.output = &relay->unwanted;
    return &relay->sink;
}
