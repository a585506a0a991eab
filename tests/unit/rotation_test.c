/* A follower against random histories of a log: written, rotated step by step in each of
 * logrotate's ways, and shipped by runs that are killed at any point. The files are real, and this
 * file stands in for the producer. */
#include "base/clock.h"
#include "base/file.h"
#include "base/notice.h"
#include "cli/produce/rotation.h"
#include "cli/ship/follower.h"
#include "unit/dice.h"
#include "unit/test.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { GENERATIONS_MAX = 64 };

enum stage { RESTING, SHIFTING, CREATING, REOPENING, COPYING, TRUNCATING, PACKING };

static struct world {
    struct dice dice;
    char directory[64];
    bool copytruncate, appends, dated, globbed;
    int plain_kept; /* how many rotated files stay uncompressed */
    int banner_lines;
    enum { TIME_KEPT, TIME_OF_LOG, TIME_LOST } packed_time; /* as gzip, logrotate and a pipe do */
    struct stat log_status;                                 /* when the rotation began */

    int writer;
    int64_t line_count;
    bool inside_line;
    int64_t lines_in_generation;
    ARRAY(bool) doomed; /* by line: written between the copy and the truncation */

    /* The rotated files, the oldest first. */
    struct generation {
        int label;
        bool packed;
        int64_t end_line;
    } generations[GENERATIONS_MAX];
    int first, count;
    enum stage stage;
    int next_shift;
    int target;
    struct buffer packed;
    size_t done_bytes;

    struct loop *loop;
    struct feed_plan plan;
    struct follower follower;
    ARRAY(int64_t) shipped;
    int32_t committed_count;
    struct tracks stored;
    int64_t stored_surveyed_ms;
    bool killed;
    bool calm;
    char loss[512];
} world;

static bool chance(int one_in)
{
    return dice_one_in(&world.dice, one_in);
}

void notice(const char *text, ...)
{
    va_list arguments;
    va_start(arguments, text);
    /* The files alone cannot show that this doubt is groundless. */
    if (strstr(text, "hole") == NULL && strstr(text, "was empty when last seen") == NULL)
        vsnprintf(world.loss, sizeof world.loss, text, arguments);
    va_end(arguments);
}

void notice_status(const char *text)
{
    (void)text;
}

struct loop *producer_loop(const struct producer_topic *topic)
{
    (void)topic;
    return world.loop;
}

int32_t producer_partition_count(const struct producer_topic *topic)
{
    (void)topic;
    return 1;
}

size_t producer_record_max_bytes(const struct producer_topic *topic)
{
    (void)topic;
    return MIB;
}

int32_t producer_pick(struct producer_topic *topic, const struct record *record)
{
    (void)topic, (void)record;
    return 0;
}

bool producer_add(struct producer_topic *topic, int32_t partition, const struct record *record,
                  struct error *error)
{
    return producer_add_values(topic, partition, record, &record->value, 1, error);
}

bool producer_add_values(struct producer_topic *topic, int32_t partition, const struct record *like,
                         const struct slice *values, size_t count, struct error *error)
{
    (void)topic, (void)partition, (void)like, (void)error;
    for (size_t i = 0; i < count; i++) {
        struct slice rest = values[i];
        struct slice word;
        slice_split(&rest, ' ', &word);
        if (!slice_is(word, "banner") &&
            !(slice_to_int64(word, ARRAY_PUSH(world.shipped)) && slice_is(rest, "and its end")))
            FAIL("a torn line: %.*s", SLICE_PRINT(values[i]));
    }
    return true;
}

static struct path live_path(void)
{
    return path_format("%s/app.log", world.directory);
}

static struct path path_of(struct generation generation)
{
    return path_format("%s%c%d%s", live_path().text, world.dated ? '-' : '.', generation.label,
                       generation.packed ? ".gz" : "");
}

static void write_banner(void)
{
    for (int i = 0; i < world.banner_lines; i++)
        dprintf(world.writer, "banner %0100d\n", i);
    world.lines_in_generation = 0;
}

static void open_writer(void)
{
    world.writer =
        open(live_path().text, O_WRONLY | O_CREAT | (world.appends ? O_APPEND : 0), 0600);
    write_banner();
}

static void end_line(void)
{
    if (world.inside_line)
        dprintf(world.writer, " its end\n");
    world.inside_line = false;
}

static void write_lines(int64_t count)
{
    struct buffer text = {0};
    end_line();
    world.inside_line = world.stage != TRUNCATING && chance(3);
    for (int64_t i = 1; i <= count; i++) {
        buffer_printf(&text, "%lld and%s", (long long)world.line_count++,
                      i == count && world.inside_line ? "" : " its end\n");
        *ARRAY_PUSH(world.doomed) = world.stage == TRUNCATING;
    }
    world.lines_in_generation += count;
    CHECK_EQUAL(write(world.writer, text.data, text.size), text.size);
    buffer_free(&text);
}

static struct buffer read_file(struct path path)
{
    struct error error;
    struct buffer contents = {0};
    CHECK_OK(file_read(path.text, GIB, &contents, &error));
    return contents;
}

