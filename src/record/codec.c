#include "record/codec.h"

#include "base/cursor.h"
#include "base/memory.h"

#include <assert.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <strings.h>
#include <zstd.h>

#define ZLIB_CONST
#include <zlib.h>

/* zlib's way to ask for gzip framing. */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

/* At its best, snappy makes 64 bytes of 3. A block that claims more gets no memory. */
#define SNAPPY_RATIO_MAX 22

enum outcome { UNPACKED, MALFORMED, TOO_LARGE };

struct unpacking {
    struct codec *codec;
    struct slice packed;
    size_t max_bytes;
    struct buffer *out;
};

/* Room to unpack into, up to one byte past the limit so that passing it shows. */
static size_t make_room(const struct unpacking *job)
{
    struct buffer *out = job->out;
    size_t allowed = job->max_bytes + 1 - out->size;
    buffer_reserve(out, MIN(64 * KIB, allowed));
    return MIN(out->capacity - out->size, allowed);
}

static void pack_gzip(struct codec *codec, struct slice plain, struct buffer *out)
{
    (void)codec;
    z_stream stream = {.next_in = plain.data, .avail_in = (uInt)plain.size};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, 8, 0) != Z_OK)
        abort();
    stream.avail_out = (uInt)deflateBound(&stream, plain.size);
    stream.next_out = buffer_reserve(out, stream.avail_out);
    if (deflate(&stream, Z_FINISH) != Z_STREAM_END)
        abort();
    out->size += stream.total_out;
    deflateEnd(&stream);
}

static enum outcome unpack_gzip(const struct unpacking *job)
{
    z_stream stream = {.next_in = job->packed.data, .avail_in = (uInt)job->packed.size};
    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        abort();
    int status = Z_OK;
    while (status == Z_OK && job->out->size <= job->max_bytes) {
        size_t room = make_room(job);
        stream.next_out = job->out->data + job->out->size;
        stream.avail_out = (uInt)room;
        status = inflate(&stream, Z_NO_FLUSH);
        job->out->size += room - stream.avail_out;
        if (status == Z_STREAM_END && stream.avail_in > 0)
            status = inflateReset(&stream); /* another member follows */
    }
    inflateEnd(&stream);
    return job->out->size > job->max_bytes ? TOO_LARGE
           : status == Z_STREAM_END        ? UNPACKED
                                           : MALFORMED;
}

static void pack_snappy(struct codec *codec, struct slice plain, struct buffer *out)
{
    (void)codec;
    size_t size = snappy_max_compressed_length(plain.size);
    char *at = (char *)buffer_reserve(out, size);
    if (snappy_compress((const char *)plain.data, plain.size, at, &size) != SNAPPY_OK)
        abort();
    out->size += size;
}

static enum outcome unpack_snappy_block(const struct unpacking *job, struct slice block)
{
    const char *packed = (const char *)block.data;
    size_t size;
    if (!packed || snappy_uncompressed_length(packed, block.size, &size) != SNAPPY_OK)
        return MALFORMED;
    if (size / SNAPPY_RATIO_MAX > block.size)
        return MALFORMED;
    if (size > job->max_bytes - job->out->size)
        return TOO_LARGE;
    char *at = (char *)buffer_reserve(job->out, size);
    if (snappy_uncompress(packed, block.size, at, &size) != SNAPPY_OK)
        return MALFORMED;
    job->out->size += size;
    return UNPACKED;
}

/* C clients send one raw block. Java's send a header, two version numbers and
 * blocks with their lengths. */
static enum outcome unpack_snappy(const struct unpacking *job)
{
    struct cursor cursor = cursor_over(job->packed);
    if (!slice_equal(cursor_take(&cursor, 8), slice_make("\x82SNAPPY", 8)))
        return unpack_snappy_block(job, job->packed);
    cursor_take(&cursor, 8);
    enum outcome outcome = UNPACKED;
    while (outcome == UNPACKED && !cursor_finished(&cursor))
        outcome = unpack_snappy_block(job, cursor_take(&cursor, (uint32_t)cursor_int32(&cursor)));
    return outcome;
}

static void pack_lz4(struct codec *codec, struct slice plain, struct buffer *out)
{
    (void)codec;
    /* Kafka's own reader refuses blocks that depend on each other. */
    LZ4F_preferences_t options = {.frameInfo.blockMode = LZ4F_blockIndependent};
    size_t room = LZ4F_compressFrameBound(plain.size, &options);
    size_t size =
        LZ4F_compressFrame(buffer_reserve(out, room), room, plain.data, plain.size, &options);
    if (LZ4F_isError(size))
        abort();
    out->size += size;
}

