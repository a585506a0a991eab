#include "client/consumer.h"

#include "base/clock.h"
#include "client/blocker.h"
#include "client/fetcher.h"
#include "client/lookup.h"

#include <inttypes.h>

/* New partitions are noticed within this. */
#define CATALOG_AGE_MS (5 * SECOND_MS)

/* With nothing stalled there is little to look at: trouble stops the loop by itself. */
#define CALM_TICK_MS SECOND_MS

/* The loop gets a turn after so many bytes have been handed out, even if more are waiting. */
#define POLL_EVERY_BYTES (128 * KIB)

struct consumer {
    struct source source;
    struct client *client;
    struct fetcher fetcher;
    ARRAY(struct growth {
        struct catalog_topic *topic;
        int32_t known_partitions;
    }) growths;
    size_t unpolled_bytes;
    int64_t tend_at_ms;
    int64_t unaccounted_ms; /* spent waiting since the partitions were last tended */
    bool calm;              /* none was stalled then */
    bool failed;
    struct error failure;
};

static struct consumer *consumer_of(struct source *source)
{
    return CONTAINER_OF(source, struct consumer, source);
}

static bool count_partitions(struct source *source, const char *name, int32_t *count,
                             struct error *error)
{
    const struct catalog_topic *topic =
        catalog_find(consumer_of(source)->client, name, false, error);
    *count = topic ? topic->partitions.count : 0;
    return topic != NULL;
}

static bool look_up(struct source *source, const struct spans *spans, int64_t time_ms,
                    int64_t *offsets, struct error *error)
{
    return lookup_offsets(consumer_of(source)->client, spans, time_ms, offsets, error);
}

static void assign(struct source *source, const struct span *span)
{
    fetcher_add(&consumer_of(source)->fetcher, span);
}

void consumer_follow_growth(struct source *source, const char *topic, int32_t known_partitions)
{
    struct consumer *consumer = consumer_of(source);
    *ARRAY_PUSH(consumer->growths) =
        (struct growth){catalog_get(consumer->client, slice_text(topic)), known_partitions};
}

static void adopt_new_partitions(struct consumer *consumer)
{
    if (consumer->growths.count > 0)
        catalog_keep_fresh(consumer->client, CATALOG_AGE_MS);
    ARRAY_EACH (growth, consumer->growths)
        while (growth->known_partitions < growth->topic->partitions.count)
            fetcher_add(&consumer->fetcher, &(struct span){.topic = growth->topic->name,
                                                           .partition = growth->known_partitions++,
                                                           .to = SPAN_ENDLESS,
                                                           .from_beginning = true});
}

/* Only an unclean election or a lost disk takes records back once they could be read. */
static bool go_back(struct consumer *consumer, struct fetcher_partition *partition, int64_t end,
                    struct error *error)
{
    struct span *span = &partition->span;
    if (end >= span->from)
        return true;
    bool skip = consumer->source.options.skip_gaps;
    error_format(error, ERROR_DATA, "the cluster has lost %" PRId64 " records from here on%s",
                 span->from - end, skip ? "" : "; --on-gap skip reads what has taken their place");
    parcel_blame(span, end, error);
    if (skip)
        consumer->source.options.warn("%s", error->message);
    span->from = end;
    return skip;
}

static bool find_way_back(struct consumer *consumer, struct fetcher_partition *partition,
                          struct error *error)
{
    struct spans spans = {.list = {.items = &partition->span, .count = 1}};
    int64_t start;
    int64_t end;
    if (!look_up(&consumer->source, &spans, KAFKA_TIME_EARLIEST, &start, error) ||
        !look_up(&consumer->source, &spans, KAFKA_TIME_LATEST, &end, error) ||
        !go_back(consumer, partition, partition->out_of_range ? end : partition->cut_back_to,
                 error) ||
        !source_pass_gap(&consumer->source, &partition->span, start, error))
        return false;
    if (partition->span.to != SPAN_ENDLESS && consumer->source.options.skip_gaps)
        partition->span.to = MIN(partition->span.to, end);
    partition->last_epoch = -1;
    partition->out_of_range = false;
    partition->cut_back_to = -1;
    consumer->fetcher.astray_count--;
    fetcher_review(&consumer->fetcher, partition);
    return true;
}

