/* Streams that are cut into pieces or unpacked. */
#include "cli/produce/expander.h"
#include "cli/produce/splitter.h"
#include "fuzz/text/parsers.h"
#include "net/inbox.h"
#include "record/codec.h"

#include <unistd.h>

/* A few bytes of zstd can stand for gigabytes. */
#define READS_MAX 16

static struct error error;

/* A byte each for the size of a read, that of a record, and that of the delimiter, which follows.
 */
void try_splitting(struct slice text)
{
    struct cursor input = cursor_over(text);
    size_t step = 1U + (uint8_t)cursor_int8(&input);
    struct splitter splitter = {.max_bytes = 4U + (uint8_t)cursor_int8(&input)};
    splitter.delimiter = cursor_take(&input, (uint8_t)cursor_int8(&input) % 4);
    struct slice stream = cursor_rest(&input);
    struct buffer joined = {0};
    while (!splitter.ended) {
        buffer_append(splitter_buffer(&splitter),
                      cursor_take(&input, MIN(step, cursor_left(&input))));
        splitter.ended = cursor_left(&input) == 0;
        for (enum splitter_result result = SPLITTER_RECORD; result != SPLITTER_NONE;) {
            struct slice pieces[SPLITTER_MANY];
            size_t count = splitter_next_many(&splitter, pieces, splitter.max_bytes);
            result = count > 0 ? SPLITTER_RECORD : splitter_next(&splitter, &pieces[count++]);
            for (size_t i = 0; result != SPLITTER_NONE && i < count; i++) {
                buffer_append(&joined, pieces[i]);
                buffer_append(&joined, result == SPLITTER_RECORD ? splitter.delimiter : SLICE_NULL);
            }
        }
    }
    /* The last record may have lacked its delimiter. */
    CHECK(joined.size >= stream.size && joined.size <= stream.size + splitter.delimiter.size);
    CHECK(stream.size == 0 || memcmp(joined.data, stream.data, stream.size) == 0);
    buffer_free(&joined);
    buffer_free(&splitter.bytes);
}

/* If it does not begin as the format does, it is packed first and then has its last byte put in
 * somewhere. */
static void try_packed(struct slice text, const char *name, enum codec_kind type, uint8_t first)
{
    struct buffer bytes = {0};
    if (text.size == 0 || text.data[0] == first) {
        buffer_append(&bytes, text);
    } else {
        struct codec codec = {0};
        for (int member = 0; member < 2; member++)
            codec_compress(&codec, type, text, &bytes);
        codec_free(&codec);
        bytes.data[text.data[0] % bytes.size] ^= text.data[text.size - 1];
    }
    struct path path;
    int fd = make_file(buffer_slice(&bytes), &path);
    buffer_free(&bytes);
    lseek(fd, 0, SEEK_SET);
    struct process *process = process_start(machine_add("m"));
    world_enter(process);
    struct expander *expander = expander_open(process_loop(process), fd, packing_of(name));
    bytes.size = 0;
    for (int i = 0; i < READS_MAX && expander_read(expander, &bytes, &error) && bytes.size > 0; i++)
        bytes.size = 0;
    expander_close(expander);
    buffer_free(&bytes);
    world_enter(NULL);
    close(fd);
}

void try_gzip(struct slice text)
{
    try_packed(text, "log.gz", CODEC_GZIP, 0x1f);
}

void try_zstd(struct slice text)
{
    try_packed(text, "log.zst", CODEC_ZSTD, 0x28);
}

void try_lz4(struct slice text)
{
    try_packed(text, "log.lz4", CODEC_LZ4, 0x04);
}

static bool has_room_by_turns(void *owner, size_t size)
{
    return (++*(size_t *)owner + size) % 3 == 0;
}

/* A connection's bytes. They come many times over, so that large frames get filled. */
void try_frames(struct slice text)
{
    static const struct channel_events events = {.frame_max_bytes = 4 * CHANNEL_SMALL_BYTES,
                                                 .has_room = has_room_by_turns};
    struct buffer stream = {0};
    for (int i = 0; i < 32; i++)
        buffer_append(&stream, text);
    struct path path;
    struct transport transport = {.fd = make_file(buffer_slice(&stream), &path)};
    lseek(transport.fd, 0, SEEK_SET);
    struct inbox inbox = {0};
    for (size_t turns = 0; inbox_read(&inbox, &transport, &events, &turns, &error);)
        continue;
    struct cursor expected = cursor_over(buffer_slice(&stream));
    LIST_EACH (frame, &inbox.frames, struct frame, link)
        CHECK_BYTES(frame_slice(frame), cursor_take(&expected, (uint32_t)cursor_int32(&expected)));
    inbox_free(&inbox);
    buffer_free(&stream);
    close(transport.fd);
}
