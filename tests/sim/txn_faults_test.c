/* Producers of both flows write transactions over several partitions, with a position in each,
 * while readers follow and the cluster suffers faults. */
#include "sim/chaos.h"
#include "sim/dealings.h"

#define PARTITIONS 3
#define WRITERS PARTITIONS
#define FAULTS_MS (25 * SECOND_MS)

/* A transaction. Its place in the list is the value of its records, and the position that it
 * commits. */
struct deal {
    int32_t writer;
    unsigned written; /* a bit for each partition */
    unsigned read;
    enum { NEVER_ASKED, ASKED, COMMITTED } commit;
};

struct writer {
    struct dealer dealer;
    struct transactor self;
    bool new_flow;
    enum { INIT, FETCH, BEGIN, ADD, PRODUCE, ADD_OFFSETS, COMMIT_OFFSETS, END } step;
    int32_t deal;
    int32_t partition;
    bool commits;
    bool unsure; /* a request of this epoch may still be on its way */
    int32_t sequences[PARTITIONS];
};

struct reader {
    struct dealer dealer;
    int32_t partition;
    int64_t offset;
};

static struct run {
    struct writer writers[WRITERS];
    struct reader readers[PARTITIONS];
    ARRAY(struct deal) deals;
    int32_t commits;
    enum { STORM, CALM, OVER } weather;
} run;

static bool whim(int64_t odds)
{
    return run.weather == STORM && dice_one_in(world_dice(), odds);
}

/* A position, like a record, can be seen only of a transaction that has committed. */
static void note_shown(int64_t number)
{
    CHECK(number >= 0 && number < run.deals.count);
    if (run.deals.items[number].commit == NEVER_ASKED)
        FAIL("transaction %d is shown, and was never committed", (int)number);
    run.deals.items[number].commit = COMMITTED;
}

static void next_partition(struct writer *writer)
{
    do
        writer->partition++;
    while (writer->partition < PARTITIONS &&
           !(run.deals.items[writer->deal].written & 1U << writer->partition));
    writer->step = writer->partition < PARTITIONS ? ADD : ADD_OFFSETS;
    writer->step += writer->new_flow;
}

static void begin(struct writer *writer)
{
    writer->deal = run.deals.count;
    *ARRAY_PUSH(run.deals) = (struct deal){
        .writer = (int32_t)(writer - run.writers),
        .written = (unsigned)dice_between(world_dice(), 1, (1 << PARTITIONS) - 1),
    };
    writer->commits = !whim(4);
    writer->partition = -1;
    next_partition(writer);
}

static void send_records(struct writer *writer, struct arena *arena)
{
    struct offer offer = {.index = writer->partition,
                          .values = (const char *)arena_printf(arena, "%d", writer->deal).data,
                          .timeout_ms = 2000,
                          .producer_id = writer->self.id,
                          .producer_epoch = writer->self.epoch,
                          .sequence = writer->sequences[writer->partition],
                          .transactional_id = writer->self.name};
    writer->dealer.caller.version = writer->new_flow ? 12 : 11;
    dealer_send(&writer->dealer, "t", offer.index, &produce_api, requests_produce(offer, arena));
}

static void send_step(struct writer *writer, struct arena *arena)
{
    struct dealer *dealer = &writer->dealer;
    const struct transactor *self = &writer->self;
    dealer->caller.version = (int16_t)(writer->step >= COMMIT_OFFSETS && !writer->new_flow ? 4 : 0);
    if (writer->step == INIT) {
        dealer_send(dealer, TRANSACTIONS, 0, &init_producer_id_api, asks_init(self, arena));
    } else if (writer->step == FETCH) {
        dealer_send(dealer, OFFSETS, 0, &offset_fetch_api, asks_positions(false, arena));
    } else if (writer->step == ADD) {
        dealer_send(dealer, TRANSACTIONS, 0, &add_partitions_to_txn_api,
                    asks_add(self, writer->partition, arena));
    } else if (writer->step == PRODUCE) {
        send_records(writer, arena);
    } else if (writer->step == ADD_OFFSETS) {
        dealer_send(dealer, TRANSACTIONS, 0, &add_offsets_to_txn_api,
                    asks_add_offsets(self, arena));
    } else if (writer->step == COMMIT_OFFSETS) {
        dealer_send(dealer, OFFSETS, 0, &txn_offset_commit_api,
                    asks_commit_within(self, &(struct joiner){0}, (int32_t)(writer - run.writers),
                                       writer->deal, arena));
    } else {
        struct deal *deal = &run.deals.items[writer->deal];
        if (writer->commits && deal->commit == NEVER_ASKED)
            deal->commit = ASKED;
        dealer_send(dealer, TRANSACTIONS, 0, &end_txn_api, asks_end(self, writer->commits, arena));
    }
}

static void act_as_writer(struct dealer *dealer)
{
    struct writer *writer = (struct writer *)dealer;
    if (run.weather == OVER) /* and it leaves its transaction open */
        return;
    if (whim(100)) { /* it is killed, and started anew */
        writer->self.id = 0;
        writer->step = INIT;
    } else if (whim(15) && writer->step > BEGIN && writer->step < END) {
        writer->commits = false;
        writer->step = END;
    } else if (writer->step == BEGIN) {
        begin(writer);
    }
    struct arena arena = {0};
    send_step(writer, &arena);
    arena_free(&arena);
}

static void take_epoch(struct writer *writer, const void *response)
{
    asks_adopt(&writer->self, writer->dealer.api, response);
    memset(writer->sequences, 0, sizeof writer->sequences);
    writer->unsure = false;
}

