/* Sends made-up requests of every advertised kind to a broker on loopback.
 *
 *     mutator PORT            each at every version, with its defaults; all must be answered
 *     mutator PORT SEED COUNT that many, with odd values, and some with damaged bytes
 *
 * It prints how many were answered. The only topics that it can touch are t, u and a few numbers.
 */
#include "broker/request.h"
#include "fault/probe/probe.h"
#include "unit/sample.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A request that waits for longer has its connection closed under it, which is a test too. */
#define PATIENCE_MS 10

#define REVIVAL_INTERVAL 10

static struct sample sample;

/* False if the connection is of no more use. */
static bool try_one(int fd, const struct wire_api *api, struct arena *arena)
{
    struct request_header header = {
        .version = (int16_t)dice_between(&sample.dice, api->min_version, api->max_version)};
    void *body = sample_value(&sample, api->request());
    struct wire_output output = {0};
    message_write_request(&output, api, header, body);
    bool damaged = dice_one_in(&sample.dice, 4);
    if (damaged) {
        buffer_discard(&output.bytes, 4);
        dice_mutate(&sample.dice, &output.bytes);
        uint8_t length[4];
        bytes_store32(length, (int32_t)output.bytes.size);
        probe_send(fd, slice_make(length, sizeof length));
    }
    probe_send(fd, buffer_slice(&output.bytes));
    wire_output_free(&output);
    if (!probe_gets_answer(api, body) || poll(&(struct pollfd){fd, POLLIN, 0}, 1, PATIENCE_MS) < 1)
        return false;
    struct slice frame = probe_receive(fd, arena);
    if (frame.data == NULL || damaged)
        return false;
    const void *response = probe_decode(frame, api, header, arena);
    if (api == &fetch_api)
        sample.session_id = ((const struct fetch_response *)response)->session_id;
    return true;
}

static void *ask_plainly(int fd, const struct wire_api *api, int16_t version, struct arena *arena)
{
    struct request_header header = {.version = version};
    void *body = wire_allocate(api->request(), 1, arena);
    if (api == &produce_api)
        ((struct produce_request *)body)->acks = KAFKA_ACKS_ALL;
    if (api == &metadata_api)
        WIRE_PUSH(arena, metadata_request_topic, ((struct metadata_request *)body)->topics)->name =
            slice_text("t");
    struct wire_output output = {0};
    message_write_request(&output, api, header, body);
    probe_send(fd, buffer_slice(&output.bytes));
    wire_output_free(&output);
    struct slice frame = probe_receive(fd, arena);
    if (frame.data == NULL)
        probe_fail("%s version %d is not answered", api->name, version);
    return probe_decode(frame, api, header, arena);
}

/* Requests get further when their topic exists, and some of them delete it. */
static void revive_topic(int fd, struct arena *arena)
{
    const struct metadata_response *response =
        ask_plainly(fd, &metadata_api, metadata_api.max_version, arena);
    sample.topic_id = response->topics.items[0].topic_id;
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 4)
        probe_fail("usage: mutator PORT [SEED COUNT]");
    static struct arena lasting;
    int fd = probe_connect(argv[1]);
    const struct api_versions_response *served = ask_plainly(fd, &api_versions_api, 0, &lasting);
    long answered = 0;
    ARRAY_EACH (each, served->api_keys) {
        const struct wire_api *api = handlers_find(each->api_key)->api;
        /* As in Kafka, Produce is listed from version 0 and served from 3. */
        for (int16_t version = api == &produce_api ? api->min_version : each->min_version;
             argc == 2 && version <= each->max_version; version++, answered++)
            ask_plainly(fd, api, version, &lasting);
    }
    sample.dice.state = argc == 4 ? strtoull(argv[2], NULL, 10) : 0;
    for (long left = argc == 4 ? strtol(argv[3], NULL, 10) : 0; left > 0; left--) {
        /* Produce and Fetch come first, and have the most to get wrong. */
        int64_t index =
            dice_below(&sample.dice, dice_one_in(&sample.dice, 3) ? 2 : served->api_keys.count);
        if (left % REVIVAL_INTERVAL == 0)
            revive_topic(fd, &sample.arena);
        if (try_one(fd, handlers_find(served->api_keys.items[index].api_key)->api, &sample.arena)) {
            answered++;
        } else {
            close(fd);
            fd = probe_connect(argv[1]);
        }
        arena_free(&sample.arena);
    }
    printf("%ld\n", answered);
    return EXIT_SUCCESS;
}
