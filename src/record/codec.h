/* Kafka's four compression formats. */
#pragma once

#include "base/buffer.h"

/* Numbered as in a batch's attributes. */
enum codec_kind {
    CODEC_NONE,
    CODEC_GZIP,
    CODEC_SNAPPY,
    CODEC_LZ4,
    CODEC_ZSTD,
    CODEC_COUNT,
};

/* The libraries' working memory, made on first use and kept for the next.
 * Zeroed is ready; one thread at a time may use it. */
struct codec {
    /* Reads gzip with ISA-L, in well under half of zlib's time. That lets flaws pass which zlib
     * refuses, and with it most clients, so it is not for deciding what a topic may hold. */
    bool lenient;

    struct gzip_packer *gzip_packer;
    struct inflate_state *gzip_unpacker;
    struct ZSTD_CCtx_s *zstd_packer;
    struct ZSTD_DCtx_s *zstd_unpacker;
    struct LZ4F_dctx_s *lz4_unpacker;
};

void codec_free(struct codec *codec);

const char *codec_name(enum codec_kind kind);
bool codec_from_name(const char *name, enum codec_kind *kind);

/* Both append to `out`. */
void codec_compress(struct codec *codec, enum codec_kind kind, struct slice plain,
                    struct buffer *out);

/* Fails, with ERROR_DATA, on bad input and once `out` would pass `max_bytes`. */
bool codec_decompress(struct codec *codec, enum codec_kind kind, struct slice packed,
                      size_t max_bytes, struct buffer *out, struct error *error);
