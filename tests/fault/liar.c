/* A broker on loopback that greets properly and then answers badly.
 *
 *     liar PORT huge        announces 100 MiB, and sends zeros
 *     liar PORT trickle     sends a byte every 20 ms, and never the last
 *     liar PORT brokers     names 100,000 brokers
 *     liar PORT partitions  names a million partitions
 *     liar PORT names       names a topic with control bytes, beside one called plain
 *
 * In these it is twelve brokers, each the leader of a partition of plain, with one record:
 *
 *     liar PORT chorus      each announces 30 MiB for a partition's offsets, and sends none of it
 *     liar PORT flood       each pads its record to 90 MiB with the start of another batch
 *     liar PORT bomb        the record unpacks to 129 MiB
 *
 * It prints "ready" once it listens, and serves for a minute. */
#include "fault/probe/probe.h"
#include "record/builder.h"
#include "wire/kafka.h"

#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define LIFE_SECONDS 60
#define HUGE_BYTES (100 * MIB)
#define CHORUS_BYTES (30 * MIB)
#define FLOOD_BYTES (90 * MIB)
#define LEADERS 12

static struct arena arena;
static const char *mode;
static int32_t ports[LEADERS];
static struct wire_source records;

static bool is(const char *name)
{
    return strcmp(mode, name) == 0;
}

static void send_endlessly(int fd, bool slowly)
{
    static uint8_t bytes[64 * KIB];
    bytes_store32(bytes, slowly ? MIB : HUGE_BYTES);
    probe_send(fd, slice_make(bytes, 4));
    while (send(fd, bytes + 4, slowly ? 1 : sizeof bytes - 4, MSG_NOSIGNAL) > 0)
        usleep(slowly ? 20000 : 0);
}

static void *make_metadata(void)
{
    struct metadata_response *response = WIRE_NEW(&arena, metadata_response);
    for (int32_t i = is("brokers") ? 100000 : LEADERS; i > 0; i--)
        *WIRE_PUSH(&arena, metadata_response_broker, response->brokers) =
            (struct metadata_response_broker){
                .node_id = i, .host = slice_text("127.0.0.1"), .port = ports[i % LEADERS]};
    for (int i = 0; i < 2; i++) {
        struct metadata_response_topic *topic =
            WIRE_PUSH(&arena, metadata_response_topic, response->topics);
        topic->name = slice_text(i ? "plain" : "\033[2J\nforged");
        WIRE_FILL(&arena, metadata_response_partition, topic->partitions,
                  is("partitions") && i ? 1000000 : LEADERS);
        for (int32_t j = 0; j < LEADERS; j++)
            topic->partitions.items[j] =
                (struct metadata_response_partition){.index = j, .leader_id = j + 1};
    }
    return response;
}

static void *make_greeting(void)
{
    struct api_versions_response *response = WIRE_NEW(&arena, api_versions_response);
    const struct api_versions_response_api_key served[] = {
        {metadata_api.key, 9, 9}, {list_offsets_api.key, 5, 5}, {fetch_api.key, 11, 11}};
    for (size_t i = 0; i < COUNT_OF(served); i++)
        WIRE_PUSH_VALUE(&arena, response->api_keys, served[i]);
    return response;
}

static void *make_offsets(const struct list_offsets_request *request)
{
    const struct list_offsets_request_partition *asked = request->topics.items->partitions.items;
    struct list_offsets_response *response = WIRE_NEW(&arena, list_offsets_response);
    struct list_offsets_response_topic *topic =
        WIRE_PUSH(&arena, list_offsets_response_topic, response->topics);
    topic->name = request->topics.items->name;
    *WIRE_PUSH(&arena, list_offsets_response_partition, topic->partitions) =
        (struct list_offsets_response_partition){.index = asked->index,
                                                 .offset = asked->timestamp == KAFKA_TIME_LATEST};
    return response;
}

static void *make_fetched(const struct fetch_request *request)
{
    struct fetch_response *response = WIRE_NEW(&arena, fetch_response);
    struct fetch_response_topic *topic = WIRE_PUSH(&arena, fetch_response_topic, response->topics);
    topic->topic = request->topics.items->topic;
    struct fetch_response_partition *answer =
        WIRE_PUSH(&arena, fetch_response_partition, topic->partitions);
    answer->index = request->topics.items->partitions.items->partition;
    answer->high_watermark = answer->last_stable_offset = 1;
    answer->records.source = &records;
    return response;
}

