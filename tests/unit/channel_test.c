/* Channels and listeners, over real sockets on loopback. */
#include "base/clock.h"
#include "net/socket.h"
#include "net/tls.h"
#include "net/tunnel.h"
#include "unit/dice.h"
#include "unit/test.h"

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define FRAME_MAX_BYTES (16 * MIB)

struct party {
    struct channel *channel;
    struct buffer heard; /* the frames, each after its length */
    int frames;
    int drained;
    bool pauses;   /* after each frame */
    bool hangs_up; /* at the first frame */
    bool closed;
    struct error why;
};

static struct loop *loop;
static struct listener *listener;
static struct party client;
static struct party server;
static struct buffer said;
static uint8_t pool[MIB]; /* what sources point into, in memory and in `pool_fd` */
static int pool_fd;
static int sources_out;
static struct error error;

static void on_frame(void *owner, struct frame *frame)
{
    struct party *party = owner;
    party->frames++;
    buffer_put_int32(&party->heard, (int32_t)frame->size);
    buffer_append(&party->heard, frame_slice(frame));
    memory_free(frame);
    channel_pause(party->channel, party->pauses);
    if (party->hangs_up) {
        channel_close(party->channel);
        party->channel = NULL;
    }
}

static void on_closed(void *owner, const struct error *why)
{
    struct party *party = owner;
    CHECK(!party->closed);
    party->closed = true;
    party->why = *why;
}

static void on_drained(void *owner)
{
    struct party *party = owner;
    CHECK_EQUAL(channel_backlog_bytes(party->channel), 0);
    party->drained++;
}

static const struct channel_events events = {.frame = on_frame,
                                             .closed = on_closed,
                                             .drained = on_drained,
                                             .frame_max_bytes = FRAME_MAX_BYTES};

static void on_accepted(void *owner, struct channel *channel)
{
    server.channel = channel;
    channel_start(channel, &events, owner);
}

static void stop_loop(void *owner)
{
    loop_stop(owner);
}

/* Handles the events at hand. */
static void turn(void)
{
    struct task stop = {0};
    task_defer(&stop, loop, stop_loop, loop);
    loop_run(loop);
}

#define RUN_UNTIL(condition)                                                                       \
    for (int64_t deadline_ms = clock_steady_ms() + MINUTE_MS; !(condition); turn())                \
    CHECK(clock_steady_ms() < deadline_ms)

static struct listener *open_listener(const char *host, int32_t port)
{
    struct listener_options options = {address_make(slice_text(host), port), "secure it",
                                       on_accepted, &server};
    return listener_open(loop, &options, &error);
}

static void begin(void)
{
    signal(SIGPIPE, SIG_IGN);
    loop = loop_create();
    client = server = (struct party){0};
    said.size = 0;
    CHECK_OK((listener = open_listener("127.0.0.1", 0)) != NULL);
    dice_fill(&(struct dice){1}, pool, sizeof pool);
    pool_fd = memfd_create("pool", 0);
    CHECK(write(pool_fd, pool, sizeof pool) == sizeof pool);
}

static void dial(const char *host, int32_t port)
{
    struct address address = address_make(slice_text(host), port);
    client.channel = channel_connect(loop, &address, &events, &client);
}

static void begin_connected(void)
{
    begin();
    dial("127.0.0.1", listener_port(listener));
    RUN_UNTIL(server.channel != NULL);
}

/* Returns a plain socket whose other end is the server's channel. */
static int begin_raw(void)
{
    begin();
    int fds[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) == 0);
    on_accepted(&server, channel_adopt(loop, fds[0], &(struct address){0}));
    return fds[1];
}

static void end(void)
{
    channel_close(client.channel);
    channel_close(server.channel);
    listener_close(listener);
    loop_destroy(loop);
    buffer_free(&client.heard);
    buffer_free(&server.heard);
    close(pool_fd);
    CHECK_EQUAL(sources_out, 0);
}

static int get_pool_fd(struct wire_source *source)
{
    (void)source;
    return pool_fd;
}

static void release(struct wire_source *source)
{
    sources_out--;
    memory_free(source);
}

enum part { COPIED, FROM_MEMORY, FROM_FILE };

static void say_part(struct wire_output *output, enum part part, int64_t position, size_t size)
{
    buffer_append(&said, slice_make(pool + position, size));
    if (part == COPIED) {
        buffer_append(&output->bytes, slice_make(pool + position, size));
        return;
    }
    struct wire_source source = {size, part == FROM_FILE ? NULL : pool + position, position,
                                 get_pool_fd, release};
    *ARRAY_PUSH(output->splices) =
        (struct wire_splice){output->bytes.size, memory_copy(&source, sizeof source)};
    output->spliced_bytes += size;
    sources_out++;
}

