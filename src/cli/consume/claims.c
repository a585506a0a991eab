/* Which partitions a round reads, and from where to where. */
#include "cli/consume/share.h"

#include "cli/consume/intent.h"
#include "client/consumer.h"
#include "client/lookup.h"
#include "client/selection.h"

#include <inttypes.h>

static void note_spans(struct bookmarks *bookmarks, const struct spans *spans, bool ends)
{
    ARRAY_EACH (span, spans->list)
        bookmarks_add(bookmarks, slice_text(span->topic), span->partition,
                      ends ? span->to : span->from);
    bookmarks_sort(bookmarks);
}

/* --start counts only in a topic that is new to the group. So a stale offset in a script does no
 * harm, and `end` skips nothing of a partition that was added between two runs. */
static bool find_bounds(struct share *share, struct source *source, struct spans *spans,
                        const struct bookmarks *known, struct error *error)
{
    struct spans fresh = {0};
    struct table begun = {0};
    ARRAY_EACH (position, known->list)
        table_put(&begun, slice_text(position->topic), position);
    ARRAY_EACH (span, spans->list)
        if (table_get(&begun, slice_text(span->topic)) == NULL)
            *ARRAY_PUSH(fresh.list) = *span;
    table_free(&begun);
    struct position end = {.kind = POSITION_END};
    struct position origin = {.kind = POSITION_OFFSET};
    bool found =
        (fresh.list.count == 0 || selection_resolve(source, share->start, end, &fresh, error)) &&
        selection_resolve(source, origin, share->to, spans, error);
    note_spans(&share->starts, &fresh, false);
    note_spans(&share->ends, spans, true);
    ARRAY_FREE(fresh.list);
    return found;
}

/* A commit would wipe out what the writer needs to finish it. */
static bool check_no_append(const struct share *share, const struct bookmarks *known,
                            struct error *error)
{
    struct intent intent;
    ARRAY_EACH (position, known->list)
        if (share->commit != SHARE_NEVER && !share->member.sole &&
            intent_parse(position->note, &intent))
            return error_set(error, ERROR_FAILED,
                             "group %s is in the middle of an append to its --output file",
                             share->group);
    return true;
}

bool claims_prepare(struct share *share, struct sink *sink, struct error *error)
{
    struct source *source = consumer_open(share->client, &share->source);
    struct spans spans = {0};
    struct bookmarks known = {0};
    bool ready = selection_add_topics(source, share->topics.items, share->topics.count,
                                      SELECTION_ALL_PARTITIONS, &spans, error);
    if (ready && share->group)
        ready = member_open(&share->member, share->client, share->group, error) &&
                bookmarks_fetch_all(&share->member.coordinator, &known, error) &&
                check_no_append(share, &known, error);
    ready = ready && (sink->prepare == NULL || sink->prepare(sink, &known, error)) &&
            find_bounds(share, source, &spans, &known, error);
    bookmarks_free(&known);
    ARRAY_FREE(spans.list);
    source->close(source);
    return ready;
}

/* The leader may know of partitions that we have not heard of yet. */
static bool await_partition(struct client *client, const struct bookmark *bookmark,
                            struct span *span, struct error *error)
{
    const struct catalog_topic *topic = catalog_find(client, bookmark->topic, false, error);
    if (topic == NULL)
        return false;
    for (struct retry retry = {0}; bookmark->partition >= topic->partitions.count;) {
        error_format(error, ERROR_RETRY, "topic %s has no partition %d", topic->name,
                     bookmark->partition);
        if (!client_retry(client, &retry, error) || !catalog_load(client, CATALOG_NAMED, error))
            return false;
    }
    *span = (struct span){.topic = topic->name, .partition = bookmark->partition};
    return true;
}

/* A partition that was added after we began is read from its beginning. */
static bool place(struct share *share, const struct bookmark *bookmark, struct span *span,
                  int64_t log_start, int64_t log_end, struct error *error)
{
    const struct bookmark *start = bookmarks_find(&share->starts, span->topic, span->partition);
    const struct bookmark *end = bookmarks_find(&share->ends, span->topic, span->partition);
    span->from = bookmark->offset >= 0 ? bookmark->offset : start ? start->offset : log_start;
    span->from_beginning =
        bookmark->offset < 0 && (start == NULL || share->start.kind == POSITION_BEGINNING);
    if (span->from > log_end) {
        bool skip = share->source.skip_gaps;
        error_format(error, ERROR_DATA,
                     "the group's position is beyond the end, which is at %" PRId64 "; %s", log_end,
                     skip ? "reading from the beginning"
                          : "move it with 'mq-offsets reset', or use --on-gap skip");
        parcel_blame(span, span->from, error);
        if (!skip)
            return false;
        share->source.warn("%s", error->message);
        span->from = log_start;
    }
    span->to = share->follow ? SPAN_ENDLESS : MAX(end ? end->offset : 0, span->from);
    return true;
}

static bool make_claims(struct share *share, const struct source *source, struct spans *spans,
                        struct error *error)
{
    size_t count = (size_t)spans->list.count;
    int64_t *starts = memory_zeroed(2 * count, sizeof *starts);
    int64_t *ends = starts + count;
    bool made = lookup_offsets(share->client, spans, KAFKA_TIME_EARLIEST, starts, error) &&
                lookup_offsets(share->client, spans, KAFKA_TIME_LATEST, ends, error);
    for (size_t i = 0; made && i < count; i++) {
        const struct bookmark *bookmark = &share->assigned.list.items[i];
        struct span *span = &spans->list.items[i];
        made = place(share, bookmark, span, starts[i], ends[i], error) &&
               source_pass_gap(source, span, starts[i], error);
        bool noted = share->note.size == 0 || slice_equal(bookmark->note, share->note);
        *ARRAY_PUSH(share->claims) = (struct claim){.span = *span,
                                                    .taken = span->from,
                                                    .done = span->from,
                                                    .committed = noted ? bookmark->offset : -1};
    }
    memory_free(starts);
    return made;
}

/* One who only looks stays out of the group, and reads every partition. */
static bool get_partitions(struct share *share, struct error *error)
{
    if (share->commit != SHARE_NEVER)
        return member_join(&share->member, &share->assigned, error);
    ARRAY_EACH (end, share->ends.list)
        bookmarks_add(&share->assigned, slice_text(end->topic), end->partition, -1);
    return true;
}

bool claims_acquire(struct share *share, struct sink *sink, struct source *source,
                    struct error *error)
{
    struct bookmarks *assigned = &share->assigned;
    struct spans spans = {0};
    bool sound =
        get_partitions(share, error) &&
        (share->group == NULL || bookmarks_refresh(&share->member.coordinator, assigned, error)) &&
        (sink->begin == NULL || sink->begin(sink, assigned, error));
    if (!sound || share_is_lost(share))
        return sound;
    ARRAY_EACH (bookmark, assigned->list)
        sound = sound && await_partition(share->client, bookmark, ARRAY_PUSH(spans.list), error);
    sound = sound && make_claims(share, source, &spans, error) && share_commit(share, error);
    ARRAY_FREE(spans.list);
    ARRAY_EACH (claim, share->claims)
        if (sound)
            source->assign(source, &claim->span);
    return sound;
}
