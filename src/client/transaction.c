#include "client/transaction.h"

#include "base/clock.h"
#include "client/bookmarks.h"
#include "client/consumer.h"
#include "client/coordinator.h"
#include "client/delivery.h"

/* Kafka answers a commit before it has written the markers, and turns the next transaction away
 * until it has. That takes about as long as a request, so these tries follow closely. */
#define EAGER_TRIES 4
#define PAUSED_TRIES 200
#define PAUSE_MS 1

struct transaction {
    struct client *client;
    char *id;
    int64_t timeout_ms;
    struct producer *producer;
    struct delivery *delivery;
    struct delivery_transaction hooks;
    struct coordinator coordinator;
    struct coordinator group; /* its key is `group_id` */
    char *group_id;

    int64_t announced_ms; /* when the cluster may first have heard of the open one; or 0 */
    int64_t committed_ms; /* when the last was committed, if nothing has followed; or 0 */
    enum transaction_trouble trouble;
    bool has_no_rival;
};

/* One question to a coordinator, through all its tries. */
struct exchange {
    struct transaction *transaction;
    int (*code_of)(struct transaction *transaction, const void *response);
    int code;
    int busy_count;
    bool uncertain; /* an earlier try may have taken effect, or may yet */
    bool commits_offsets;
    int denials;
};

static void explain(void *owner, int code, struct error *error)
{
    struct transaction *transaction = owner;
    if (code == KAFKA_ILLEGAL_GENERATION || code == KAFKA_UNKNOWN_MEMBER_ID ||
        code == KAFKA_REBALANCE_IN_PROGRESS)
        transaction->trouble = TRANSACTION_REBALANCED;
    bool fenced = code == KAFKA_PRODUCER_FENCED || code == KAFKA_INVALID_PRODUCER_EPOCH;
    if (!fenced && code != KAFKA_INVALID_TXN_STATE && code != KAFKA_INVALID_PRODUCER_ID_MAPPING &&
        code != KAFKA_UNKNOWN_PRODUCER_ID && code != KAFKA_TRANSACTION_ABORTABLE)
        return;
    /* The cluster has one answer for both, so only the clock tells them apart. */
    bool late = transaction->announced_ms > 0 &&
                clock_steady_ms() - transaction->announced_ms >= transaction->timeout_ms;
    bool ousted = fenced && !late && !transaction->has_no_rival;
    transaction->trouble = ousted ? TRANSACTION_FENCED : TRANSACTION_EXPIRED;
    if (late)
        error_format(error, ERROR_RETRY, "the transaction expired, as it was open for over %g s",
                     (double)transaction->timeout_ms / SECOND_MS);
    else if (ousted)
        error_format(error, ERROR_FAILED, "fenced: a newer producer has taken over as %s",
                     transaction->id);
    else if (fenced)
        error_format(error, ERROR_RETRY, "the cluster has ended the transaction before its time");
    else
        error_format(error, ERROR_RETRY, "the cluster has given up the transaction: %s",
                     kafka_error_text(code));
}

static bool read_answer(void *owner, const void *response, struct error *error)
{
    struct exchange *exchange = owner;
    int code = exchange->code = exchange->code_of(exchange->transaction, response);
    if (code == KAFKA_CONCURRENT_TRANSACTIONS && exchange->busy_count < PAUSED_TRIES)
        return true;
    exchange->uncertain |= kafka_error_retriable(code) && code != KAFKA_CONCURRENT_TRANSACTIONS;
    return call_check_code(code, SLICE_NULL, error) ||
           (exchange->commits_offsets && bookmarks_fail_commit(code, &exchange->denials, error));
}

