#include "sim/traffic.h"

#include "sim/requests.h"

#include <inttypes.h>

#define WRITERS 2

/* It bypasses the journal, and a follower fetches again before it has flushed it. */
#define LARGE_BATCH_BYTES (300 * KIB)

struct parcel {
    struct writer *writer;
    struct mark first;
    int32_t count;
    size_t record_bytes;
    bool sent;
    bool acknowledged;
};

struct writer {
    struct traffic *traffic;
    struct caller caller;
    struct timer timer;
    int32_t name;
    int64_t producer_id; /* 0 until it has one */
    int32_t sequence;
    int32_t leader_epoch;                  /* at its last acknowledgement */
    struct parcel window[PRODUCER_WINDOW]; /* a ring */
    int32_t oldest;
    int32_t made;
    bool failing; /* it sends nothing until the answers are in, and then all again */
    bool lost;    /* the log takes none of its batches any longer */
};

struct reader {
    struct caller caller;
    struct timer timer;
    int64_t offset;
    int64_t least_end; /* that the question under way may be answered with */
};

struct traffic {
    struct history *history;
    int64_t pace_ms;
    bool winding_down;
    struct writer writers[WRITERS];
    struct reader reader;
};

static const struct cluster_topic *topic_of(const struct traffic *traffic)
{
    return cluster_topic_by_id(fleet_cluster(), traffic->history->topic_id);
}

/* As Kafka's clients, it never goes back to an older leader. And since a producer names its topic,
 * it keeps away from a broker that knows another by that name. */
static int32_t find_leader(const struct history *history, int32_t least_epoch)
{
    int32_t id = fleet_rumoured_leader(history->topic, history->index);
    const struct partition *replica =
        id == NO_BROKER ? NULL : node_replica(fleet_broker(id), history->topic, history->index);
    return replica && uuid_equal(replica->topic->id, history->topic_id) &&
                   replica->leader_epoch >= least_epoch
               ? id
               : NO_BROKER;
}

static struct parcel *parcel_at(struct writer *writer, int32_t place)
{
    return &writer->window[place % PRODUCER_WINDOW];
}

static struct mark mark_in(const struct parcel *parcel, int32_t place)
{
    return (struct mark){parcel->first.writer, parcel->first.number + place, parcel->first.made_ms};
}

static void take_refusal(struct parcel *parcel, int16_t code)
{
    struct writer *writer = parcel->writer;
    const struct history *history = writer->traffic->history;
    if (code == KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER && !writer->failing) {
        if (!history->unsure && !history_may_have_deleted(history, parcel->first))
            HISTORY_FAIL(history, "record %d.%d is refused as out of order", writer->name,
                         parcel->first.number);
        writer->lost = true;
    } else if (code != KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER && !kafka_error_retriable(code)) {
        HISTORY_FAIL(history, "a batch is refused: %s", kafka_error_text(code));
    }
    writer->failing = true;
}

static void on_produced(void *owner, const void *response)
{
    struct parcel *parcel = owner;
    struct writer *writer = parcel->writer;
    struct history *history = writer->traffic->history;
    if (response == NULL || topic_of(writer->traffic) == NULL) {
        writer->failing = true;
        return;
    }
    const struct produce_response_partition *answer = &ONLY_ANSWER(produce, response);
    fleet_trace("%s-%d: b%d answers records %d.%d+%d with offset %" PRId64 ", error %d",
                history->topic, history->index, writer->caller.broker, writer->name,
                parcel->first.number, parcel->count, answer->base_offset, answer->error_code);
    if (answer->error_code != KAFKA_NONE) {
        take_refusal(parcel, answer->error_code);
        return;
    }
    parcel->acknowledged = true;
    writer->leader_epoch = topic_of(writer->traffic)->partitions.items[history->index].leader_epoch;
    for (int32_t i = 0; i < parcel->count; i++)
        history_enter(history, answer->base_offset + i, mark_in(parcel, i));
    while (writer->oldest < writer->made && parcel_at(writer, writer->oldest)->acknowledged)
        writer->oldest++;
}