static struct wire_output *say_length(struct party *party, int64_t size)
{
    struct wire_output *output = channel_output(party->channel);
    buffer_put_int32(&output->bytes, (int32_t)size);
    buffer_put_int32(&said, (int32_t)size);
    return output;
}

static void say(struct party *party, enum part part, size_t size)
{
    say_part(say_length(party, (int64_t)size), part, 0, size);
}

/* A frame of many parts of every kind, some of them empty. */
static void say_anything(struct party *party, struct dice *dice, int64_t max_bytes)
{
    int64_t left = 1 + dice_skewed(dice, max_bytes - 1);
    struct wire_output *output = say_length(party, left);
    for (int64_t size; left > 0; left -= size) {
        size = dice_skewed(dice, MIN(left, MIB));
        enum part part = (enum part)dice_below(dice, 3);
        say_part(output, part, dice_between(dice, 0, MIB - size), (size_t)size);
    }
}

static void check_all_heard(const struct party *party)
{
    RUN_UNTIL(party->heard.size >= said.size || client.closed || server.closed);
    CHECK_BYTES(buffer_slice(&party->heard), buffer_slice(&said));
}

SEEDED_TEST(frames_of_any_size_and_source_reach_a_reader_that_comes_and_goes, 30)
{
    struct dice dice = {seed};
    begin_connected();
    for (int i = 0; i < 40; i++) {
        say_anything(&client, &dice, 4 * MIB);
        if (dice_one_in(&dice, 4))
            channel_flush(client.channel);
        channel_pause(server.channel, dice_one_in(&dice, 2));
        while (dice_one_in(&dice, 2))
            turn();
    }
    channel_pause(server.channel, false);
    check_all_heard(&server);
    RUN_UNTIL(client.drained > 0 && sources_out == 0);
    end();
}

TEST(a_frame_may_have_more_sources_than_one_system_call_takes)
{
    begin_connected();
    struct wire_output *output = say_length(&server, 3000);
    for (int i = 0; i < 3000; i++)
        say_part(output, FROM_MEMORY, i, 1);
    check_all_heard(&client);
    end();
}

SEEDED_TEST(frames_are_put_together_however_their_bytes_arrive, 50)
{
    struct dice dice = {seed};
    int fd = begin_raw();
    for (int i = 0; i < 20; i++) {
        int64_t size = 1 + dice_skewed(&dice, 200 * KIB);
        buffer_put_int32(&said, (int32_t)size);
        buffer_append(&said, slice_make(pool + i, (size_t)size));
    }
    for (struct slice rest = buffer_slice(&said); rest.size > 0; turn()) {
        ssize_t count =
            write(fd, rest.data, 1 + (size_t)dice_skewed(&dice, (int64_t)rest.size - 1));
        rest = slice_after(rest, (size_t)MAX(count, 0));
    }
    check_all_heard(&server);
    CHECK(!channel_in_frame(server.channel));
    CHECK(write(fd, "", 1) == 1);
    RUN_UNTIL(channel_in_frame(server.channel));
    close(fd);
    RUN_UNTIL(server.closed);
    CHECK_EQUAL(server.why.kind, ERROR_RETRY);
    end();
}

TEST(a_length_out_of_bounds_ends_the_channel_after_the_frames_before_it)
{
    static const int32_t lengths[] = {0, -1, FRAME_MAX_BYTES + 1};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        int fd = begin_raw();
        uint8_t bytes[9] = {0, 0, 0, 1, 'a'};
        bytes_store32(bytes + 5, lengths[i]);
        CHECK(write(fd, bytes, sizeof bytes) == sizeof bytes);
        RUN_UNTIL(server.closed);
        CHECK(server.frames == 1 && server.why.kind == ERROR_FAILED);
        close(fd);
        end();
    }
}

TEST(a_paused_reader_holds_the_sender_back_and_loses_nothing)
{
    begin_connected();
    channel_pause(server.channel, true);
    while (channel_backlog_bytes(client.channel) == 0) {
        CHECK(said.size < 200 * MIB);
        say(&client, FROM_FILE, MIB);
        turn();
    }
    int drained = client.drained;
    CHECK_EQUAL(server.frames, 0);
    channel_pause(server.channel, false);
    check_all_heard(&server);
    RUN_UNTIL(client.drained > drained);
    end();
}

TEST(a_reader_that_pauses_at_each_frame_gets_them_all_before_the_close)
{
    begin_connected();
    server.pauses = true;
    for (int i = 0; i < 5; i++)
        say(&client, COPIED, 10);
    RUN_UNTIL(client.drained > 0);
    channel_close(client.channel);
    client.channel = NULL;
    for (int heard = 1; heard <= 5; heard++) {
        RUN_UNTIL(server.frames >= heard || server.closed);
        turn();
        CHECK_EQUAL(server.frames, heard);
        channel_pause(server.channel, false);
    }
    RUN_UNTIL(server.closed);
    end();
}

