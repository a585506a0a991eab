/* mq-produce --follow, and --resume with files. */
#include "base/notice.h"
#include "cli/interrupt.h"
#include "cli/ship/follower.h"
#include "cli/ship/ship.h"
#include "cli/ship/tenure.h"

struct shipping {
    struct client *client;
    struct ship_plan *plan;
    struct producer *producer;
    struct follower follower;

    /* With a name. */
    struct tenure tenure;
    int64_t committed_ms;
    int64_t heartbeat_at_ms;
    bool adrift; /* the tracks do not agree with the open transaction, and must not be stored */
};

static bool commit(void *owner, struct error *error)
{
    struct shipping *shipping = owner;
    struct follower *follower = &shipping->follower;
    struct tenure *tenure = &shipping->tenure;
    if (shipping->plan->name == NULL) {
        tracks_settle(&follower->tracks);
        return true;
    }
    tenure->stored.self.surveyed_ms = follower->surveyed_ms;
    bool beat = clock_steady_ms() >= shipping->heartbeat_at_ms;
    if (follower_mark(follower) || beat)
        shipping->adrift = (beat && !tenure_write_self(tenure, error)) ||
                           !tenure_write_tracks(tenure, &follower->tracks, error) ||
                           !tenure_commit(tenure, error);
    shipping->committed_ms = clock_steady_ms();
    if (beat)
        shipping->heartbeat_at_ms = shipping->committed_ms + SHIP_HEARTBEAT_MS;
    return !shipping->adrift;
}

static bool on_progress(void *owner, struct error *error)
{
    struct shipping *shipping = owner;
    return producer_poll(shipping->producer, error) &&
           (clock_steady_ms() < shipping->committed_ms + SHIP_COMMIT_EVERY_MS ||
            commit(shipping, error));
}

static bool survey_steadily(struct shipping *shipping, struct error *error)
{
    struct follower *follower = &shipping->follower;
    for (struct retry retry = {0}; follower_survey(follower, error);) {
        if (follower->survey_at_ms > 0)
            return true;
        error_format(error, ERROR_RETRY, "the files keep being renamed");
        if (!client_retry(shipping->client, &retry, error))
            break;
    }
    return false;
}

/* The first tracks are committed before anything is read, so that a later run finds them, or else
 * finds that nothing has been shipped. */
static bool take_up(struct shipping *shipping, struct error *error)
{
    struct follower *follower = &shipping->follower;
    struct ledger_shipper *stored = &shipping->tenure.stored;
    if (stored->self.surveyed_ms > 0)
        follower_rewind(follower, &stored->tracks, stored->self.surveyed_ms);
    else
        ARRAY_EACH (track, follower->tracks.list)
            (*track)->dirty = true;
    shipping->heartbeat_at_ms = 0;
    shipping->adrift = true;
    return survey_steadily(shipping, error) && commit(shipping, error);
}

static bool await_news(struct shipping *shipping, int64_t gather_until_ms, struct error *error)
{
    struct follower *follower = &shipping->follower;
    while (!interrupt_pending()) {
        bool news = follower_has_news(follower);
        if (news && clock_steady_ms() >= gather_until_ms)
            return true;
        client_wake_by(shipping->client, news ? gather_until_ms : follower->wake_at_ms);
        if (!producer_idle(shipping->producer, error))
            return false;
    }
    return true;
}

static bool run_rounds(struct shipping *shipping, struct error *error)
{
    struct follower *follower = &shipping->follower;
    while (!interrupt_pending() && follower->wake_at_ms != INT64_MAX) {
        int64_t began_ms = clock_steady_ms();
        if (!follower_round(follower, error))
            return false;
        if (follower->behind)
            continue;
        if (!commit(shipping, error) || (follower->wake_at_ms != INT64_MAX &&
                                         !await_news(shipping, began_ms + SHIP_GATHER_MS, error)))
            return false;
        shipping->committed_ms = clock_steady_ms();
    }
    /* A copy that was ahead of its original at first can be put down as shipped by now. */
    if (follower->copying && !(commit(shipping, error) && follower_survey(follower, error)))
        return false;
    return shipping->plan->name
               ? commit(shipping, error)
               : follower_wind_up(follower, error) && producer_flush(shipping->producer, error);
}

/* A run that backed off may have fenced us, and an outage lets a transaction expire. */
static bool may_go_on(const struct shipping *shipping)
{
    enum transaction_trouble trouble = transaction_trouble(shipping->tenure.transaction);
    return !interrupt_pending() && (trouble == TRANSACTION_FENCED ||
                                    (trouble == TRANSACTION_EXPIRED && shipping->plan->follow));
}

static bool resume(struct shipping *shipping, struct error *error)
{
    struct transaction *transaction = shipping->tenure.transaction;
    do {
        if (!tenure_claim(&shipping->tenure, error))
            return false;
        if (take_up(shipping, error) && run_rounds(shipping, error))
            return true;
    } while (may_go_on(shipping));

    /* What came before a bad line is still delivered. */
    struct error ignored;
    if (shipping->adrift || !commit(shipping, &ignored))
        transaction_abort(transaction, &ignored);
    return false;
}

/* A single pass fails for what it has warned of, once it has shipped all that it could. */
static bool sum_up(const struct follower *follower, struct error *error)
{
    const char *missing = follower_find_missing(follower);
    if (follower->losses > 0)
        return error_set(error, ERROR_DATA, "lines may have been lost; all others were shipped");
    if (missing)
        return error_set(error, ERROR_FAILED, "cannot read %s: no such file", missing);
    return follower->complaints.count == 0 ||
           error_set(error, ERROR_FAILED, "not every file could be read; all others were shipped");
}

static bool ship(struct shipping *shipping, struct error *error)
{
    struct ship_plan *plan = shipping->plan;
    struct follower *follower = &shipping->follower;
    if (!follower_start(follower, plan->files, error))
        return false;
    /* The cluster may be away for longer than the files stay as they are. */
    if (plan->follow && !survey_steadily(shipping, error))
        return false;
    if (plan->follow && follower_find_missing(follower))
        notice("there is no %s yet; waiting for it", follower_find_missing(follower));
    if (!ship_open(shipping->client, shipping->producer, plan, error))
        return false;
    if (plan->name)
        return resume(shipping, error) &&
               (plan->follow || interrupt_pending() || sum_up(follower, error));
    if (run_rounds(shipping, error))
        return true;
    producer_flush(shipping->producer, &(struct error){0});
    return false;
}

bool ship_logs(struct client *client, struct ship_plan *plan, struct error *error)
{
    struct shipping shipping = {client, plan,
                                .follower = {.plan = &plan->feed,
                                             .loop = client->loop,
                                             .follow = plan->follow,
                                             .start_at_end = plan->start_at_end,
                                             .owner = &shipping,
                                             .progress = on_progress,
                                             .pause = commit}};
    if (plan->name)
        tenure_start(&shipping.tenure, client, plan->topic, plan->name, plan->takeover,
                     &plan->producer);
    shipping.producer = plan->name ? transaction_producer(shipping.tenure.transaction)
                                   : producer_create(client, &plan->producer);
    bool done = ship(&shipping, error);
    follower_free(&shipping.follower);
    if (plan->name)
        tenure_free(&shipping.tenure);
    else
        producer_destroy(shipping.producer);
    return done;
}
