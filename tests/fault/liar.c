/* A broker on loopback that greets properly and then answers Metadata badly.
 *
 *     liar PORT huge        announces 100 MiB, and sends zeros
 *     liar PORT trickle     sends a byte every 20 ms, and never the last
 *     liar PORT brokers     names 100,000 brokers
 *     liar PORT partitions  names a million partitions
 *     liar PORT names       names a topic with control bytes, beside one called plain
 *
 * It prints "ready" once it listens, and serves one connection at a time for a minute. */
#include "fault/probe/probe.h"
#include "wire/kafka.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LIFE_SECONDS 60
#define HUGE_BYTES (100 * MIB)

static struct arena arena;
static const char *mode;
static int32_t port;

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
    for (int32_t i = strcmp(mode, "brokers") == 0 ? 100000 : 1; i > 0; i--)
        *WIRE_PUSH(&arena, metadata_response_broker, response->brokers) =
            (struct metadata_response_broker){
                .node_id = i, .host = slice_text("127.0.0.1"), .port = port};
    for (int i = 0; i < 2; i++) {
        struct metadata_response_topic *topic =
            WIRE_PUSH(&arena, metadata_response_topic, response->topics);
        topic->name = slice_text(i ? "plain" : "\033[2J\nforged");
        WIRE_FILL(&arena, metadata_response_partition, topic->partitions,
                  strcmp(mode, "partitions") == 0 && i ? 1000000 : 1);
    }
    return response;
}

static void *make_greeting(void)
{
    struct api_versions_response *response = WIRE_NEW(&arena, api_versions_response);
    *WIRE_PUSH(&arena, api_versions_response_api_key, response->api_keys) =
        (struct api_versions_response_api_key){metadata_api.key, 9, 9};
    return response;
}

static void serve(int fd)
{
    for (struct slice frame; (frame = probe_receive(fd, &arena)).data; arena_free(&arena)) {
        struct cursor cursor = cursor_over(frame);
        struct request_header header = message_read_header(&cursor);
        bool greets = header.key == api_versions_api.key;
        if (!greets && (strcmp(mode, "huge") == 0 || strcmp(mode, "trickle") == 0)) {
            send_endlessly(fd, strcmp(mode, "trickle") == 0);
            return;
        }
        struct wire_output output = {0};
        message_write_response(&output, greets ? &api_versions_api : &metadata_api, header.version,
                               header.correlation_id, greets ? make_greeting() : make_metadata());
        probe_send(fd, buffer_slice(&output.bytes));
        wire_output_free(&output);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        probe_fail("usage: liar PORT MODE");
    port = (int32_t)strtol(argv[1], NULL, 10);
    mode = argv[2];
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        probe_fail("cannot listen");
    puts("ready");
    fflush(stdout);
    alarm(LIFE_SECONDS);
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd))
        serve(fd);
    return EXIT_FAILURE;
}
