/* Many connections to a daemon on loopback, which take what they can and ignore the answers.
 *
 *     crowd PORT COUNT idle         say nothing
 *     crowd PORT COUNT trickle SIZE begin a request of that size, and send a byte a second
 *     crowd PORT COUNT fill SIZE    send all of it but the end
 *     crowd PORT COUNT sessions N   open a fetch session of N partitions
 *     crowd PORT COUNT bombs N      send the topic t N batches that unpack to 100 MiB each
 *     crowd PORT COUNT mirrors N    send them as a mirror does; print "answered" and leave
 *
 * It prints "ready" once all are open, and "closed" for each that the daemon ends. It leaves when
 * none is left, or after a minute. */
#include "fault/probe/probe.h"
#include "record/builder.h"
#include "wire/kafka.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define COUNT_MAX 1000
#define LIFE_SECONDS 60
#define BOMB_BYTES (100 * MIB)

static struct arena arena;
static struct wire_output output;
static struct pollfd polls[COUNT_MAX];
static size_t sent_bytes[COUNT_MAX];
static bool leaves_when_answered;

static void write_session(int32_t count)
{
    struct fetch_request *request = WIRE_NEW(&arena, fetch_request);
    request->session_epoch = 0;
    struct fetch_request_topic *topic = WIRE_PUSH(&arena, fetch_request_topic, request->topics);
    topic->topic = slice_text("t");
    for (int32_t i = 0; i < count; i++)
        WIRE_PUSH(&arena, fetch_request_partition, topic->partitions)->partition = i;
    message_write_request(&output, &fetch_api, (struct request_header){.version = 12}, request);
}

static struct slice make_bomb(void)
{
    struct builder builder = {0};
    struct codec codec = {0};
    struct buffer scratch = {0};
    builder_reset(&builder);
    builder_add(&builder, &(struct record){.value = slice_make(
                                               arena_allocate(&arena, BOMB_BYTES, 1), BOMB_BYTES)});
    builder_compress(&builder, CODEC_ZSTD, &codec, &scratch);
    struct slice batch = arena_copy(&arena, builder_finish(&builder));
    codec_free(&codec);
    buffer_free(&scratch);
    builder_free(&builder);
    return batch;
}

static void write_bombs(int32_t count, struct slice batch)
{
    struct produce_request *request = WIRE_NEW(&arena, produce_request);
    request->acks = KAFKA_ACKS_NONE; /* so a refusal closes the connection */
    struct produce_request_topic *topic = WIRE_PUSH(&arena, produce_request_topic, request->topics);
    topic->name = slice_text("t");
    for (int32_t i = 0; i < count; i++)
        WIRE_PUSH(&arena, produce_request_partition, topic->partitions)->records.bytes = batch;
    message_write_request(&output, &produce_api, (struct request_header){.version = 9}, request);
}

static void write_mirrors(int32_t count, struct slice batch)
{
    struct mirror_request *request = WIRE_NEW(&arena, mirror_request);
    for (int32_t i = 0; i < count; i++)
        WIRE_PUSH(&arena, mirror_request_partition, request->partitions)->records.bytes = batch;
    message_write_request(&output, &mirror_api, (struct request_header){0}, request);
    leaves_when_answered = true;
}

static void prepare(const char *mode, int32_t number)
{
    if (strcmp(mode, "sessions") == 0)
        write_session(number);
    else if (strcmp(mode, "bombs") == 0)
        write_bombs(number, make_bomb());
    else if (strcmp(mode, "mirrors") == 0)
        write_mirrors(number, make_bomb());
    else if (strcmp(mode, "idle") != 0)
        buffer_put_int32(&output.bytes, number);
    if (strcmp(mode, "fill") == 0)
        memset(buffer_extend(&output.bytes, (size_t)number - 1), 0, (size_t)number - 1);
}

/* False once it is over. */
static bool tend(int index, bool drips)
{
    struct pollfd *each = &polls[index];
    static uint8_t ignored[MIB];
    if (each->revents & (POLLIN | POLLHUP | POLLERR)) {
        bool closed = recv(each->fd, ignored, sizeof ignored, 0) <= 0;
        if (closed || leaves_when_answered) {
            puts(closed ? "closed" : "answered");
            return false;
        }
    }
    struct slice rest = slice_after(buffer_slice(&output.bytes), sent_bytes[index]);
    if (rest.size == 0 && drips)
        send(each->fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    ssize_t count = send(each->fd, rest.data, rest.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    sent_bytes[index] += (size_t)MAX(count, 0);
    each->events = sent_bytes[index] < output.bytes.size ? POLLIN | POLLOUT : POLLIN;
    return true;
}

int main(int argc, char **argv)
{
    int count = argc > 3 ? (int)strtol(argv[2], NULL, 10) : 0;
    if (count < 1 || count > COUNT_MAX)
        probe_fail("usage: crowd PORT COUNT MODE [NUMBER]");
    setvbuf(stdout, NULL, _IOLBF, 0);
    prepare(argv[3], argc > 4 ? (int32_t)strtol(argv[4], NULL, 10) : 1);
    for (int i = 0; i < count; i++) {
        polls[i].fd = probe_connect(argv[1]);
        tend(i, false);
    }
    puts("ready");
    time_t last = time(NULL);
    for (time_t end = last + LIFE_SECONDS, left = count; left > 0 && last < end;) {
        poll(polls, (nfds_t)count, 1000);
        bool drips = time(NULL) > last && strcmp(argv[3], "trickle") == 0;
        last = time(NULL);
        for (int i = 0; i < count; i++) {
            if (polls[i].fd < 0 || tend(i, drips))
                continue;
            close(polls[i].fd);
            polls[i].fd = -1;
            left--;
        }
    }
    return EXIT_SUCCESS;
}
