#include "base/memory.h"
#include "record/checksum.h"
#include "record/codec.h"
#include "unit/dice.h"
#include "unit/test.h"

static struct codec codec;
static struct buffer plain;
static struct buffer packed;
static struct buffer unpacked;
static struct error error;

/* The last round is gzip again, read leniently. */
#define EACH_CODEC(kind)                                                                           \
    for (enum codec_kind kind = CODEC_GZIP; (kind) != CODEC_NONE;                                  \
         (kind) = next_codec(kind)) /* NOLINT */

static enum codec_kind next_codec(enum codec_kind kind)
{
    enum codec_kind next = codec.lenient ? CODEC_NONE : kind + 1;
    codec.lenient = next == CODEC_COUNT;
    return codec.lenient ? CODEC_GZIP : next;
}

/* Stretches of noise and repeats, so that some of it compresses. */
static void make_plain(struct dice *dice, int64_t max_bytes)
{
    plain.size = 0;
    for (int64_t left = dice_skewed(dice, max_bytes), size; left > 0; left -= size) {
        size = 1 + dice_skewed(dice, left - 1);
        uint8_t *at = buffer_extend(&plain, (size_t)size);
        if (dice_one_in(dice, 2))
            dice_fill(dice, at, (size_t)size);
        else
            memset(at, 'a', (size_t)size);
    }
}

static void pack(enum codec_kind kind)
{
    packed.size = 0;
    codec_compress(&codec, kind, buffer_slice(&plain), &packed);
}

/* From a copy of just the right size, so that ASan sees a read past the end. */
static bool unpack(enum codec_kind kind, size_t size, size_t max_bytes)
{
    void *exact = memory_copy(packed.data, size);
    unpacked.size = 0;
    bool done =
        codec_decompress(&codec, kind, slice_make(exact, size), max_bytes, &unpacked, &error);
    memory_free(exact);
    CHECK(done || error.kind == ERROR_DATA);
    return done;
}

TEST(the_checksum_is_crc32c)
{
    CHECK_EQUAL(checksum_of(slice_text("123456789")), 0xe3069283);
    CHECK_EQUAL(checksum_of(slice_text("")), 0);
}

TEST(codecs_go_by_kafkas_names_in_any_case)
{
    enum codec_kind found;
    EACH_CODEC (kind)
        CHECK(codec_from_name(codec_name(kind), &found) && found == kind);
    CHECK(codec_from_name("ZStd", &found) && found == 4);
    CHECK(!codec_from_name("brotli", &found));
    CHECK(!unpack((enum codec_kind)5, 0, MIB));
}

SEEDED_TEST(bytes_come_back_within_a_limit_of_their_size_and_no_less, 60)
{
    make_plain(&(struct dice){seed}, 300 * KIB);
    EACH_CODEC (kind) {
        pack(kind);
        CHECK(plain.size == 0 || !unpack(kind, packed.size, plain.size - 1));
        CHECK_OK(unpack(kind, packed.size, plain.size));
        CHECK_BYTES(buffer_slice(&unpacked), buffer_slice(&plain));
    }
}

SEEDED_TEST(data_that_is_cut_short_is_refused, 20)
{
    make_plain(&(struct dice){seed}, 600);
    EACH_CODEC (kind) {
        pack(kind);
        for (size_t size = 0; size < packed.size; size++)
            CHECK(!unpack(kind, size, MIB));
    }
}

SEEDED_TEST(mutated_data_harms_neither_memory_nor_the_next_call, 1000)
{
    struct dice dice = {seed};
    make_plain(&dice, 2000);
    EACH_CODEC (kind) {
        pack(kind);
        dice_mutate(&dice, &packed);
        CHECK(!unpack(kind, packed.size, 4000) || unpacked.size <= 4000);
        pack(kind);
        CHECK_OK(unpack(kind, packed.size, 4000));
        CHECK_BYTES(buffer_slice(&unpacked), buffer_slice(&plain));
    }
}

TEST(a_bomb_is_refused_before_it_takes_the_memory)
{
    plain.size = 0;
    memset(buffer_extend(&plain, 32 * MIB), 0, 32 * MIB);
    EACH_CODEC (kind) {
        pack(kind);
        buffer_free(&unpacked);
        CHECK(!unpack(kind, packed.size, MIB));
        CHECK_CONTAINS(error.message, "unpacks to more than");
        CHECK(unpacked.capacity <= 2 * MIB + 2);
    }
}

TEST(a_few_snappy_bytes_that_claim_a_large_size_take_no_memory)
{
    packed.size = 0;
    buffer_put_uvarint(&packed, 100 * MIB);
    buffer_append(&packed, slice_make("\0a", 2));
    buffer_free(&unpacked);
    CHECK(!unpack(CODEC_SNAPPY, packed.size, 128 * MIB));
    CHECK(unpacked.capacity < MIB);
}

TEST(several_gzip_lz4_or_zstd_frames_in_a_row_read_as_one)
{
    EACH_CODEC (kind) {
        packed.size = 0;
        codec_compress(&codec, kind, slice_text("one "), &packed);
        codec_compress(&codec, kind, slice_text("two"), &packed);
        CHECK_EQUAL(unpack(kind, packed.size, MIB), kind != CODEC_SNAPPY);
        CHECK(kind == CODEC_SNAPPY || slice_is(buffer_slice(&unpacked), "one two"));
    }
}

TEST(gzip_with_a_flag_that_zlib_refuses_is_malformed)
{
    packed.size = 0;
    codec_compress(&codec, CODEC_GZIP, slice_text("one"), &packed);
    packed.data[3] |= 0x80;
    CHECK(!unpack(CODEC_GZIP, packed.size, MIB));
}

SEEDED_TEST(snappy_in_javas_framing_is_read_block_by_block, 200)
{
    struct dice dice = {seed};
    make_plain(&dice, 100 * KIB);
    packed.size = 0;
    buffer_append(&packed, slice_make("\x82SNAPPY\0\0\0\0\1\0\0\0\1", 16));
    for (struct slice rest = buffer_slice(&plain); rest.size > 0;) {
        struct slice block = slice_make(rest.data, MIN(rest.size, 32 * KIB));
        size_t start = packed.size;
        buffer_extend(&packed, 4);
        codec_compress(&codec, CODEC_SNAPPY, block, &packed);
        bytes_store32(packed.data + start, (int32_t)(packed.size - start - 4));
        rest = slice_after(rest, block.size);
    }
    CHECK_OK(unpack(CODEC_SNAPPY, packed.size, plain.size));
    CHECK_BYTES(buffer_slice(&unpacked), buffer_slice(&plain));
    CHECK(!unpack(CODEC_SNAPPY, packed.size - 1, MIB));
    CHECK(plain.size == 0 || !unpack(CODEC_SNAPPY, packed.size, plain.size - 1));
    dice_mutate(&dice, &packed);
    CHECK(!unpack(CODEC_SNAPPY, packed.size, MIB) || unpacked.size <= MIB);
}