static void end(struct writer *writer, const void *response)
{
    if (writer->commits) {
        note_shown(writer->deal);
        run.commits++;
    }
    if (writer->new_flow)
        take_epoch(writer, response);
    /* As mq's tools do, the old flow gets out of the way of late requests with a new epoch. */
    writer->step = writer->unsure || (!writer->commits && !writer->new_flow) ? INIT : BEGIN;
}

static void go_on(struct writer *writer, const void *response)
{
    if (writer->step == INIT) {
        take_epoch(writer, response);
    } else if (writer->step == FETCH) {
        const struct offset_fetch_response *fetched = response;
        int64_t position = asks_position_in(fetched->groups.items, (int32_t)(writer - run.writers));
        if (position >= 0)
            note_shown(position);
    } else if (writer->step == PRODUCE) {
        writer->sequences[writer->partition]++;
        next_partition(writer);
        return;
    } else if (writer->step == END) {
        end(writer, response);
        return;
    }
    writer->step++;
}

static void hear_as_writer(struct dealer *dealer, const void *response, int code)
{
    struct writer *writer = (struct writer *)dealer;
    fleet_trace("%s at epoch %d in transaction %d: %s: %s", writer->self.name, writer->self.epoch,
                writer->deal, dealer->api->name, asks_code_name(code));
    /* Real clients never go back to a deposed leader, which lacks their later batches. */
    bool misled = code == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER &&
                  dealer->caller.broker != fleet_partition("t", writer->partition)->leader;
    if (code == KAFKA_NONE) {
        go_on(writer, response);
    } else if (kafka_error_retriable(code) || misled) {
        writer->unsure = true;
    } else {
        CHECK(code == KAFKA_PRODUCER_FENCED || code == KAFKA_INVALID_PRODUCER_EPOCH ||
              (code == KAFKA_INVALID_TXN_STATE && writer->step == END && !writer->commits));
        writer->self.id = writer->step == INIT ? 0 : writer->self.id;
        writer->step = INIT;
    }
}

static void act_as_reader(struct dealer *dealer)
{
    struct reader *reader = (struct reader *)dealer;
    struct arena arena = {0};
    struct fetch_request *request = requests_fetch(cluster_topic(fleet_cluster(), slice_text("t")),
                                                   reader->partition, reader->offset, &arena);
    request->isolation_level = KAFKA_READ_COMMITTED;
    request->max_wait_ms = 300;
    request->topics.items->partitions.items->partition_max_bytes =
        (int32_t)dice_skewed(world_dice(), 4000);
    dealer_send(dealer, "t", reader->partition, &fetch_api, request);
    arena_free(&arena);
}

static void take_record(void *owner, struct slice value)
{
    unsigned bit = 1U << ((struct reader *)owner)->partition;
    int64_t number;
    CHECK(slice_to_int64(value, &number));
    note_shown(number);
    if (run.deals.items[number].read & bit)
        FAIL("a record of transaction %d is read twice", (int)number);
    run.deals.items[number].read |= bit;
}

static void hear_as_reader(struct dealer *dealer, const void *response, int code)
{
    struct reader *reader = (struct reader *)dealer;
    if (code == KAFKA_NONE)
        reader->offset =
            dealings_read(&ONLY_ANSWER(fetch, response), reader->offset, take_record, reader);
}

static const struct log *log_of(const char *topic, int32_t index)
{
    int32_t leader = fleet_partition(topic, index)->leader;
    return node_replica(fleet_broker(leader), topic, index)->log;
}

static bool nothing_hangs(void)
{
    if (!fleet_is_whole())
        return false;
    for (int i = 0; i < PARTITIONS; i++)
        if (run.readers[i].offset != log_of("t", i)->end_offset)
            return false;
    return log_stable_offset(log_of(OFFSETS, 0)) == log_of(OFFSETS, 0)->end_offset;
}

static void check_outcomes(void)
{
    int64_t positions[WRITERS];
    int64_t last[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        positions[i] = dealings_position(i, true);
        last[i] = -1;
    }
    for (int32_t i = 0; i < run.deals.count; i++) {
        const struct deal *deal = &run.deals.items[i];
        if (deal->commit != COMMITTED)
            continue;
        if (deal->read != deal->written)
            FAIL("of transaction %d, partitions %#x of %#x are read", i, deal->read, deal->written);
        last[deal->writer] = i;
    }
    for (int i = 0; i < WRITERS; i++)
        CHECK_EQUAL(positions[i], last[i]);
}

SEEDED_TEST(a_transaction_is_seen_whole_with_its_position_or_not_at_all_and_none_hangs, 40)
{
    static const char *const names[WRITERS] = {"old", "new", "either"};
    run = (struct run){0};
    dealings_begin_at_random(seed, PARTITIONS);
    for (int i = 0; i < PARTITIONS; i++) {
        run.writers[i] = (struct writer){.dealer = {.act = act_as_writer, .hear = hear_as_writer},
                                         .self = {.name = names[i], .timeout_ms = 4000},
                                         .new_flow = i == 1 || (i == 2 && seed % 2 == 0)};
        run.readers[i] = (struct reader){{.act = act_as_reader, .hear = hear_as_reader}, i, 0};
        dealer_start(&run.writers[i].dealer);
        dealer_start(&run.readers[i].dealer);
    }
    chaos_run(FAULTS_MS);
    chaos_end();

    run.weather = CALM;
    int32_t before = run.commits;
    AWAIT(run.commits > before + 10);
    run.weather = OVER;
    world_run(10 * SECOND_MS);
    AWAIT(nothing_hangs());
    check_outcomes();
    fleet_end();
}