static bool ask(struct exchange *exchange, struct coordinator *coordinator,
                const struct wire_api *api, const void *message, struct error *error)
{
    struct transaction *transaction = exchange->transaction;
    struct client_request request = {
        .api = api, .message = message, .read = read_answer, .owner = exchange};
    bool answered;
    while ((answered = coordinator_request(coordinator, &request, error)) &&
           exchange->code != KAFKA_NONE)
        if (++exchange->busy_count > EAGER_TRIES)
            client_wait(transaction->client, PAUSE_MS);
    exchange->uncertain |= request.uncertain;
    transaction->hooks.retried |= exchange->uncertain;
    if (answered && transaction->delivery->busy.count == 0)
        client_recovered(transaction->client);
    if (!answered)
        explain(transaction, exchange->code, error);
    return answered;
}

/* Where one partition fails, the others are reported as not tried. */
static int gravest_code(const struct topic_outcome *topics, int32_t count)
{
    int code = KAFKA_NONE;
    for (int32_t i = 0; i < count; i++)
        ARRAY_EACH (partition, topics[i].partitions)
            if (partition->error_code != KAFKA_NONE &&
                (code == KAFKA_NONE || code == KAFKA_OPERATION_NOT_ATTEMPTED))
                code = partition->error_code;
    return code;
}

static int init_code(struct transaction *transaction, const void *answer)
{
    const struct init_producer_id_response *response = answer;
    if (response->error_code == KAFKA_NONE)
        delivery_adopt_id(transaction->delivery, response->producer_id, response->producer_epoch);
    return response->error_code;
}

static int partitions_code(struct transaction *transaction, const void *answer)
{
    (void)transaction;
    const struct add_partitions_to_txn_response *response = answer;
    return gravest_code(response->topics.items, response->topics.count);
}

static int group_code(struct transaction *transaction, const void *answer)
{
    (void)transaction;
    return ((const struct add_offsets_to_txn_response *)answer)->error_code;
}

static int offsets_code(struct transaction *transaction, const void *answer)
{
    (void)transaction;
    const struct txn_offset_commit_response *response = answer;
    return gravest_code(response->topics.items, response->topics.count);
}

static int end_code(struct transaction *transaction, const void *answer)
{
    (void)transaction;
    return ((const struct end_txn_response *)answer)->error_code;
}

/* The members with which every request of a transaction opens. */
#define IDENTITY(transaction)                                                                      \
    .transactional_id = slice_text((transaction)->id),                                             \
    .producer_id = (transaction)->delivery->producer_id,                                           \
    .producer_epoch = (transaction)->delivery->producer_epoch

static void announce(struct transaction *transaction)
{
    transaction->committed_ms = 0;
    if (transaction->announced_ms == 0)
        transaction->announced_ms = clock_steady_ms();
}

static bool add_partitions(void *owner, struct error *error)
{
    struct transaction *transaction = owner;
    struct arena arena = {0};
    struct add_partitions_to_txn_request message = {IDENTITY(transaction)};
    ARRAY_EACH (key, transaction->hooks.joining) {
        struct slice name = slice_make(key->topic->name, strlen(key->topic->name));
        struct topic_partitions *topic = NULL;
        ARRAY_EACH (each, message.topics)
            topic = slice_equal(each->name, name) ? each : topic;
        if (topic == NULL)
            topic = WIRE_PUSH(&arena, topic_partitions, message.topics);
        topic->name = name;
        WIRE_PUSH_VALUE(&arena, topic->partitions, (int32_t)key->index);
    }
    announce(transaction);
    bool added = ask(&(struct exchange){transaction, .code_of = partitions_code},
                     &transaction->coordinator, &add_partitions_to_txn_api, &message, error);
    arena_free(&arena);
    return added;
}

