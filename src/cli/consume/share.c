#include "cli/consume/share.h"

#include "base/clock.h"
#include "cli/interrupt.h"
#include "client/consumer.h"

/* A commit costs a flush on each replica. After a crash, this much work is done again. */
#define COMMIT_EVERY_MS 100

/* Cooperative members give partitions up within this, and the group then deals those. */
#define SECOND_DEAL_MS SECOND_MS

struct round {
    struct share *share;
    struct sink *sink;
    struct reader reader;
    struct claim *claim; /* the last that was looked up */
    bool due;            /* for a look at the sink and the group */
    bool ended;          /* the input has */
    bool sink_failed;
};

bool share_commit(struct share *share, struct error *error)
{
    if (share->commit == SHARE_NEVER)
        return true;
    struct bookmarks moved = {0};
    ARRAY_EACH (claim, share->claims)
        if (claim->done != claim->committed)
            *ARRAY_PUSH(moved.list) = (struct bookmark){claim->span.topic, claim->span.partition,
                                                        claim->done, share->note};
    bool sound = member_commit(&share->member, &moved, error);
    if (sound && !share_is_lost(share))
        ARRAY_EACH (claim, share->claims)
            claim->committed = claim->done;
    if (moved.list.count > 0)
        share->committed_ms = clock_steady_ms();
    bookmarks_free(&moved);
    return sound;
}

int64_t share_commit_delay_ms(const struct share *share)
{
    return MAX(share->committed_ms + COMMIT_EVERY_MS - clock_steady_ms(), 0);
}

bool share_confirm(struct share *share, struct error *error)
{
    return share->commit == SHARE_NEVER || member_confirm(&share->member, error);
}

bool share_must_stop(const struct share *share)
{
    return interrupt_pending() ||
           (share->commit != SHARE_NEVER && share->member.state != MEMBER_STABLE);
}

static struct claim *claim_of(struct round *round, const struct span *span)
{
    const struct bookmarks *assigned = &round->share->assigned;
    if (round->claim == NULL || round->claim->span.topic != span->topic ||
        round->claim->span.partition != span->partition)
        round->claim =
            round->share->claims.items +
            (bookmarks_find(assigned, span->topic, span->partition) - assigned->list.items);
    return round->claim;
}

static void on_passed(void *owner, const struct span *span)
{
    struct round *round = owner;
    struct claim *claim = claim_of(round, span);
    claim->taken = span->to;
    if (round->sink->skip)
        round->sink->skip(round->sink, claim);
    round->due = true;
}

static bool pass(struct round *round, enum sink_urgency urgency, struct error *error)
{
    round->due = false;
    round->sink->wait_ms = CLIENT_NO_LIMIT;
    round->sink_failed =
        !round->sink->pass(round->sink, urgency, error) || !share_confirm(round->share, error);
    return !round->sink_failed;
}

/* With SOURCE_IDLE it has waited for a moment. */
static enum source_status next_batch(struct round *round, struct error *error)
{
    enum source_status status = reader_next_batch(&round->reader, false, error);
    if (status != SOURCE_IDLE && !(status == SOURCE_END && round->share->follow))
        return status;
    if (!pass(round, SINK_IDLE, error))
        return SOURCE_FAILED;
    if (!share_must_stop(round->share))
        consumer_wait(round->reader.source, round->sink->wait_ms);
    round->due = true;
    return SOURCE_IDLE;
}

static bool read_claims(struct round *round, struct error *error)
{
    struct share *share = round->share;
    for (bool in_batch = false; share->listing->left > 0;) {
        if (round->due && !pass(round, SINK_BUSY, error))
            return false;
        if (share_must_stop(share))
            return true;
        if (in_batch) {
            bool finished;
            if (!round->sink->take(round->sink, claim_of(round, &round->reader.span),
                                   &round->reader, &finished, error))
                return false;
            round->due = in_batch = !finished;
            continue;
        }
        enum source_status status = next_batch(round, error);
        if (status == SOURCE_FAILED)
            return false;
        if (status == SOURCE_END)
            break;
        in_batch = status == SOURCE_READY;
    }
    round->ended = true;
    return true;
}

bool share_is_committed(const struct share *share)
{
    ARRAY_EACH (claim, share->claims)
        if (share->commit != SHARE_NEVER && claim->committed != claim->taken)
            return false;
    return !share_is_lost(share);
}

static bool await_second_deal(struct share *share, int64_t dealt_ms, bool *finished,
                              struct error *error)
{
    while (!share_must_stop(share) && clock_steady_ms() < dealt_ms + SECOND_DEAL_MS) {
        client_wait(share->client, CLIENT_TICK_MS);
        if (!share_confirm(share, error))
            return false;
    }
    *finished = !share_must_stop(share);
    return true;
}

static bool play_round(struct share *share, struct sink *sink, bool *finished, struct error *error)
{
    struct round round = {.share = share, .sink = sink, .due = true};
    struct source *source = consumer_open(share->client, &share->source);
    round.reader = (struct reader){.source = source, .passed = on_passed, .owner = &round};
    bool sound = claims_acquire(share, sink, source, error);
    int64_t dealt_ms = clock_steady_ms();
    if (sound) {
        /* What came before a failure of the input is still handed on. */
        struct error later;
        sound = read_claims(&round, error);
        if (!round.sink_failed)
            sound = sink->pass(sink, SINK_FINAL, sound ? error : &later) && sound;
    }
    *finished = round.ended && share_is_committed(share);
    sink->drop(sink);
    reader_free(&round.reader);
    source->close(source);
    ARRAY_FREE(share->claims);
    if (sound && *finished && share->member.cooperative && share->listing->left > 0)
        return await_second_deal(share, dealt_ms, finished, error);
    return sound;
}

static bool play_rounds(struct share *share, struct sink *sink, struct error *error)
{
    for (bool finished = false; !finished && !interrupt_pending();) {
        if (!play_round(share, sink, &finished, error))
            return false;
        if (finished || !share_is_lost(share))
            continue;
        error_format(error, ERROR_RETRY, "group %s has taken this member's partitions back",
                     share->group);
        if (share->listing->left == 0 || interrupt_pending())
            return error_wrap(error, "the last records are not committed");
        share->source.warn("%s; joining again", error->message);
    }
    return true;
}

bool share_run(struct share *share, struct sink *sink, struct error *error)
{
    share->member.topics = share->topics.items;
    share->member.topic_count = share->topics.count;
    share->client->hurried = interrupt_pending;
    bool sound = claims_prepare(share, sink, error);
    if (sound) {
        interrupt_catch(share->client->loop);
        sound = play_rounds(share, sink, error);
    }
    if (sound && share->transactional && !share_is_lost(share)) /* for the script's next line */
        bookmarks_refresh(&share->member.coordinator, &share->assigned, &(struct error){0});
    if (share->member.coordinator.client)
        member_close(&share->member);
    interrupt_release();
    bookmarks_free(&share->starts);
    bookmarks_free(&share->ends);
    bookmarks_free(&share->assigned);
    return sound;
}
