/* usage: first-answer IPV4:PORT TOPIC
 *
 * Asks a broker that is starting for the end offset of the topic's partition 0, until it answers
 * with one, and prints that. Ordinary clients back off for longer than mq takes to start. */
#include "bench/stopwatch.h"
#include "net/address.h"
#include "wire/kafka.h"
#include "wire/message.h"

#include <arpa/inet.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { VERSION = 1, CORRELATION_ID = 1, ANSWER_MAX_BYTES = 1024, LIMIT_SECONDS = 300 };

static struct wire_output make_request(const char *name, struct arena *arena)
{
    struct list_offsets_request request = {.replica_id = -1};
    struct list_offsets_request_topic *topic =
        WIRE_PUSH(arena, list_offsets_request_topic, request.topics);
    topic->name = slice_text(name);
    WIRE_PUSH(arena, list_offsets_request_partition, topic->partitions)->timestamp =
        KAFKA_TIME_LATEST;

    struct wire_output output = {0};
    struct request_header header = {.version = VERSION, .correlation_id = CORRELATION_ID};
    message_write_request(&output, &list_offsets_api, header, &request);
    return output;
}

/* The offset, or -1. */
static int64_t read_answer(int fd)
{
    uint8_t frame[ANSWER_MAX_BYTES];
    uint32_t size;
    if (recv(fd, &size, sizeof size, MSG_WAITALL) != sizeof size)
        return -1;
    size = ntohl(size);
    if (size > sizeof frame || recv(fd, frame, size, MSG_WAITALL) != (ssize_t)size)
        return -1;

    struct arena arena = {0};
    struct list_offsets_response response;
    struct error error;
    if (!message_read_response(slice_make(frame, size), &list_offsets_api, VERSION, CORRELATION_ID,
                               &response, &arena, &error))
        errx(1, "%s", error.message);
    if (response.topics.count != 1 || response.topics.items[0].partitions.count != 1)
        errx(1, "the answer is not about one partition");
    struct list_offsets_response_partition answer = response.topics.items[0].partitions.items[0];
    arena_free(&arena);
    return answer.error_code ? -1 : answer.offset;
}

/* The offset, or -1. */
static int64_t ask(const struct sockaddr_in *broker, struct slice request)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0)
        err(1, "cannot make a socket");
    int64_t offset = -1;
    if (connect(fd, (const struct sockaddr *)broker, sizeof *broker) == 0 &&
        send(fd, request.data, request.size, MSG_NOSIGNAL) == (ssize_t)request.size)
        offset = read_answer(fd);
    close(fd);
    return offset;
}

int main(int argc, char **argv)
{
    struct address address;
    struct error error;
    struct sockaddr_in broker = {.sin_family = AF_INET};
    if (argc != 3 || !address_parse(slice_text(argv[1]), 9092, &address, &error) ||
        inet_pton(AF_INET, address.host, &broker.sin_addr) != 1)
        errx(2, "usage: first-answer IPV4:PORT TOPIC");
    broker.sin_port = htons((uint16_t)address.port);

    struct arena arena = {0};
    struct wire_output request = make_request(argv[2], &arena);
    arena_free(&arena);

    alarm(LIMIT_SECONDS);
    int64_t began_us = stopwatch_us(CLOCK_MONOTONIC);
    int64_t offset;
    /* The pause grows with the wait, so that it neither adds over 0.2% to a slow start nor takes
     * the broker's CPU. */
    while ((offset = ask(&broker, buffer_slice(&request.bytes))) < 0)
        usleep((useconds_t)(200 + (stopwatch_us(CLOCK_MONOTONIC) - began_us) / 1000));
    printf("%" PRId64 "\n", offset);
    wire_output_free(&request);
    return 0;
}