static enum outcome unpack_lz4(const struct unpacking *job)
{
    LZ4F_dctx **context = &job->codec->lz4_unpacker;
    if (*context == NULL && LZ4F_isError(LZ4F_createDecompressionContext(context, LZ4F_VERSION)))
        abort();
    LZ4F_resetDecompressionContext(*context);
    for (struct slice rest = job->packed;;) {
        size_t made = make_room(job);
        size_t taken = rest.size;
        size_t wanted = LZ4F_decompress(*context, job->out->data + job->out->size, &made, rest.data,
                                        &taken, NULL);
        if (LZ4F_isError(wanted) || made + taken == 0)
            return MALFORMED;
        job->out->size += made;
        rest = slice_after(rest, taken);
        if (job->out->size > job->max_bytes)
            return TOO_LARGE;
        if (wanted == 0 && rest.size == 0)
            return UNPACKED;
    }
}

static void pack_zstd(struct codec *codec, struct slice plain, struct buffer *out)
{
    if (codec->zstd_packer == NULL && (codec->zstd_packer = ZSTD_createCCtx()) == NULL)
        abort();
    size_t room = ZSTD_compressBound(plain.size);
    size_t size = ZSTD_compressCCtx(codec->zstd_packer, buffer_reserve(out, room), room, plain.data,
                                    plain.size, 1);
    if (ZSTD_isError(size))
        abort();
    out->size += size;
}

static enum outcome unpack_zstd(const struct unpacking *job)
{
    ZSTD_DCtx **context = &job->codec->zstd_unpacker;
    if (*context == NULL && (*context = ZSTD_createDCtx()) == NULL)
        abort();
    ZSTD_DCtx_reset(*context, ZSTD_reset_session_only);
    for (ZSTD_inBuffer in = {job->packed.data, job->packed.size, 0};;) {
        size_t room = make_room(job);
        ZSTD_outBuffer out = {job->out->data + job->out->size, room, 0};
        size_t before = in.pos;
        size_t wanted = ZSTD_decompressStream(*context, &out, &in);
        if (ZSTD_isError(wanted) || (out.pos == 0 && in.pos == before))
            return MALFORMED;
        job->out->size += out.pos;
        if (job->out->size > job->max_bytes)
            return TOO_LARGE;
        if (wanted == 0 && in.pos == in.size)
            return UNPACKED;
    }
}

static const struct {
    const char *name;
    void (*pack)(struct codec *codec, struct slice plain, struct buffer *out);
    enum outcome (*unpack)(const struct unpacking *job);
} codecs[CODEC_COUNT] = {
    [CODEC_NONE] = {"none", NULL, NULL},
    [CODEC_GZIP] = {"gzip", pack_gzip, unpack_gzip},
    [CODEC_SNAPPY] = {"snappy", pack_snappy, unpack_snappy},
    [CODEC_LZ4] = {"lz4", pack_lz4, unpack_lz4},
    [CODEC_ZSTD] = {"zstd", pack_zstd, unpack_zstd},
};

void codec_free(struct codec *codec)
{
    ZSTD_freeCCtx(codec->zstd_packer);
    ZSTD_freeDCtx(codec->zstd_unpacker);
    LZ4F_freeDecompressionContext(codec->lz4_unpacker);
    *codec = (struct codec){0};
}

const char *codec_name(enum codec_kind kind)
{
    return kind < CODEC_COUNT ? codecs[kind].name : "unknown";
}

bool codec_from_name(const char *name, enum codec_kind *kind)
{
    for (int i = 0; i < CODEC_COUNT; i++) {
        if (strcasecmp(name, codecs[i].name) == 0) {
            *kind = (enum codec_kind)i;
            return true;
        }
    }
    return false;
}

void codec_compress(struct codec *codec, enum codec_kind kind, struct slice plain,
                    struct buffer *out)
{
    assert(kind != CODEC_NONE && kind < CODEC_COUNT);
    codecs[kind].pack(codec, plain, out);
}

bool codec_decompress(struct codec *codec, enum codec_kind kind, struct slice packed,
                      size_t max_bytes, struct buffer *out, struct error *error)
{
    assert(kind != CODEC_NONE && out->size <= max_bytes);
    if (kind >= CODEC_COUNT)
        return error_set(error, ERROR_DATA, "unknown compression type %d", (int)kind);
    enum outcome outcome = codecs[kind].unpack(&(struct unpacking){codec, packed, max_bytes, out});
    if (outcome == TOO_LARGE)
        return error_set(error, ERROR_DATA, "%s data unpacks to more than %zu bytes",
                         codecs[kind].name, max_bytes);
    return outcome == UNPACKED ||
           error_set(error, ERROR_DATA, "malformed %s data", codecs[kind].name);
}
