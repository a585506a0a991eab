/* usage: bare-producer FILE PORT...
 *
 * The floor's client for ingest: splits FILE into lines, frames and checksums them, and sends them
 * to each bare-broker, with no retries. It waits only for the last batch's acknowledgements. */
#include "base/array.h"
#include "bench/producing.h"

#include <err.h>
#include <fcntl.h>
#include <unistd.h>

#define READ_BYTES (256 * KIB)
#define BATCH_BYTES (512 * KIB)

enum { LINES_AT_ONCE = 256 };

/* Returns what is left after the last whole line. */
static struct slice add_lines(struct builder *builder, struct slice text)
{
    struct slice lines[LINES_AT_ONCE];
    for (size_t count = LINES_AT_ONCE; count == LINES_AT_ONCE;) {
        const uint8_t *end;
        size_t limit_bytes =
            builder->bytes.size + text.size + (size_t)LINES_AT_ONCE * BUILDER_RECORD_OVERHEAD_BYTES;
        for (count = 0; count < LINES_AT_ONCE && (end = memchr(text.data, '\n', text.size));) {
            lines[count] = slice_make(text.data, (size_t)(end - text.data));
            text = slice_after(text, lines[count++].size + 1);
        }
        builder_add_values(builder, &(struct record){0}, lines, count, limit_bytes);
    }
    return text;
}

static ARRAY(int) brokers;

static void send_batch(struct builder *builder, int16_t acks)
{
    struct slice batch = builder_finish(builder);
    ARRAY_EACH (fd, brokers)
        producing_send(*fd, "bare", 0, acks, batch);
    builder_reset(builder);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: bare-producer FILE PORT...");
    for (int i = 2; i < argc; i++)
        *ARRAY_PUSH(brokers) = probe_connect(argv[i]);
    int file = open(argv[1], O_RDONLY);
    if (file < 0)
        err(1, "cannot open %s", argv[1]);
    struct buffer text = {0};
    struct builder builder = {0};
    builder_reset(&builder);
    for (ssize_t count; (count = read(file, buffer_reserve(&text, READ_BYTES), READ_BYTES)) > 0;) {
        if (builder.bytes.size >= BATCH_BYTES)
            send_batch(&builder, KAFKA_ACKS_NONE);
        text.size += (size_t)count;
        if (memchr(text.data + text.size - count, '\n', (size_t)count))
            buffer_discard(&text, text.size - add_lines(&builder, buffer_slice(&text)).size);
    }
    send_batch(&builder, KAFKA_ACKS_ALL);
    ARRAY_EACH (fd, brokers)
        producing_await(*fd);
    builder_free(&builder);
    buffer_free(&text);
    return 0;
}
