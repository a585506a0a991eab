#include "cli/ship/ship.h"

#include "base/uuid.h"
#include "cli/interrupt.h"
#include "cli/produce/pump.h"
#include "client/transaction.h"
#include "cluster/shippers.h"

#include <inttypes.h>

static void lose_patience(void *owner)
{
    struct client *client = owner;
    client->outlast = false;
}

bool ship_open(struct client *client, struct producer *producer, struct ship_plan *plan,
               struct error *error)
{
    plan->feed.topic = producer_open(producer, plan->topic, error);
    if (plan->feed.topic == NULL)
        return false;
    int32_t count = producer_partition_count(plan->feed.topic);
    if (plan->feed.partition >= count)
        return error_set(error, ERROR_FAILED, "the topic has no partition %d; its last is %d",
                         plan->feed.partition, count - 1);
    interrupt_catch(client->loop);
    interrupt_also(lose_patience, client);
    return true;
}

static bool pump_all(const struct pump *pump, struct operands files, struct error *error)
{
    for (int32_t i = 0; i < files.count && !interrupt_pending(); i++)
        if (!pump_file(pump, files.items[i], error))
            return false;
    return true;
}

static bool add_tally(const struct producer *producer, int64_t count, bool all, struct error *error)
{
    struct error cause = *error;
    return error_set(error, cause.kind,
                     "%s; %" PRId64 " of %" PRId64 " records %swere acknowledged", cause.message,
                     producer_acknowledged(producer), count, all ? "" : "read so far ");
}

bool ship_plainly(struct client *client, struct ship_plan *plan, struct error *error)
{
    struct producer *producer = producer_create(client, &plan->producer);
    struct pump pump = {client, producer, .plan = &plan->feed};
    bool done = ship_open(client, producer, plan, error);
    if (done) {
        bool read = pump_all(&pump, plan->files, error);
        /* What came before a bad line is still delivered. */
        bool flushed = producer_flush(producer, error);
        done = (read && flushed) || add_tally(producer, plan->feed.record_count, read, error);
    } else if (error->kind == ERROR_RETRY) {
        bool all = false;
        int64_t count = pump_count(&pump, plan->files.items[0], &all);
        add_tally(producer, count, all && plan->files.count == 1, error);
    }
    producer_destroy(producer);
    return done;
}

/* The signal that has ended the input, by killing its writer, may not have been heard of yet. */
static bool check_undisturbed(struct client *client, struct producer *producer, struct error *error)
{
    if (!interrupt_pending() && !producer_flush(producer, error))
        return false;
    client_wait(client, 0);
    return !interrupt_pending() || error_set(error, ERROR_FAILED, "stopped by a signal");
}

static enum transaction_outcome transact(struct client *client, struct transaction *transaction,
                                         struct ship_plan *plan, struct error *error)
{
    struct pump pump = {client, transaction_producer(transaction), .plan = &plan->feed};
    if (ship_open(client, pump.producer, plan, error) && transaction_start(transaction, error) &&
        transaction_begin(transaction, error) && pump_all(&pump, plan->files, error) &&
        check_undisturbed(client, pump.producer, error))
        return transaction_commit(transaction, error);
    transaction_abort(transaction, &(struct error){0});
    return TRANSACTION_ABORTED;
}

bool ship_atomically(struct client *client, struct ship_plan *plan, struct error *error)
{
    char *id =
        memory_printf(SHIPPERS_ATOMIC_PREFIX "%s/%s", plan->topic, uuid_format(uuid_random()).text);
    struct transaction *transaction =
        transaction_create(client, id, plan->atomic_ms, &plan->producer);
    transaction_expect_no_rival(transaction);
    enum transaction_outcome outcome = transact(client, transaction, plan, error);
    bool expired = transaction_trouble(transaction) == TRANSACTION_EXPIRED;
    transaction_destroy(transaction);
    memory_free(id);
    if (outcome != TRANSACTION_ABORTED)
        return outcome == TRANSACTION_COMMITTED;
    struct error cause = *error;
    return error_set(error, cause.kind, "%s; nothing was committed%s", cause.message,
                     expired ? ", and --atomic-timeout allows more time" : "");
}
