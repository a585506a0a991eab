/* The simulated network's own tests. */
#include "base/clock.h"
#include "base/disk.h"
#include "fault/world/network.h"
#include "net/channel.h"
#include "unit/test.h"

#include <errno.h>

struct party {
    struct machine *machine;
    struct process *process;
    struct channel *channel;
    char heard[64]; /* the first byte of each frame */
    uint8_t last_byte;
    int drained;
    bool closed;
    struct error why;
};

static struct party client;
static struct party server;

static void on_frame(void *owner, struct frame *frame)
{
    struct party *party = owner;
    party->heard[strlen(party->heard)] = (char)frame->bytes[0];
    party->last_byte = frame->bytes[frame->size - 1];
    memory_free(frame);
}

static void on_closed(void *owner, const struct error *why)
{
    struct party *party = owner;
    party->closed = true;
    party->why = *why;
}

static void on_drained(void *owner)
{
    ((struct party *)owner)->drained++;
}

static const struct channel_events events = {
    .frame = on_frame, .closed = on_closed, .drained = on_drained, .frame_max_bytes = MIB};

static void on_accepted(void *owner, struct channel *channel)
{
    server.channel = channel;
    channel_start(channel, &events, owner);
}

static void listen_on(const char *host)
{
    struct error error;
    server.process = process_start(server.machine);
    struct listener_options options = {address_make(slice_text(host), 9), NULL, on_accepted,
                                       &server};
    CHECK_OK(listener_open(process_loop(server.process), &options, &error));
}

static void dial(const char *host, int32_t port)
{
    struct address address = address_make(slice_text(host), port);
    client.closed = false;
    client.channel = channel_connect(process_loop(client.process), &address, &events, &client);
}

static void begin(uint64_t seed)
{
    world_begin(seed);
    client = (struct party){.machine = machine_add("client")};
    server = (struct party){.machine = machine_add("server")};
    client.process = process_start(client.machine);
    listen_on("server");
    dial("server", 9);
}

/* Sends a frame of `size` bytes for each letter. */
static void say(struct party *party, const char *letters, size_t size)
{
    world_enter(party->process);
    for (; *letters; letters++) {
        struct buffer *bytes = &channel_output(party->channel)->bytes;
        buffer_put_int32(bytes, (int32_t)size);
        memset(buffer_extend(bytes, size), *letters, size);
        channel_flush(party->channel);
    }
    world_enter(NULL);
}

static void check_heard(const struct party *party, const char *letters)
{
    world_run(HOUR_MS);
    CHECK_TEXT(slice_text(party->heard), letters);
}

SEEDED_TEST(frames_arrive_in_order_and_then_the_close, 50)
{
    begin(seed);
    say(&client, "abcdefgh", 10);
    check_heard(&server, "abcdefgh");
    CHECK_TEXT(slice_text(channel_peer(server.channel)->host), "client");
    say(&server, "xyz", 1);
    channel_close(server.channel);
    check_heard(&client, "xyz");
    CHECK(client.closed && client.why.kind == ERROR_RETRY && !server.closed);
    channel_close(client.channel);
    process_exit(client.process);
    world_end();
}

TEST(a_connection_to_nobody_is_refused)
{
    begin(1);
    dial("server", 10);
    world_run(SECOND_MS);
    CHECK(client.closed && client.why.number == ECONNREFUSED);
    dial("nowhere", 9);
    world_run(SECOND_MS);
    CHECK(client.closed && client.why.kind == ERROR_RETRY);
    world_end();
}

TEST(a_loopback_listener_takes_no_one_from_elsewhere)
{
    begin(1);
    process_kill(server.process);
    listen_on("127.0.0.1");
    world_run(SECOND_MS);
    CHECK(client.closed && client.why.number == ECONNREFUSED);
    client.process = process_start(server.machine);
    dial("localhost", 9);
    say(&client, "a", 1);
    check_heard(&server, "a");
    world_end();
}