/* Returns whether that was the last of them. */
static bool write_some(struct slice bytes)
{
    size_t size = bytes.size - world.done_bytes;
    size = chance(2) ? size : (size_t)dice_below(&world.dice, (int64_t)size + 1);
    CHECK_EQUAL(write(world.target, bytes.data + world.done_bytes, size), size);
    world.done_bytes += size;
    return world.done_bytes == bytes.size;
}

static void create_target(struct generation generation)
{
    world.target = open(path_of(generation).text, O_WRONLY | O_CREAT | O_EXCL, 0600);
    world.done_bytes = 0;
    CHECK(world.target >= 0);
}

static struct generation *next_to_pack(void)
{
    int index = world.count - 1 - world.plain_kept;
    return index >= world.first ? &world.generations[index] : NULL;
}

static void begin_packing(void)
{
    world.generations[world.count - 1].end_line = world.line_count;
    world.stage = next_to_pack() ? PACKING : RESTING;
    if (world.stage == RESTING)
        return;
    struct buffer plain = read_file(path_of(*next_to_pack()));
    z_stream stream = {.next_in = plain.data, .avail_in = (uInt)plain.size};
    deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
    stream.avail_out = (uInt)deflateBound(&stream, plain.size);
    world.packed.size = 0;
    stream.next_out = buffer_reserve(&world.packed, stream.avail_out);
    deflate(&stream, Z_FINISH);
    world.packed.size = stream.total_out;
    deflateEnd(&stream);
    buffer_free(&plain);
    create_target((struct generation){.label = next_to_pack()->label, .packed = true});
}

static void pack_some(void)
{
    if (!write_some(buffer_slice(&world.packed)))
        return;
    struct path plain = path_of(*next_to_pack());
    struct stat status;
    stat(plain.text, &status);
    if (world.packed_time == TIME_OF_LOG && world.plain_kept == 0)
        status = world.log_status;
    if (world.packed_time != TIME_LOST)
        futimens(world.target, (struct timespec[]){status.st_atim, status.st_mtim});
    close(world.target);
    unlink(plain.text);
    next_to_pack()->packed = true;
    world.stage = RESTING;
}

static void shift_one(void)
{
    if (!world.dated && world.next_shift < world.count) {
        struct generation *generation = &world.generations[world.next_shift++];
        struct path before = path_of(*generation);
        generation->label++;
        CHECK(rename(before.text, path_of(*generation).text) == 0);
        return;
    }
    struct generation *added = &world.generations[world.count++];
    *added = (struct generation){world.dated ? 20270100 + world.count : 1, false, INT64_MAX};
    world.stage = world.copytruncate ? COPYING : CREATING;
    if (world.copytruncate)
        create_target(*added);
    else
        CHECK(rename(live_path().text, path_of(*added).text) == 0);
}

static void copy_some(void)
{
    struct buffer live = read_file(live_path());
    if (write_some(buffer_slice(&live)) && !world.inside_line) {
        close(world.target);
        world.stage = TRUNCATING;
    }
    buffer_free(&live);
    end_line();
}

/* Only what has been shipped is deleted, which frees inodes for the next files. */
static void begin_rotation(void)
{
    int64_t last = world.committed_count > 0 ? world.shipped.items[world.committed_count - 1] : -1;
    while (world.first < world.count && world.generations[world.first].end_line <= last &&
           chance(2))
        unlink(path_of(world.generations[world.first++]).text);
    if (world.lines_in_generation == 0)
        write_lines(1);
    stat(live_path().text, &world.log_status);
    world.next_shift = world.first;
    world.stage = world.count < GENERATIONS_MAX ? SHIFTING : RESTING;
}

static void rotate_a_step(void)
{
    if (world.stage == RESTING) {
        begin_rotation();
    } else if (world.stage == SHIFTING) {
        shift_one();
    } else if (world.stage == CREATING) {
        close(open(live_path().text, O_WRONLY | O_CREAT, 0600));
        world.stage = REOPENING;
    } else if (world.stage == REOPENING) {
        end_line();
        close(world.writer);
        open_writer();
        begin_packing();
    } else if (world.stage == COPYING) {
        copy_some();
    } else if (world.stage == TRUNCATING) {
        CHECK(truncate(live_path().text, 0) == 0);
        write_banner();
        begin_packing();
    } else {
        pack_some();
    }
}

static void stir(void)
{
    for (int64_t steps = world.calm ? 0 : dice_skewed(&world.dice, 24); steps > 0; steps--) {
        if (chance(3))
            write_lines(1 + dice_skewed(&world.dice, 600));
        else
            rotate_a_step();
    }
}

static void copy_tracks(struct tracks *to, const struct tracks *from)
{
    tracks_free(to);
    ARRAY_EACH (track, from->list)
        track_add(to, (*track)->number, &(*track)->trail);
}

static void commit(void)
{
    follower_mark(&world.follower);
    tracks_settle(&world.follower.tracks);
    copy_tracks(&world.stored, &world.follower.tracks);
    world.stored_surveyed_ms = world.follower.surveyed_ms;
    world.committed_count = world.shipped.count;
}

