#include "cli/produce/packing.h"

#include "base/memory.h"

#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

static void advance(struct packing_flow *flow, size_t taken, size_t given)
{
    flow->in = slice_after(flow->in, taken);
    flow->out += given;
    flow->room -= given;
}

struct gzip {
    bool in_body;
    struct isal_gzip_header header;
    struct inflate_state state;
};

static void *open_gzip(void)
{
    struct gzip *gzip = MEMORY_NEW(struct gzip);
    isal_inflate_init(&gzip->state);
    isal_gzip_header_init(&gzip->header);
    return gzip;
}

static enum packing_result step_gzip(void *owner, struct packing_flow *flow)
{
    struct gzip *gzip = owner;
    struct inflate_state *state = &gzip->state;
    state->next_in = (uint8_t *)flow->in.data;
    state->avail_in = (uint32_t)flow->in.size;
    state->next_out = flow->out;
    state->avail_out = (uint32_t)flow->room;
    int status = gzip->in_body ? isal_inflate(state) : isal_read_gzip_header(state, &gzip->header);
    size_t taken = status < 0 ? 0 : flow->in.size - state->avail_in; /* which a fault can spoil */
    advance(flow, taken, flow->room - state->avail_out);
    if (!gzip->in_body) {
        state->crc_flag = ISAL_GZIP_NO_HDR_VER;
        gzip->in_body = status == ISAL_DECOMP_OK;
        return status < 0 ? PACKING_FOREIGN : PACKING_MORE;
    }
    return status != ISAL_DECOMP_OK                  ? PACKING_DAMAGED
           : state->block_state == ISAL_BLOCK_FINISH ? PACKING_ENDED
                                                     : PACKING_MORE;
}

static void *open_zstd(void)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    if (stream == NULL)
        abort();
    ZSTD_DCtx_setParameter(stream, ZSTD_d_windowLogMax, __builtin_ctzll(PACKING_MEMORY_BYTES));
    return stream;
}

static enum packing_result step_zstd(void *stream, struct packing_flow *flow)
{
    ZSTD_inBuffer in = {flow->in.data, flow->in.size, 0};
    ZSTD_outBuffer out = {flow->out, flow->room, 0};
    size_t status = ZSTD_decompressStream(stream, &out, &in);
    advance(flow, in.pos, out.pos);
    ZSTD_ErrorCode code = ZSTD_getErrorCode(status);
    return code == ZSTD_error_no_error         ? (status == 0 ? PACKING_ENDED : PACKING_MORE)
           : code == ZSTD_error_prefix_unknown ? PACKING_FOREIGN
           : code == ZSTD_error_frameParameter_windowTooLarge ? PACKING_GREEDY
                                                              : PACKING_DAMAGED;
}

static void close_zstd(void *stream)
{
    ZSTD_freeDStream(stream);
}

static void *open_lz4(void)
{
    LZ4F_dctx *context;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)))
        abort();
    return context;
}

static enum packing_result step_lz4(void *context, struct packing_flow *flow)
{
    size_t taken = flow->in.size;
    size_t given = flow->room;
    size_t status = LZ4F_decompress(context, flow->out, &given, flow->in.data, &taken, NULL);
    advance(flow, taken, given);
    return LZ4F_isError(status) ? PACKING_DAMAGED : status == 0 ? PACKING_ENDED : PACKING_MORE;
}

static void close_lz4(void *context)
{
    LZ4F_freeDecompressionContext(context);
}

static const struct packing packings[] = {
    {".gz", "gzip", open_gzip, step_gzip, memory_free, true},
    {".zst", "zstd", open_zstd, step_zstd, close_zstd, false},
    {".lz4", "lz4", open_lz4, step_lz4, close_lz4, false},
};

const struct packing *packing_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && dot > path && i < COUNT_OF(packings); i++)
        if (strcmp(dot, packings[i].ending) == 0)
            return &packings[i];
    return NULL;
}

bool packing_is_beyond_us(const char *path)
{
    static const char *const endings[] = {".xz", ".bz2", ".zip", ".Z"};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(endings); i++)
        if (strcmp(dot, endings[i]) == 0)
            return true;
    return false;
}