struct transaction *transaction_create(struct client *client, const char *id, int64_t timeout_ms,
                                       const struct producer_options *options)
{
    struct transaction *transaction = MEMORY_NEW(struct transaction);
    transaction->client = client;
    transaction->id = slice_to_string(slice_text(id));
    transaction->timeout_ms = timeout_ms;
    transaction->coordinator = (struct coordinator){
        .client = client, .kind = COORDINATOR_TRANSACTION, .key = transaction->id};
    transaction->hooks = (struct delivery_transaction){
        .id = transaction->id, .owner = transaction, .join = add_partitions, .explain = explain};
    transaction->producer = producer_create(client, options);
    transaction->delivery = producer_delivery(transaction->producer);
    transaction->delivery->acks = KAFKA_ACKS_ALL;
    transaction->delivery->transaction = &transaction->hooks;
    return transaction;
}

void transaction_expect_no_rival(struct transaction *transaction)
{
    transaction->has_no_rival = true;
}

/* A commit that is asked for again succeeds only once every partition has its marker. */
static void await_markers(struct transaction *transaction)
{
    struct client *client = transaction->client;
    struct end_txn_request message = {IDENTITY(transaction), .committed = true};
    struct client_request request = {.api = &end_txn_api, .message = &message};
    int64_t deadline_ms = transaction->committed_ms + request_at_hand_ms(client);
    for (bool busy = true; busy && clock_steady_ms() < deadline_ms;) {
        struct call *call = request_start(client, &request, &transaction->coordinator.connection);
        request_await_all(client, &call, 1, deadline_ms - clock_steady_ms());
        busy = call->response &&
               end_code(transaction, call->response) == KAFKA_CONCURRENT_TRANSACTIONS;
        call_free(call);
        if (busy)
            client_wait(client, PAUSE_MS);
    }
}

void transaction_destroy(struct transaction *transaction)
{
    if (transaction->committed_ms > 0)
        await_markers(transaction);
    producer_destroy(transaction->producer);
    coordinator_free(&transaction->coordinator);
    coordinator_free(&transaction->group);
    ARRAY_FREE(transaction->hooks.joining);
    memory_free(transaction->group_id);
    memory_free(transaction->id);
    memory_free(transaction);
}

struct producer *transaction_producer(struct transaction *transaction)
{
    return transaction->producer;
}

enum transaction_trouble transaction_trouble(const struct transaction *transaction)
{
    return transaction->trouble;
}

int64_t transaction_latest_offset(const struct transaction *transaction)
{
    return transaction->hooks.witness.topic ? transaction->hooks.witness.from : -1;
}

/* One who names its present epoch gets the next only if nobody has taken over since. */
static bool take_epoch(struct transaction *transaction, bool as_holder, struct error *error)
{
    struct init_producer_id_request message = {
        IDENTITY(transaction),
        .transaction_timeout_ms = (int32_t)MIN(transaction->timeout_ms, INT32_MAX)};
    transaction->committed_ms = 0;
    if (!as_holder)
        message.producer_id = message.producer_epoch = -1;
    if (!ask(&(struct exchange){transaction, .code_of = init_code}, &transaction->coordinator,
             &init_producer_id_api, &message, error))
        return false;
    transaction->hooks.retried = false;
    return true;
}

bool transaction_start(struct transaction *transaction, struct error *error)
{
    producer_discard(transaction->producer);
    transaction->announced_ms = 0;
    transaction->trouble = TRANSACTION_SOUND;
    return take_epoch(transaction, false, error) || error_wrap(error, "cannot start transactions");
}

bool transaction_begin(struct transaction *transaction, struct error *error)
{
    assert(transaction->announced_ms == 0);
    transaction->trouble = TRANSACTION_SOUND;
    transaction->hooks.number++;
    transaction->hooks.witness.topic = NULL;
    return !transaction->hooks.retried || take_epoch(transaction, true, error);
}

static void choose_group(struct transaction *transaction, struct slice group_id)
{
    if (transaction->group_id && slice_is(group_id, transaction->group_id))
        return;
    coordinator_free(&transaction->group);
    memory_free(transaction->group_id);
    transaction->group_id = slice_to_string(group_id);
    transaction->group = (struct coordinator){
        .client = transaction->client, .kind = COORDINATOR_GROUP, .key = transaction->group_id};
}