static bool interfere(void *owner, struct error *error)
{
    (void)owner, (void)error;
    if (chance(2))
        commit();
    if (chance(6))
        stir();
    world.killed = !world.calm && chance(12);
    return !world.killed;
}

static void go_back(void)
{
    struct tracks tracks = {0};
    copy_tracks(&tracks, &world.stored);
    follower_rewind(&world.follower, &tracks, world.stored_surveyed_ms);
    world.shipped.count = world.committed_count;
}

static void start_run(bool follow)
{
    struct error error;
    struct path operand = path_format("%s%s", live_path().text, world.globbed ? "*" : "");
    follower_free(&world.follower);
    world.follower = (struct follower){
        .plan = &world.plan, .loop = world.loop, .progress = interfere, .pause = interfere};
    CHECK_OK(
        follower_start(&world.follower, (struct operands){(char *[]){operand.text}, 1}, &error));
    world.follower.follow = follow; /* and deaf, so the test decides when it hears of a rename */
    go_back();
}

static void run_round(void)
{
    struct error error;
    world.killed = false;
    if (world.follower.follow)
        world.follower.lookout.renamed = true;
    CHECK_OK(follower_round(&world.follower, &error) || world.killed);
    if (world.killed && chance(3))
        go_back();
    else if (world.killed || world.follower.wake_at_ms == INT64_MAX)
        start_run(chance(2));
}

static void check_shipped(void)
{
    int64_t next = 0;
    bool any_doomed = false;
    ARRAY_EACH (doomed, world.doomed)
        any_doomed |= *doomed;
    *ARRAY_PUSH(world.shipped) = world.line_count;
    ARRAY_EACH (line, world.shipped) {
        while (next < *line && world.doomed.items[next])
            next++;
        CHECK_EQUAL(*line, next++);
    }
    if (!any_doomed && world.loss[0] != '\0')
        FAIL("a false alarm: %s", world.loss);
}

SEEDED_TEST(every_line_arrives_once_and_in_order_whatever_the_history, 40)
{
    struct error error;
    world = (struct world){.dice = {seed}, .directory = "/tmp/mq-rotation-XXXXXX"};
    CHECK(mkdtemp(world.directory));
    world.loop = loop_create();
    world.plan = (struct feed_plan){.delimiter = slice_text("\n"), .oversize = FEED_SPLIT};
    world.copytruncate = chance(2);
    world.appends = !chance(4);
    world.dated = chance(3);
    world.globbed = chance(3);
    world.plain_kept = chance(3) ? GENERATIONS_MAX : chance(2);
    world.packed_time = (int)dice_below(&world.dice, 3);
    world.banner_lines = chance(2) ? 0 : chance(2) ? 1 : 50;
    open_writer();
    start_run(true);
    CHECK_OK(follower_survey(&world.follower, &error));
    commit();

    while (world.count < 12 && world.line_count < 20000) {
        stir();
        run_round();
    }
    while (world.stage != RESTING)
        rotate_a_step();
    end_line();
    world.calm = true;
    start_run(true);
    do
        run_round();
    while (world.follower.wake_at_ms <= clock_steady_ms());
    check_shipped();

    follower_free(&world.follower);
    loop_destroy(world.loop);
    close(world.writer);
    tracks_free(&world.stored);
    buffer_free(&world.packed);
    ARRAY_FREE(world.doomed);
    ARRAY_FREE(world.shipped);
    CHECK_OK(file_remove_tree(world.directory, &error));
}

static void check_stem(const char *path, const char *stem)
{
    struct arena arena = {0};
    struct rotation readings[ROTATION_READINGS_MAX];
    CHECK_TEXT(slice_text(rotation_read(path, &arena, readings) > 0 ? readings[0].stem : ""), stem);
    arena_free(&arena);
}

TEST(rotated_names_lead_back_to_their_log)
{
    check_stem("/l/app.log.1", "/l/app.log");
    check_stem("/l/app.log.12.gz", "/l/app.log");
    check_stem("/l/app.log.3.zst", "/l/app.log");
    check_stem("/l/app.log.gz", "/l/app.log");
    check_stem("/l/app.log-20270102.gz", "/l/app.log");
    check_stem("/l/0.log.20270102-101500", "/l/0.log");
    check_stem("/l/app-2027-01-02.3.log.gz", "/l/app.log");
    check_stem("/l/app.2.log", "/l/app.log");
    check_stem("/l/worker-2", "");
    check_stem("/l/worker-2.log", "");
    check_stem("/l/app.log", "");
    check_stem("/l.1/.2", "");
}

TEST(higher_numbers_and_earlier_dates_are_older)
{
    const char *labels[] = {"-20261231", "-20270102", ".10", ".9", ".1", "", NULL};
    for (size_t i = 0; i + 1 < COUNT_OF(labels); i++)
        CHECK(rotation_compare(slice_text(labels[i]), slice_text(labels[i + 1])) < 0);
}
