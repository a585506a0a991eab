#include "record/codec.h"

#include "base/cursor.h"
#include "base/memory.h"

#include <assert.h>
#include <isa-l/igzip_lib.h>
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

struct gzip_packer {
    struct isal_zstream stream;
    uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
};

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
    if (codec->gzip_packer == NULL)
        codec->gzip_packer = MEMORY_NEW(struct gzip_packer);
    struct isal_zstream *stream = &codec->gzip_packer->stream;
    isal_deflate_stateless_init(stream);
    stream->gzip_flag = IGZIP_GZIP;
    stream->level = 1;
    stream->level_buf = codec->gzip_packer->tables;
    stream->level_buf_size = sizeof codec->gzip_packer->tables;
    stream->next_in = (uint8_t *)plain.data;
    stream->avail_in = (uint32_t)plain.size;
    /* At worst it stores the bytes as they are, with five more for each 64 KiB. */
    stream->avail_out = (uint32_t)(plain.size + plain.size / KIB + KIB);
    stream->next_out = buffer_reserve(out, stream->avail_out);
    if (isal_deflate_stateless(stream) != COMP_OK)
        abort();
    out->size += stream->total_out;
}

/* Takes one of gzip's members off `rest`. */
static enum outcome unpack_gzip_member(const struct unpacking *job, struct slice *rest)
{
    struct inflate_state *state = job->codec->gzip_unpacker;
    isal_inflate_init(state);
    state->crc_flag = ISAL_GZIP;
    state->next_in = (uint8_t *)rest->data;
    state->avail_in = (uint32_t)rest->size;
    do {
        size_t room = make_room(job);
        state->next_out = job->out->data + job->out->size;
        state->avail_out = (uint32_t)room;
        if (isal_inflate(state) != ISAL_DECOMP_OK)
            return MALFORMED;
        job->out->size += room - state->avail_out;
        if (job->out->size > job->max_bytes)
            return TOO_LARGE;
    } while (state->block_state != ISAL_BLOCK_FINISH && state->avail_out == 0);
    *rest = slice_after(*rest, rest->size - state->avail_in);
    return state->block_state == ISAL_BLOCK_FINISH ? UNPACKED : MALFORMED;
}

static enum outcome unpack_gzip_leniently(const struct unpacking *job)
{
    if (job->codec->gzip_unpacker == NULL)
        job->codec->gzip_unpacker = MEMORY_NEW(struct inflate_state);
    struct slice rest = job->packed;
    enum outcome outcome;
    do
        outcome = unpack_gzip_member(job, &rest);
    while (outcome == UNPACKED && rest.size > 0);
    return outcome;
}

static enum outcome unpack_gzip(const struct unpacking *job)
{
    if (job->codec->lenient)
        return unpack_gzip_leniently(job);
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
    memory_free(codec->gzip_packer);
    memory_free(codec->gzip_unpacker);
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
