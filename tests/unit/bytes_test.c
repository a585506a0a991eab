/* Integers, slices, buffers and the cursor. */
#include "base/cursor.h"
#include "base/memory.h"
#include "unit/dice.h"
#include "unit/test.h"

static int64_t any_number(struct dice *dice)
{
    static const int64_t edges[] = {0, -1, 63, 64, -64, -65, 8191, 8192, INT64_MIN, INT64_MAX};
    if (dice_one_in(dice, 4))
        return edges[dice_below(dice, COUNT_OF(edges))];
    return (int64_t)dice_roll(dice) >> dice_below(dice, 64);
}

TEST(integers_are_big_endian_and_varints_low_bits_first)
{
    struct buffer out = {0};
    buffer_put_int16(&out, -2);
    buffer_put_int32(&out, 0x01020304);
    buffer_put_int64(&out, 0x05060708090a0b0c);
    buffer_put_uvarint(&out, 300);
    buffer_put_uvarint(&out, bytes_zigzag(-2));
    CHECK_TEXT(buffer_slice(&out), "\xff\xfe\1\2\3\4\5\6\7\10\11\12\13\14\xac\2\3");
    buffer_free(&out);
}

SEEDED_TEST(a_varint_reads_back_and_no_part_of_it_does, 2000)
{
    int64_t number = any_number(&(struct dice){seed});
    uint8_t bytes[BYTES_VARINT_MAX];
    size_t size = (size_t)(bytes_store_varint(bytes, number) - bytes);
    CHECK_EQUAL(bytes_varint_size(number), size);
    struct cursor cursor = cursor_over(slice_make(bytes, size));
    CHECK_EQUAL(cursor_varint(&cursor), number);
    CHECK(cursor_finished(&cursor));
    while (size-- > 0) {
        cursor = cursor_over(slice_make(bytes, size));
        CHECK(cursor_varint(&cursor) == 0 && cursor.failed);
    }
}

TEST(an_endless_varint_is_refused)
{
    struct cursor cursor = cursor_over(slice_text("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\1"));
    cursor_uvarint(&cursor);
    CHECK(cursor.failed);
}

TEST(a_cursor_stays_failed_after_one_read_too_many)
{
    struct cursor cursor = cursor_over(slice_text("abc"));
    CHECK(cursor_take_nullable(&cursor, -1).data == NULL && !cursor.failed);
    CHECK_EQUAL(cursor_int32(&cursor), 0);
    CHECK_EQUAL(cursor_int8(&cursor), 0);
    CHECK(cursor.failed && !cursor_finished(&cursor));

    cursor = cursor_over(slice_text("abc"));
    CHECK(cursor_take_nullable(&cursor, -2).data == NULL && cursor.failed);
}

SEEDED_TEST(a_printed_number_parses_back, 500)
{
    int64_t number = any_number(&(struct dice){seed});
    struct buffer text = {0};
    buffer_printf(&text, "%lld", (long long)number);
    int64_t parsed = 0;
    CHECK(slice_to_int64(buffer_slice(&text), &parsed));
    CHECK_EQUAL(parsed, number);
    buffer_free(&text);
}

TEST(what_is_not_wholly_a_number_does_not_parse)
{
    static const char *const texts[] = {
        "", "-", "+1", " 1", "1 ", "1x", "--1", "9223372036854775808", "-9223372036854775809"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        CHECK(!slice_to_int64(slice_text(texts[i]), &(int64_t){0}));
}

TEST(splitting_keeps_empty_parts_and_trimming_drops_blanks)
{
    struct buffer seen = {0};
    for (struct slice rest = slice_text(",a b,, \tc\r\n,"), part; slice_split(&rest, ',', &part);)
        buffer_printf(&seen, "[%.*s]", SLICE_PRINT(slice_trim(part)));
    CHECK_TEXT(buffer_slice(&seen), "[][a b][][c][]");
    buffer_free(&seen);
}

TEST(a_buffer_takes_text_of_any_length_and_drops_its_front)
{
    struct buffer out = {0};
    CHECK(buffer_slice(&out).data != NULL);
    for (int width = 1; width < 300; width++) {
        buffer_printf(&out, "%*d", width, 7);
        CHECK_EQUAL(strlen(buffer_text(&out)), width);
        buffer_discard(&out, (size_t)width - 1);
        CHECK_TEXT(buffer_slice(&out), "7");
        buffer_discard(&out, 1);
    }
    buffer_free(&out);
}