bool transaction_add_offsets(struct transaction *transaction,
                             const struct txn_offset_commit_request *offsets, struct error *error)
{
    struct add_offsets_to_txn_request group = {IDENTITY(transaction),
                                               .group_id = offsets->group_id};
    struct txn_offset_commit_request message = *offsets;
    message.transactional_id = group.transactional_id;
    message.producer_id = group.producer_id;
    message.producer_epoch = group.producer_epoch;
    choose_group(transaction, offsets->group_id);
    announce(transaction);
    return (ask(&(struct exchange){transaction, .code_of = group_code}, &transaction->coordinator,
                &add_offsets_to_txn_api, &group, error) &&
            ask(&(struct exchange){transaction, .code_of = offsets_code, .commits_offsets = true},
                &transaction->group, &txn_offset_commit_api, &message, error)) ||
           error_wrap(error, "group %s", transaction->group_id);
}

static bool end(struct exchange *exchange, bool committed, struct error *error)
{
    struct transaction *transaction = exchange->transaction;
    struct end_txn_request message = {IDENTITY(transaction), .committed = committed};
    bool ended = transaction->announced_ms == 0 ||
                 ask(exchange, &transaction->coordinator, &end_txn_api, &message, error);
    if (ended && committed && transaction->announced_ms > 0)
        transaction->committed_ms = clock_steady_ms();
    transaction->announced_ms = 0;
    return ended;
}

bool transaction_abort(struct transaction *transaction, struct error *error)
{
    producer_discard(transaction->producer);
    transaction->hooks.retried |= transaction->announced_ms > 0;
    enum transaction_trouble cause = transaction->trouble;
    struct exchange exchange = {transaction, .code_of = end_code};
    bool aborted = end(&exchange, false, error);
    /* That is the answer if the request that was to open it never arrived. */
    if (aborted || exchange.code == KAFKA_INVALID_TXN_STATE) {
        transaction->trouble = cause;
        return true;
    }
    return false;
}

/* The coordinator tells a fenced producer nothing, but a reader of its records can see. */
static enum transaction_outcome read_outcome(struct transaction *transaction)
{
    struct source *source = consumer_open(transaction->client, &(struct source_options){0});
    source->assign(source, &transaction->hooks.witness);
    enum transaction_outcome outcome = TRANSACTION_UNKNOWN;
    struct parcel *parcel;
    struct error ignored;
    if (source->next(source, true, &parcel, &ignored) == SOURCE_READY) {
        struct batch batch;
        if (batch_parse(parcel->batches, &batch) == BATCH_WHOLE && batch.record_count > 0 &&
            batch.base_offset == transaction->hooks.witness.from)
            outcome = parcel->aborted ? TRANSACTION_ABORTED : TRANSACTION_COMMITTED;
        parcel_free(parcel);
    }
    source->close(source);
    return outcome;
}

enum transaction_outcome transaction_commit(struct transaction *transaction, struct error *error)
{
    if (!producer_flush(transaction->producer, error)) {
        transaction_abort(transaction, &(struct error){0});
        return TRANSACTION_ABORTED;
    }
    struct exchange exchange = {transaction, .code_of = end_code};
    if (end(&exchange, true, error))
        return TRANSACTION_COMMITTED;
    transaction->hooks.retried = true;
    bool refused = transaction->trouble != TRANSACTION_SOUND;
    enum transaction_outcome outcome = TRANSACTION_UNKNOWN;
    if (refused && !exchange.uncertain && exchange.busy_count == 0)
        outcome = TRANSACTION_ABORTED;
    else if (refused && transaction->hooks.witness.topic)
        outcome = read_outcome(transaction);
    if (outcome == TRANSACTION_UNKNOWN)
        error_prefix(error, "it is not known whether the transaction was committed");
    return outcome;
}