static void send_parcel(struct parcel *parcel, int32_t broker)
{
    struct writer *writer = parcel->writer;
    const struct history *history = writer->traffic->history;
    struct buffer values = {0};
    for (int32_t i = 0; i < parcel->count; i++) {
        if (i > 0)
            buffer_put_byte(&values, ' ');
        history_write_value(&values, mark_in(parcel, i), parcel->record_bytes);
    }
    struct arena arena = {0};
    struct offer offer = {.topic = history->topic,
                          .index = history->index,
                          .values = buffer_text(&values),
                          .timeout_ms = (int32_t)dice_between(world_dice(), 500, 4000),
                          .producer_id = writer->producer_id,
                          .sequence = parcel->first.number};
    parcel->sent = true;
    caller_send(&writer->caller, broker, &produce_api, requests_produce(offer, &arena), on_produced,
                parcel);
    arena_free(&arena);
    buffer_free(&values);
}

static void make_parcel(struct writer *writer)
{
    struct dice *dice = world_dice();
    struct parcel *parcel = parcel_at(writer, writer->made++);
    *parcel = (struct parcel){
        .writer = writer,
        .first = {writer->name, writer->sequence, clock_steady_ms()},
        .count = (int32_t)dice_between(dice, 1, 3),
        .record_bytes = (size_t)dice_skewed(dice, 300),
    };
    if (dice_one_in(dice, 600))
        parcel->record_bytes = LARGE_BATCH_BYTES / parcel->count;
    writer->sequence += parcel->count;
}

static void on_producer_id(void *owner, const void *response)
{
    struct writer *writer = owner;
    const struct init_producer_id_response *answer = response;
    if (answer == NULL || answer->error_code != KAFKA_NONE)
        return;
    writer->producer_id = answer->producer_id;
    writer->name = ++writer->traffic->history->last_writer;
    writer->sequence = 0;
}

static void start_over(struct writer *writer)
{
    for (int32_t i = writer->oldest; i < writer->made; i++)
        parcel_at(writer, i)->sent = parcel_at(writer, i)->acknowledged;
    if (writer->lost) {
        writer->oldest = writer->made;
        writer->producer_id = 0;
    }
    writer->failing = writer->lost = false;
}

static void write_on(void *owner)
{
    struct writer *writer = owner;
    struct traffic *traffic = writer->traffic;
    struct caller *caller = &writer->caller;
    struct dice *dice = world_dice();
    int64_t rest_ms = dice_one_in(dice, 2) ? dice_below(dice, traffic->pace_ms) : 0;
    timer_start(&writer->timer, fleet.loop, rest_ms, write_on, writer);
    if (!traffic->winding_down && dice_one_in(dice, 100))
        caller_hang_up(caller);
    bool waiting = caller->calls.count > 0;
    int32_t broker = waiting ? caller->broker : find_leader(traffic->history, writer->leader_epoch);
    if (broker == NO_BROKER || topic_of(traffic) == NULL ||
        (waiting && (writer->failing || writer->producer_id == 0)))
        return;
    if (writer->failing)
        start_over(writer);
    if (writer->producer_id == 0) {
        caller_send(caller, broker, &init_producer_id_api,
                    &(struct init_producer_id_request){.producer_id = -1, .producer_epoch = -1},
                    on_producer_id, writer);
        return;
    }
    if (!traffic->winding_down && writer->made - writer->oldest < PRODUCER_WINDOW)
        make_parcel(writer);
    for (int32_t i = writer->oldest; i < writer->made; i++)
        if (!parcel_at(writer, i)->sent)
            send_parcel(parcel_at(writer, i), broker);
}