TEST(no_event_follows_a_close_from_inside_one)
{
    begin_connected();
    server.hangs_up = true;
    for (int i = 0; i < 20; i++)
        say(&client, i % 2 ? FROM_FILE : FROM_MEMORY, i < 3 ? 10 : MIB);
    RUN_UNTIL(client.closed);
    CHECK(server.frames == 1 && !server.closed && client.why.kind == ERROR_RETRY);
    end();
}

TEST(a_file_that_shrinks_before_it_is_sent_ends_the_connection)
{
    begin_connected();
    say(&server, FROM_FILE, 1000);
    CHECK(ftruncate(pool_fd, 500) == 0);
    RUN_UNTIL(server.closed);
    CHECK_EQUAL(client.frames, 0);
    end();
}

TEST(frames_can_be_queued_while_a_name_is_looked_up)
{
    begin();
    dial("localhost", listener_port(listener));
    say(&client, COPIED, 100);
    check_all_heard(&server);
    CHECK_TEXT(slice_text(channel_peer(server.channel)->host), "127.0.0.1");
    end();
}

TEST(a_connection_can_be_given_up_at_any_stage)
{
    for (int stage = 0; stage < 8; stage++) {
        begin();
        dial(stage % 2 ? "localhost" : "127.0.0.1", listener_port(listener));
        say(&client, FROM_MEMORY, 100);
        for (int i = 0; i < stage / 2; i++)
            turn();
        end();
        CHECK(!client.closed);
    }
}

TEST(a_refused_connection_is_worth_a_retry)
{
    begin();
    /* Bound and not listening, the port is refused and can be nobody else's. */
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in bound = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CHECK(bind(fd, (struct sockaddr *)&bound, sizeof bound) == 0);
    CHECK(getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) == 0);
    dial("127.0.0.1", ntohs(bound.sin_port));
    CHECK(!client.closed);
    RUN_UNTIL(client.closed);
    CHECK(client.why.kind == ERROR_RETRY && client.why.number == ECONNREFUSED);
    close(fd);
    end();
}

TEST(a_listener_refuses_a_taken_port_and_any_address_but_loopback)
{
    begin();
    CHECK(!open_listener("127.0.0.1", listener_port(listener)));
    CHECK_CONTAINS(error.message, "it is in use");
    CHECK(!open_listener("0.0.0.0", 0) && error.kind == ERROR_USAGE);
    CHECK(!open_listener("::", 0) && error.kind == ERROR_USAGE);
    end();
}

TEST(the_ends_of_a_pair_talk_to_each_other)
{
    begin();
    struct channel *ends[2];
    CHECK_OK(channel_pair(loop, ends, &error));
    client.channel = ends[0];
    say(&client, FROM_FILE, MIB);
    turn();
    channel_start(ends[0], &events, &client);
    on_accepted(&server, ends[1]);
    check_all_heard(&server);
    end();
}

TEST(openssls_greeting_from_this_machine_is_not_answered_at_once)
{
    static const char empty_greeting[] = "\x16\3\1\0\4\1\0\0\0";
    struct tls *tls = tls_open(TLS_SERVER, &(struct tls_files){0}, &error);
    CHECK_OK(tls != NULL);
    for (int round = 0; round < 20; round++) {
        int fd = begin_raw();
        channel_secure(server.channel, tls);
        int64_t sent_ms = clock_steady_ms();
        CHECK(write(fd, empty_greeting, sizeof empty_greeting) == sizeof empty_greeting);
        turn();
        if (round % 2) { /* else it is closed while it waits */
            RUN_UNTIL(server.closed);
            CHECK_CONTAINS(server.why.message, "TLS failed");
            CHECK(clock_steady_ms() - sent_ms >= 5);
        }
        end();
        close(fd);
    }
    tls_free(tls);
}

TEST(a_tunnels_greeting_is_not_taken_for_openssls)
{
    struct tls *tls = tls_open(TLS_CLIENT, &(struct tls_files){0}, &error);
    CHECK_OK(tls != NULL);
    int fds[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) == 0);
    struct tunnel *tunnel = tunnel_open(tls, fds[0], "localhost");
    CHECK(tunnel_write(tunnel, NULL, 0, &error) == 0 && tunnel_flush(tunnel, &error));
    uint8_t start[TUNNEL_START_BYTES];
    CHECK(read(fds[1], start, sizeof start) == sizeof start);
    CHECK(slice_equal(SLICE_OF(start), TUNNEL_NEWER_START));
    tunnel_close(tunnel);
    tls_free(tls);
    close(fds[0]);
    close(fds[1]);
}
