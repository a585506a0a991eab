/* Takes more and more of one thing from a broker on loopback, until it is refused.
 *
 *     hoarder PORT groups      commits a position in the topic t for one new group after another
 *     hoarder PORT positions   the same, each with a note of 32,000 bytes
 *     hoarder PORT ids         starts a producer for one new transactional id after another
 *
 * It prints how many it got, and the error's number, which is 0 if it gave up first. */
#include "fault/probe/probe.h"
#include "wire/kafka.h"

#include <stdio.h>
#include <stdlib.h>

/* Requests that come together share a flush. */
#define CONNECTIONS 64
#define IN_FLIGHT 8

#define TAKEN_MAX 110000
#define NOTE_BYTES 32000

static struct arena arena;
static const struct wire_api *api;
static struct request_header header = {.version = 4};
static size_t note_bytes;

static void *make_request(int number)
{
    struct slice name = arena_printf(&arena, "hoard-%d", number);
    if (api == &init_producer_id_api) {
        struct init_producer_id_request *request = WIRE_NEW(&arena, init_producer_id_request);
        request->transactional_id = name;
        request->transaction_timeout_ms = 60000;
        return request;
    }
    struct offset_commit_request *request = WIRE_NEW(&arena, offset_commit_request);
    request->group_id = name;
    struct offset_commit_request_topic *topic =
        WIRE_PUSH(&arena, offset_commit_request_topic, request->topics);
    topic->name = slice_text("t");
    WIRE_PUSH(&arena, offset_commit_request_partition, topic->partitions)->metadata =
        slice_make(arena_allocate(&arena, note_bytes + 1, 1), note_bytes);
    return request;
}

static int read_code(int fd)
{
    struct slice frame = probe_receive(fd, &arena);
    if (frame.data == NULL)
        probe_fail("the broker has closed a connection");
    const void *response = probe_decode(frame, api, header, &arena);
    if (api == &init_producer_id_api)
        return ((const struct init_producer_id_response *)response)->error_code;
    return ((const struct offset_commit_response *)response)
        ->topics.items[0]
        .partitions.items[0]
        .error_code;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        probe_fail("usage: hoarder PORT WHAT");
    api = strcmp(argv[2], "ids") == 0 ? &init_producer_id_api : &offset_commit_api;
    note_bytes = strcmp(argv[2], "positions") == 0 ? NOTE_BYTES : 0;
    int fds[CONNECTIONS];
    for (int i = 0; i < CONNECTIONS; i++)
        fds[i] = probe_connect(argv[1]);
    int taken = 0;
    int refusal = KAFKA_NONE;
    for (int asked = 0; refusal == KAFKA_NONE && taken < TAKEN_MAX; arena_free(&arena)) {
        for (int i = 0; i < CONNECTIONS; i++) {
            struct wire_output output = {0};
            for (int j = 0; j < IN_FLIGHT; j++)
                message_write_request(&output, api, header, make_request(asked++));
            probe_send(fds[i], buffer_slice(&output.bytes));
            wire_output_free(&output);
        }
        for (int i = 0; i < CONNECTIONS * IN_FLIGHT; i++) {
            int code = read_code(fds[i / IN_FLIGHT]);
            taken += code == KAFKA_NONE;
            refusal = code == KAFKA_NONE ? refusal : code;
        }
    }
    printf("%d %d\n", taken, refusal);
    return EXIT_SUCCESS;
}