static void on_fetched(void *owner, const void *response)
{
    struct traffic *traffic = owner;
    struct history *history = traffic->history;
    struct reader *reader = &traffic->reader;
    if (response == NULL)
        return;
    struct fetch_response_partition answer = ONLY_ANSWER(fetch, response);
    history_check_start(history, answer.log_start_offset);
    if (answer.error_code == KAFKA_OFFSET_OUT_OF_RANGE)
        reader->offset = answer.log_start_offset;
    for (struct batch batch; batch_next(&answer.records.bytes, &batch);) {
        if (batch.base_offset > reader->offset || batch_end_offset(&batch) > answer.high_watermark)
            HISTORY_FAIL(history, "a read from %" PRId64 " gets the batch at %" PRId64,
                         reader->offset, batch.base_offset);
        history_enter_batch(history, &batch);
        reader->offset = batch_end_offset(&batch);
    }
}

static void on_end_listed(void *owner, const void *response)
{
    const struct traffic *traffic = owner;
    if (response && ONLY_ANSWER(list_offsets, response).error_code == KAFKA_NONE &&
        ONLY_ANSWER(list_offsets, response).offset < traffic->reader.least_end)
        HISTORY_FAIL(traffic->history, "the end moved back from %" PRId64 " to %" PRId64,
                     traffic->reader.least_end, ONLY_ANSWER(list_offsets, response).offset);
}

static void read_on(void *owner)
{
    struct traffic *traffic = owner;
    const struct history *history = traffic->history;
    struct reader *reader = &traffic->reader;
    struct dice *dice = world_dice();
    timer_start(&reader->timer, fleet.loop, dice_below(dice, traffic->pace_ms), read_on, traffic);
    const struct cluster_topic *topic = topic_of(traffic);
    int32_t broker = find_leader(history, 0);
    if (topic == NULL || broker == NO_BROKER || reader->caller.calls.count > 0)
        return;

    struct arena arena = {0};
    if (dice_one_in(dice, 4)) {
        struct list_offsets_request *request =
            requests_offset(history->topic, history->index, KAFKA_TIME_LATEST, &arena);
        request->topics.items[0].partitions.items[0].current_leader_epoch =
            topic->partitions.items[history->index].leader_epoch;
        reader->least_end = history->comes_and_goes ? 0 : history->marks.count;
        caller_send(&reader->caller, broker, &list_offsets_api, request, on_end_listed, traffic);
    } else {
        reader->offset =
            dice_one_in(dice, 40) ? dice_between(dice, 0, reader->offset) : reader->offset;
        struct fetch_request *request =
            requests_fetch(topic, history->index, reader->offset, &arena);
        request->max_wait_ms = (int32_t)dice_skewed(dice, 500);
        request->max_bytes = (int32_t)dice_between(dice, 1, 8 * KIB);
        caller_send(&reader->caller, broker, &fetch_api, request, on_fetched, traffic);
    }
    arena_free(&arena);
}

struct traffic *traffic_start(struct history *history)
{
    struct traffic *traffic = ARENA_NEW(&fleet.arena, struct traffic);
    traffic->history = history;
    traffic->pace_ms = dice_one_in(world_dice(), 4) ? 3000 : dice_between(world_dice(), 100, 800);
    for (struct writer *writer = traffic->writers; writer < traffic->writers + WRITERS; writer++) {
        writer->traffic = traffic;
        writer->caller.timeout_ms = dice_between(world_dice(), 300, 5000);
        write_on(writer);
    }
    traffic->reader.caller.timeout_ms = 2 * SECOND_MS;
    read_on(traffic);
    return traffic;
}

void traffic_wind_down(struct traffic *traffic)
{
    traffic->winding_down = true;
}

bool traffic_is_done(const struct traffic *traffic)
{
    for (int i = 0; topic_of(traffic) && i < WRITERS; i++)
        if (traffic->writers[i].oldest < traffic->writers[i].made)
            return false;
    return true;
}
