#include "cli/consume/bundler.h"

#include "base/clock.h"

/* All bundles together are handed on when they reach this, or when the first is this old. */
#define HELD_MAX_BYTES (8 * MIB)
#define HELD_MAX_MS SECOND_MS

struct bundler {
    struct sink sink;
    struct share *share;
    struct outlet *outlet;
    struct output holder;
    struct list bundles;
    struct bundle *full; /* one that has a whole batch */
    struct buffer spare; /* the last bundle's text, whose pages are warm */
    size_t held_bytes;
    int64_t first_held_ms;
    bool skipped; /* a claim has moved with no record to show for it */
};

static struct bundler *bundler_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct bundler, sink);
}

static size_t size_of(const struct bundle *bundle)
{
    return bundle->text.size + bundle->marks.size + bundle->records.size + bundle->arena.size_bytes;
}

void bundle_free(struct bundle *bundle)
{
    list_remove(&bundle->link);
    buffer_free(&bundle->text);
    buffer_free(&bundle->marks);
    buffer_free(&bundle->records);
    arena_free(&bundle->arena);
    memory_free(bundle);
}

bool bundle_fill(struct bundle *bundle, struct listing *listing, struct reader *reader,
                 struct listing_part *part, struct error *error)
{
    struct output *holder = listing->render.output;
    part->marks = &bundle->marks;
    part->owner = bundle;
    holder->bytes = bundle->text;
    bool sound = listing_print_part(listing, reader, part, error);
    bundle->text = holder->bytes;
    holder->bytes = (struct buffer){0};
    bundle->count = (int64_t)(bundle->marks.size / sizeof(struct listing_mark));
    return sound;
}

static void keep_record(void *owner, const struct record *record)
{
    struct bundle *bundle = owner;
    struct record copy = *record;
    uint8_t *at =
        arena_allocate(&bundle->arena, 1, 1 + copy.key.size + copy.value.size + copy.headers.size);
    struct slice *fields[] = {&copy.key, &copy.value, &copy.headers};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (fields[i]->data)
            fields[i]->data = memcpy(at, fields[i]->data, fields[i]->size);
        at += fields[i]->size;
    }
    buffer_append(&bundle->records, SLICE_OF(copy));
}

/* Those of its records that were not handed on count as not printed. */
static void release(struct bundler *bundler, struct bundle *bundle)
{
    for (int64_t i = bundle->count; i > 0 && bundle_offset(bundle, i - 1) >= bundle->claim->done;
         i--)
        bundler->share->listing->left++;
    bundler->held_bytes -= size_of(bundle);
    bundle->claim->held = NULL;
    if (bundle->text.size > bundler->spare.capacity / 2) {
        buffer_free(&bundler->spare);
        bundler->spare = (struct buffer){bundle->text.data, 0, bundle->text.capacity};
        bundle->text = (struct buffer){0};
    }
    bundle_free(bundle);
}

static bool take(struct sink *sink, struct claim *claim, struct reader *reader, bool *finished,
                 struct error *error)
{
    /* Kept records and marks take room too, so it looks at the total after so many. */
    enum { STRIDE_RECORDS = 4096 };
    struct bundler *bundler = bundler_of(sink);
    const struct outlet *outlet = bundler->outlet;
    struct bundle *bundle = claim->held;
    if (bundle == NULL) {
        bundle = claim->held = MEMORY_NEW(struct bundle);
        bundle->claim = claim;
        if (bundler->bundles.count == 0) {
            bundler->first_held_ms = clock_steady_ms();
            bundle->text = bundler->spare;
            bundler->spare = (struct buffer){0};
        }
        list_append(&bundler->bundles, &bundle->link);
    }
    size_t before_bytes = size_of(bundle);
    struct listing_part part = {
        .max_records = MIN(outlet->batch_records - bundle->count, STRIDE_RECORDS),
        .max_bytes = bundle->text.size + HELD_MAX_BYTES - MIN(bundler->held_bytes, HELD_MAX_BYTES),
        .keep = outlet->keeps_records ? keep_record : NULL,
        .next_offset = claim->taken};
    bool sound = bundle_fill(bundle, bundler->share->listing, reader, &part, error);
    claim->taken = part.next_offset;
    *finished = part.finished;
    bundler->held_bytes += size_of(bundle) - before_bytes;
    if (bundle->count == outlet->batch_records)
        bundler->full = bundle;
    if (bundle->count == 0)
        release(bundler, bundle);
    return sound;
}

static void skip(struct sink *sink, struct claim *claim)
{
    if (claim->held == NULL && claim->done != claim->taken) {
        claim->done = claim->taken;
        bundler_of(sink)->skipped = true;
    }
}

static bool deliver(struct bundler *bundler, struct list *bundles, struct error *error)
{
    bool sound = share_confirm(bundler->share, error) &&
                 (share_must_stop(bundler->share) ||
                  bundler->outlet->deliver(bundler->outlet, bundles, error));
    LIST_EACH (bundle, bundles, struct bundle, link)
        release(bundler, bundle);
    bundler->full = NULL;
    return sound;
}

static bool pass(struct sink *sink, enum sink_urgency urgency, struct error *error)
{
    struct bundler *bundler = bundler_of(sink);
    struct share *share = bundler->share;
    if (bundler->full) {
        struct list alone = {0};
        list_remove(&bundler->full->link);
        list_append(&alone, &bundler->full->link);
        if (!deliver(bundler, &alone, error))
            return false;
    }
    if (bundler->bundles.count > 0) {
        sink->wait_ms = bundler->first_held_ms + HELD_MAX_MS - clock_steady_ms();
        bool due = urgency == SINK_FINAL || (urgency == SINK_IDLE && share->follow) ||
                   bundler->held_bytes >= HELD_MAX_BYTES || sink->wait_ms <= 0;
        if (due && !deliver(bundler, &bundler->bundles, error))
            return false;
    }
    if (!bundler->skipped)
        return true;
    int64_t delay_ms = urgency == SINK_FINAL ? 0 : share_commit_delay_ms(share);
    sink->wait_ms = MIN(sink->wait_ms, delay_ms);
    bundler->skipped = delay_ms > 0;
    return bundler->skipped || share_commit(share, error);
}

static void drop(struct sink *sink)
{
    struct bundler *bundler = bundler_of(sink);
    LIST_EACH (bundle, &bundler->bundles, struct bundle, link)
        release(bundler, bundle);
    bundler->full = NULL;
}

static bool prepare(struct sink *sink, const struct bookmarks *bookmarks, struct error *error)
{
    struct outlet *outlet = bundler_of(sink)->outlet;
    return outlet->prepare(outlet, bookmarks, error);
}

static bool begin(struct sink *sink, struct bookmarks *bookmarks, struct error *error)
{
    struct outlet *outlet = bundler_of(sink)->outlet;
    return outlet->begin == NULL || outlet->begin(outlet, bookmarks, error);
}

static void close_bundler(struct sink *sink)
{
    struct bundler *bundler = bundler_of(sink);
    bundler->outlet->close(bundler->outlet);
    buffer_free(&bundler->spare);
    memory_free(bundler);
}

struct sink *bundler_open(struct share *share, struct outlet *outlet)
{
    struct bundler *bundler = MEMORY_NEW(struct bundler);
    bundler->sink = (struct sink){.prepare = prepare,
                                  .begin = begin,
                                  .take = take,
                                  .skip = skip,
                                  .pass = pass,
                                  .drop = drop,
                                  .close = close_bundler};
    bundler->share = share;
    bundler->outlet = outlet;
    bundler->holder.holding = true;
    share->listing->render.output = &bundler->holder;
    return &bundler->sink;
}
