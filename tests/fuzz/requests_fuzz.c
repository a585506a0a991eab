/* A whole broker, with a topic and a group coordinator. Each part of an input is a request's frame.
 * Afterwards it must still serve, and stop with nothing leaked. An input that begins with a capital
 * letter, as no part's length does, is a request for the metrics instead. */
#include "fuzz/fuzz.h"

#include "broker/request.h"
#include "net/http.h"
#include "sim/requests.h"

#include <ctype.h>

#define REQUESTS_MAX 8
#define PATIENCE_MS 300
#define KEY_MAX 80

/* A request may ask for more than a simulated disk makes in the time that an input gets. */
#define PARTITIONS_MAX 200

static struct channel *channel;
static bool waiting;

static void on_frame(void *owner, struct frame *frame)
{
    (void)owner;
    waiting = false;
    memory_free(frame);
}

static void on_closed(void *owner, const struct error *why)
{
    (void)owner;
    (void)why;
    channel_close(channel);
    channel = NULL;
    waiting = false;
}

static bool is_over(void *owner)
{
    (void)owner;
    return !waiting;
}

static void send_frame(struct slice frame)
{
    static const struct channel_events events = {
        .frame = on_frame, .closed = on_closed, .frame_max_bytes = GIB};
    if (channel == NULL)
        channel = channel_connect(fleet.loop, &fleet_broker(1)->options.listen, &events, NULL);
    struct buffer *out = &channel_output(channel)->bytes;
    buffer_put_int32(out, (int32_t)frame.size);
    buffer_append(out, frame);
    waiting = true;
    if (!world_run_until(is_over, NULL, PATIENCE_MS))
        on_closed(NULL, NULL);
}

/* A topic's id is random, so an input has a fixed one in its place. */
static struct slice with_real_id(struct slice frame, struct uuid id)
{
    struct uuid fixed = {{1}};
    frame = arena_copy(&fleet.arena, frame);
    for (struct slice rest = frame; rest.size >= sizeof id; rest = slice_after(rest, 1))
        if (memcmp(rest.data, &fixed, sizeof id) == 0)
            memcpy((uint8_t *)rest.data, &id, sizeof id);
    return frame;
}

static bool asks_too_much(struct slice frame)
{
    struct cursor cursor = cursor_over(frame);
    struct request_header header = message_read_header(&cursor);
    struct create_topics_request create;
    struct create_partitions_request grow;
    struct error ignored;
    int32_t most = 0;
    if (header.key == create_topics_api.key &&
        message_read_request(&cursor, &create_topics_api, header.version, &create, &fleet.arena,
                             &ignored))
        ARRAY_EACH (topic, create.topics)
            most = MAX(most, topic->num_partitions);
    if (header.key == create_partitions_api.key &&
        message_read_request(&cursor, &create_partitions_api, header.version, &grow, &fleet.arena,
                             &ignored))
        ARRAY_EACH (topic, grow.topics)
            most = MAX(most, topic->count);
    return most > PARTITIONS_MAX && most <= TOPIC_PARTITIONS_MAX;
}

void fuzz_one(struct slice input)
{
    if (input.size > 0 && isupper(input.data[0])) {
        struct http_request request = http_parse(input, "/metrics");
        CHECK(request.refusal || slice_find(input, slice_text(" /metrics")));
        return;
    }
    fleet_begin(
        1,
        (struct fleet_plan){
            .brokers = 1,
            .settings = "offsets.topic.num.partitions=1 transaction.state.log.num.partitions=1"});
    ask_create((struct topic_plan){.name = "t", .partitions = 2});
    ask_write("a b c");
    struct uuid id = cluster_topic(fleet_cluster(), slice_text("t"))->id;
    struct cursor parts = cursor_over(input);
    struct slice frame;
    for (int i = 0; i < REQUESTS_MAX && fuzz_next_part(&parts, &frame); i++)
        if (!asks_too_much(frame))
            send_frame(with_real_id(frame, id));
    on_closed(NULL, NULL);
    caller_ask(1, &metadata_api, WIRE_NEW(&fleet.arena, metadata_request));
    fleet_end();
}

void fuzz_seed(struct sample *sample, struct buffer *out)
{
    struct dice *dice = &sample->dice;
    if (dice_one_in(dice, 10)) {
        static const char *const hosts[] = {"localhost", "127.0.0.1:9", "[::1]:80", "example.org"};
        buffer_printf(out, "GET /metrics?a HTTP/1.1\r\nHost: %s\r\n\r\n",
                      SAMPLE_PICK(sample, hosts));
        return;
    }
    for (int i = 0; i < REQUESTS_MAX; i++) {
        /* The first makes an internal topic, and Produce and Fetch have the most to get wrong. */
        const struct handler *handler = i == 0 ? handlers_find(find_coordinator_api.key) : NULL;
        while (handler == NULL)
            handler = handlers_find((int16_t)dice_below(dice, dice_one_in(dice, 8) ? 2 : KEY_MAX));
        const struct wire_api *api = handler->api;
        struct request_header header = {
            .version = (int16_t)dice_between(dice, api->min_version, api->max_version)};
        struct wire_output output = {0};
        message_write_request(&output, api, header, sample_value(sample, api->request()));
        fuzz_put_part(out, slice_after(buffer_slice(&output.bytes), 4));
        wire_output_free(&output);
    }
}