/* Zeros that are never written to take no memory. */
static void make_records(void)
{
    static struct builder builder;
    static struct buffer scratch;
    static struct codec codec;
    size_t size = is("bomb") ? BATCH_UNPACKED_MAX_BYTES + MIB : 1;
    builder_reset(&builder);
    builder_add(&builder,
                &(struct record){.value = slice_make(arena_allocate(&arena, size, 1), size)});
    if (is("bomb"))
        builder_compress(&builder, CODEC_ZSTD, &codec, &scratch);
    struct slice batch = builder_finish(&builder);
    records = (struct wire_source){.size = batch.size, .bytes = batch.data};
    if (!is("flood"))
        return;
    uint8_t *bytes = memory_zeroed(FLOOD_BYTES, 1);
    memcpy(bytes, batch.data, batch.size);
    memcpy(bytes + batch.size, batch.data, batch.size);
    bytes_store32(bytes + batch.size + 8, FLOOD_BYTES); /* its length */
    records = (struct wire_source){.size = FLOOD_BYTES, .bytes = bytes};
}

static void answer(int fd, struct request_header header, struct cursor *rest)
{
    const struct wire_api *api = header.key == api_versions_api.key ? &api_versions_api
                                 : header.key == metadata_api.key   ? &metadata_api
                                 : header.key == fetch_api.key      ? &fetch_api
                                                                    : &list_offsets_api;
    void *request = wire_allocate(api->request(), 1, &arena);
    struct error error;
    if (!message_read_request(rest, api, header.version, request, &arena, &error))
        probe_fail("%s", error.message);
    struct wire_output output = {0};
    message_write_response(&output, api, header.version, header.correlation_id,
                           api == &api_versions_api ? make_greeting()
                           : api == &metadata_api   ? make_metadata()
                           : api == &fetch_api      ? make_fetched(request)
                                                    : make_offsets(request));
    size_t at = output.splices.count > 0 ? output.splices.items[0].at : output.bytes.size;
    probe_send(fd, slice_make(output.bytes.data, at));
    probe_send(fd, slice_make(records.bytes, output.spliced_bytes));
    probe_send(fd, slice_after(buffer_slice(&output.bytes), at));
    wire_output_free(&output);
}

static void serve(int fd)
{
    for (struct slice frame; (frame = probe_receive(fd, &arena)).data; arena_free(&arena)) {
        struct cursor cursor = cursor_over(frame);
        struct request_header header = message_read_header(&cursor);
        if (header.key != api_versions_api.key && (is("huge") || is("trickle"))) {
            send_endlessly(fd, is("trickle"));
        } else if (header.key == list_offsets_api.key && is("chorus")) {
            uint8_t length[4];
            bytes_store32(length, CHORUS_BYTES);
            probe_send(fd, SLICE_OF(length));
        } else {
            answer(fd, header, &cursor);
        }
    }
}

/* A port of 0 is replaced by a free one. */
static int listen_on(int32_t *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)*port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        probe_fail("cannot listen");
    *port = ntohs(address.sin_port);
    return listener;
}

static void take_connection(int listener)
{
    int fd = accept(listener, NULL, NULL);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(LIFE_SECONDS);
        serve(fd);
        _exit(EXIT_SUCCESS);
    }
    close(fd);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        probe_fail("usage: liar PORT MODE");
    ports[0] = (int32_t)strtol(argv[1], NULL, 10);
    mode = argv[2];
    make_records();
    struct pollfd listeners[LEADERS];
    for (int i = 0; i < LEADERS; i++)
        listeners[i] = (struct pollfd){.fd = listen_on(&ports[i]), .events = POLLIN};
    puts("ready");
    fflush(stdout);
    alarm(LIFE_SECONDS);
    while (poll(listeners, LEADERS, -1) > 0)
        for (int i = 0; i < LEADERS; i++)
            if (listeners[i].revents & POLLIN)
                take_connection(listeners[i].fd);
    return EXIT_FAILURE;
}