/* Only time spent waiting counts towards the timeout, so a slow reader cannot cause one. */
static bool tend(struct consumer *consumer, struct error *error)
{
    int64_t now_ms = clock_steady_ms();
    if (now_ms < consumer->tend_at_ms && consumer->fetcher.astray_count == 0) {
        client_wake_by(consumer->client, consumer->tend_at_ms);
        return true;
    }
    consumer->tend_at_ms = now_ms + CLIENT_TICK_MS / 2;
    int64_t elapsed_ms = consumer->unaccounted_ms;
    consumer->unaccounted_ms = 0;
    bool stalled = false;
    LIST_EACH (partition, &consumer->fetcher.partitions, struct fetcher_partition, link) {
        if (!route_tend(consumer->client, &partition->route, elapsed_ms, error)) {
            if (partition->open_offset >= 0)
                blocker_name(consumer->client, &partition->route, partition->open_offset, error);
            return false;
        }
        stalled |= partition->route.stalled_ms > 0 || partition->route.trouble;
        if ((partition->out_of_range || partition->cut_back_to >= 0) &&
            !find_way_back(consumer, partition, error))
            return false;
    }
    if (!stalled)
        client_recovered(consumer->client);
    consumer->calm = !stalled;
    adopt_new_partitions(consumer);
    return true;
}

static void advance(struct consumer *consumer)
{
    struct error *failure = &consumer->failure;
    consumer->failed = consumer->failed || !tend(consumer, failure) ||
                       !fetcher_advance(&consumer->fetcher, failure);
}

static void await_news(struct consumer *consumer, int64_t limit_ms)
{
    struct stopwatch stopwatch = {0};
    stopwatch_lap(&stopwatch);
    client_wait(consumer->client,
                consumer->fetcher.astray_count > 0
                    ? 0
                    : MIN(consumer->calm ? CALM_TICK_MS : CLIENT_TICK_MS, limit_ms));
    consumer->unaccounted_ms += stopwatch_lap(&stopwatch);
    advance(consumer);
}

void consumer_wait(struct source *source, int64_t limit_ms)
{
    struct consumer *consumer = consumer_of(source);
    size_t before = consumer->fetcher.partitions.count;
    advance(consumer); /* an answer may have come while the caller waited for something else */
    if (consumer->fetcher.parcels.count == 0 && !consumer->failed &&
        consumer->fetcher.partitions.count == before)
        await_news(consumer, limit_ms);
}

static enum source_status next(struct source *source, bool wait, struct parcel **parcel,
                               struct error *error)
{
    struct consumer *consumer = consumer_of(source);
    struct fetcher *fetcher = &consumer->fetcher;
    if (fetcher->parcels.count == 0 || consumer->unpolled_bytes >= POLL_EVERY_BYTES) {
        consumer->unpolled_bytes = 0;
        client_wait(consumer->client, 0);
        advance(consumer);
    }
    while ((*parcel = fetcher_take(fetcher)) == NULL) {
        if (consumer->failed) {
            *error = consumer->failure;
            return SOURCE_FAILED;
        }
        if (fetcher->partitions.count == 0)
            return SOURCE_END;
        if (!wait)
            return SOURCE_IDLE;
        await_news(consumer, CLIENT_NO_LIMIT);
    }
    consumer->unpolled_bytes += (*parcel)->batches.size;
    return SOURCE_READY;
}

static void close_consumer(struct source *source)
{
    struct consumer *consumer = consumer_of(source);
    fetcher_free(&consumer->fetcher);
    ARRAY_FREE(consumer->growths);
    memory_free(consumer);
}

struct source *consumer_open(struct client *client, const struct source_options *options)
{
    struct consumer *consumer = MEMORY_NEW(struct consumer);
    consumer->source = (struct source){.loop = client->loop,
                                       .options = *options,
                                       .count_partitions = count_partitions,
                                       .look_up = look_up,
                                       .assign = assign,
                                       .next = next,
                                       .close = close_consumer};
    consumer->client = client;
    consumer->fetcher.client = client;
    consumer->fetcher.wants_arrivals = options->wants_arrivals;
    consumer->fetcher.sampling = options->sampling;
    consumer->fetcher.isolation =
        options->uncommitted ? KAFKA_READ_UNCOMMITTED : KAFKA_READ_COMMITTED;
    return &consumer->source;
}
