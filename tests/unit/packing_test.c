/* Unpacking gzip, whose reader must not care where its input and its room end. */
#include "base/memory.h"
#include "cli/produce/packing.h"
#include "unit/dice.h"
#include "unit/test.h"

#include <zlib.h>

static void add_member(struct dice *dice, struct buffer *plain, struct buffer *packed)
{
    size_t size = (size_t)dice_skewed(dice, 100000);
    int64_t letters = dice_one_in(dice, 4) ? 256 : 1 + dice_below(dice, 8);
    uint8_t *text = buffer_extend(plain, size);
    for (size_t i = 0; i < size; i++)
        text[i] = (uint8_t)dice_below(dice, letters);

    uint8_t word[] = "access.log";
    gz_header header = {.name = dice_one_in(dice, 2) ? word : NULL,
                        .comment = dice_one_in(dice, 2) ? word : NULL,
                        .extra = dice_one_in(dice, 2) ? word : NULL,
                        .extra_len = (uInt)dice_below(dice, sizeof word),
                        .hcrc = dice_one_in(dice, 2)};
    z_stream stream = {.next_in = text, .avail_in = (uInt)size};
    deflateInit2(&stream, (int)dice_below(dice, 4), Z_DEFLATED, 16 + MAX_WBITS, 8,
                 dice_one_in(dice, 4) ? Z_FIXED : Z_DEFAULT_STRATEGY);
    deflateSetHeader(&stream, &header);
    stream.avail_out = (uInt)(2 * size + KIB);
    stream.next_out = buffer_reserve(packed, stream.avail_out);
    CHECK_EQUAL(deflate(&stream, Z_FINISH), Z_STREAM_END);
    packed->size += stream.total_out;
    deflateEnd(&stream);
}

/* Takes one member off `rest`. It gives PACKING_MORE if the bytes end first. */
static enum packing_result unpack_member(struct dice *dice, struct slice *rest, struct buffer *out)
{
    const struct packing *gzip = packing_of("log.gz");
    void *state = gzip->open();
    int64_t most_bytes = dice_one_in(dice, 2) ? 20 : 70000;
    enum packing_result result = PACKING_MORE;
    for (bool starved = false; result == PACKING_MORE && !starved;) {
        size_t given = (size_t)dice_skewed(dice, most_bytes);
        given = MIN(given, rest->size);
        size_t room = 1 + (size_t)dice_skewed(dice, 70000);
        struct packing_flow flow = {slice_make(rest->data, given), buffer_reserve(out, room), room};
        result = gzip->step(state, &flow);
        CHECK(flow.in.size <= given);
        out->size += room - flow.room;
        *rest = slice_after(*rest, given - flow.in.size);
        starved = rest->size == 0 && flow.room > 0;
    }
    gzip->close(state);
    return result;
}

SEEDED_TEST(members_come_out_whole_however_they_are_cut_up_and_one_cut_short_never_ends, 400)
{
    struct dice dice = {seed};
    struct buffer plain = {0};
    struct buffer packed = {0};
    struct buffer out = {0};
    buffer_reserve(&plain, 1);
    add_member(&dice, &plain, &packed);
    size_t first_bytes = packed.size;
    add_member(&dice, &plain, &packed);

    struct slice rest = buffer_slice(&packed);
    CHECK_EQUAL(unpack_member(&dice, &rest, &out), PACKING_ENDED);
    CHECK_EQUAL(packed.size - rest.size, first_bytes);
    CHECK_EQUAL(unpack_member(&dice, &rest, &out), PACKING_ENDED);
    CHECK_EQUAL(rest.size, 0);
    CHECK_BYTES(buffer_slice(&out), buffer_slice(&plain));

    rest = slice_make(packed.data, first_bytes - 1 - (size_t)dice_below(&dice, 19));
    CHECK_EQUAL(unpack_member(&dice, &rest, &out), PACKING_MORE);
    buffer_free(&plain);
    buffer_free(&packed);
    buffer_free(&out);
}