SEEDED_TEST(a_partition_holds_up_one_direction_until_it_heals, 20)
{
    begin(seed);
    world_run(SECOND_MS);
    network_block(client.machine, server.machine, true);
    say(&client, "ab", 1);
    say(&server, "x", 1);
    check_heard(&server, "");
    check_heard(&client, "x");
    network_isolate(server.machine, true);
    say(&server, "y", 1);
    check_heard(&client, "x");
    network_isolate(server.machine, false);
    check_heard(&server, "ab");
    check_heard(&client, "xy");
    world_end();
}

SEEDED_TEST(frames_outlive_their_sender, 20)
{
    begin(seed);
    network_isolate(client.machine, true);
    say(&client, "ab", 1);
    process_kill(client.process);
    check_heard(&server, "");
    network_isolate(client.machine, false);
    check_heard(&server, "ab");
    CHECK(server.closed);
    world_end();
}

TEST(frames_on_a_closed_connection_can_arrive_after_those_on_the_next)
{
    int overtaken = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        begin(seed);
        say(&client, "a", 1);
        channel_close(client.channel);
        dial("server", 9);
        say(&client, "b", 1);
        world_run(SECOND_MS);
        CHECK_EQUAL(strlen(server.heard), 2);
        overtaken += server.heard[0] == 'b';
        world_end();
    }
    CHECK(overtaken > 0 && overtaken < 40);
}

TEST(a_power_loss_is_silent_until_the_machine_is_back_and_spoken_to)
{
    begin(1);
    world_run(SECOND_MS);
    machine_lose_power(server.machine);
    say(&client, "a", 1);
    world_run(HOUR_MS);
    CHECK(!client.closed);
    listen_on("server");
    check_heard(&server, "");
    CHECK(client.closed && client.why.number == ECONNRESET);
    world_end();
}

SEEDED_TEST(a_reset_ends_both_sides_after_a_prefix_of_the_frames, 50)
{
    begin(seed);
    world_run((int64_t)(seed % 2) * SECOND_MS);
    say(&client, "abcd", 1);
    network_reset(server.machine, client.machine);
    say(&client, "x", 1);
    world_run(SECOND_MS);
    CHECK(client.closed && server.closed);
    CHECK(strncmp(server.heard, "abcd", strlen(server.heard)) == 0);
    world_end();
}

TEST(a_paused_reader_holds_the_sender_back)
{
    begin(1);
    world_run(SECOND_MS);
    channel_pause(server.channel, true);
    say(&client, "abcd", 200 * KIB);
    check_heard(&server, "");
    CHECK(channel_backlog_bytes(client.channel) > 0 && client.drained == 0);
    channel_pause(server.channel, false);
    check_heard(&server, "abcd");
    CHECK(channel_backlog_bytes(client.channel) == 0 && client.drained == 1);
    world_end();
}

TEST(a_frame_over_the_limit_ends_the_channel)
{
    begin(1);
    say(&client, "a", MIB + 1);
    check_heard(&server, "");
    CHECK(server.closed && server.why.kind == ERROR_FAILED);
    world_end();
}

static int source_fd;

static int get_source_fd(struct wire_source *source)
{
    (void)source;
    return source_fd;
}

static void say_from_file(struct wire_source *source)
{
    struct wire_output *output = channel_output(client.channel);
    buffer_put_int32(&output->bytes, (int32_t)source->size);
    *ARRAY_PUSH(output->splices) = (struct wire_splice){output->bytes.size, source};
    output->spliced_bytes += source->size;
}

TEST(file_sources_come_from_the_simulated_disk)
{
    begin(1);
    world_enter(client.process);
    source_fd = disk_open("/client/f", DISK_CREATE);
    CHECK(disk_write(source_fd, slice_text("abcdef"), 0));
    struct wire_source inside = {.size = 3, .position = 2, .file = get_source_fd};
    struct wire_source beyond = {.size = 3, .position = 4, .file = get_source_fd};
    say_from_file(&inside);
    say_from_file(&beyond);
    check_heard(&server, "c");
    CHECK(server.last_byte == 'e' && client.closed);
    world_end();
}
