/* Batches, the records in them, and markers. */
#include "base/arena.h"
#include "record/builder.h"
#include "record/marker.h"
#include "unit/dice.h"
#include "unit/test.h"

#define RECORDS_MAX 40

static struct builder builder;
static struct record_reader reader;
static struct record records[RECORDS_MAX];
static struct arena arena;
static struct buffer scratch;
static struct error error;

static struct slice any_field(struct dice *dice)
{
    if (dice_one_in(dice, 5))
        return SLICE_NULL;
    size_t size = (size_t)dice_skewed(dice, 20 * KIB);
    uint8_t *bytes = arena_allocate(&arena, size, 1);
    dice_fill(dice, bytes, size / 4);
    return slice_make(bytes, size);
}

static struct record any_record(struct dice *dice)
{
    struct record record = {.timestamp_ms = dice_skewed(dice, INT64_MAX - 1)};
    record.key = any_field(dice);
    record.value = any_field(dice);
    record.header_count = (int32_t)dice_skewed(dice, 3);
    scratch.size = 0;
    for (int i = 0; i < record.header_count; i++)
        builder_encode_header(&scratch, (struct record_header){slice_text("h"), any_field(dice)});
    record.headers = arena_copy(&arena, buffer_slice(&scratch));
    return record;
}

static struct batch parse(struct slice bytes)
{
    struct batch batch;
    CHECK_EQUAL(batch_parse(bytes, &batch), BATCH_WHOLE);
    return batch;
}

static struct batch any_batch(struct dice *dice)
{
    arena_free(&arena);
    builder_reset(&builder);
    for (int64_t i = 0, count = 1 + dice_skewed(dice, RECORDS_MAX - 1); i < count; i++) {
        records[i] = any_record(dice);
        builder_add(&builder, &records[i]);
    }
    builder_compress(&builder, (enum codec_kind)dice_below(dice, CODEC_COUNT), &reader.codec,
                     &scratch);
    return parse(builder_finish(&builder));
}

static void start_with(const char *key, const char *value)
{
    builder_reset(&builder);
    builder_add(
        &builder,
        &(struct record){.timestamp_ms = 1000, .key = slice_text(key), .value = slice_text(value)});
}

static bool passes_checks(void)
{
    struct batch batch = parse(builder_finish(&builder));
    return record_check_all(&reader, &batch, &(struct record_summary){0}, &error);
}

static void check_same_field(struct slice actual, struct slice expected)
{
    CHECK_EQUAL(actual.data == NULL, expected.data == NULL);
    CHECK_BYTES(actual, expected);
}

TEST(a_batch_has_the_bytes_that_kafka_documents)
{
    start_with(NULL, "hi");
    struct slice bytes = builder_finish(&builder);
    static const char front[] = "\0\0\0\0\0\0\0\0\0\0\0\x3a\xff\xff\xff\xff\2";
    static const char back[] = "\0\0\0\0\0\0\0\0\0\0\0\0\3\xe8\0\0\0\0\0\0\3\xe8"
                               "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\1"
                               "\x10\0\0\0\1\4hi\0";
    CHECK_BYTES(slice_make(bytes.data, 17), slice_make(front, sizeof front - 1));
    CHECK_BYTES(slice_after(bytes, 21), slice_make(back, sizeof back - 1));
}

SEEDED_TEST(records_read_back_as_they_were_added_and_stamping_keeps_the_checksum, 300)
{
    struct batch batch = any_batch(&(struct dice){seed});
    batch_stamp(&batch, builder.bytes.data, 500, 7);
    batch = parse(batch_bytes(&batch));
    CHECK(batch_intact(&batch) && batch.leader_epoch == 7);
    CHECK_OK(record_reader_open(&reader, &batch, &error));
    int64_t count = 0;
    bool all_keyed = true;
    for (struct record record; record_next(&reader, &record); count++) {
        CHECK_EQUAL(record.offset, 500 + count);
        CHECK_EQUAL(record.timestamp_ms, records[count].timestamp_ms);
        check_same_field(record.key, records[count].key);
        check_same_field(record.value, records[count].value);
        CHECK_EQUAL(record.header_count, records[count].header_count);
        CHECK_BYTES(record.headers, records[count].headers);
        all_keyed &= record.key.data != NULL;
    }
    CHECK_OK(record_reader_finish(&reader, &error));
    CHECK_EQUAL(batch_end_offset(&batch), 500 + count);
    struct record_summary summary;
    CHECK_OK(record_check_all(&reader, &batch, &summary, &error));
    CHECK(summary.max_timestamp_ms == batch.max_timestamp_ms && summary.all_keyed == all_keyed);
}

TEST(headers_keep_their_order_and_null_values)
{
    scratch.size = 0;
    builder_encode_header(&scratch, (struct record_header){slice_text("a"), SLICE_NULL});
    builder_encode_header(&scratch, (struct record_header){slice_text("a"), slice_text("")});
    struct cursor headers = cursor_over(buffer_slice(&scratch));
    struct record_header header;
    CHECK(record_header_next(&headers, &header) && slice_is(header.name, "a"));
    CHECK(header.value.data == NULL);
    CHECK(record_header_next(&headers, &header) && header.value.data != NULL);
    CHECK(!record_header_next(&headers, &header));
}

TEST(every_flipped_bit_after_the_magic_fails_the_checksum)
{
    start_with("key", "value");
    struct slice bytes = builder_finish(&builder);
    for (size_t bit = 17 * 8; bit < bytes.size * 8; bit++) {
        builder.bytes.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        struct batch batch;
        CHECK(batch_parse(bytes, &batch) != BATCH_WHOLE || !batch_intact(&batch));
        builder.bytes.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

TEST(short_old_and_absurd_batches_are_told_apart)
{
    start_with("key", "value");
    struct slice bytes = builder_finish(&builder);
    struct batch batch;
    for (size_t size = 0; size < bytes.size; size++)
        CHECK_EQUAL(batch_parse(slice_make(bytes.data, size), &batch),
                    size < BATCH_HEADER_BYTES ? BATCH_NO_HEADER : BATCH_PARTIAL);
    static const int32_t lengths[] = {-1, 0, BATCH_HEADER_BYTES - 13, BATCH_MAX_BYTES};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        bytes_store32(builder.bytes.data + 8, lengths[i]);
        CHECK_EQUAL(batch_parse(bytes, &batch), BATCH_MALFORMED);
    }
    builder.bytes.data[16] = 1;
    CHECK_EQUAL(batch_parse(bytes, &batch), BATCH_OLD_FORMAT);
}

TEST(a_batch_must_hold_just_the_records_that_it_announces)
{
    start_with("k", "v");
    CHECK_OK(passes_checks());
    builder.batch.record_count = 2;
    builder.batch.last_offset_delta = 1;
    CHECK(!passes_checks());

    start_with("k", "v");
    buffer_put_byte(&builder.bytes, 0);
    CHECK(!passes_checks());

    start_with("k", "v");
    builder_add_at(&builder, &(struct record){0}, 2);
    CHECK(!passes_checks());
    builder.batch.last_offset_delta = 1;
    CHECK(!passes_checks());

    builder_reset(&builder);
    CHECK(!passes_checks());
}

TEST(the_brokers_time_stands_for_every_record)
{
    start_with("k", "v");
    builder.batch.attributes = BATCH_LOG_APPEND_TIME;
    builder.batch.max_timestamp_ms = 77;
    struct batch batch = parse(builder_finish(&builder));
    struct record record;
    CHECK(record_reader_open(&reader, &batch, &error) && record_next(&reader, &record));
    CHECK_EQUAL(record.timestamp_ms, 77);
}

SEEDED_TEST(a_mutated_batch_is_refused_or_read_within_its_bounds, 3000)
{
    struct dice dice = {seed};
    any_batch(&dice);
    dice_mutate(&dice, &builder.bytes);
    if (builder.bytes.size >= BATCH_HEADER_BYTES)
        bytes_store32(builder.bytes.data + 8, (int32_t)builder.bytes.size - 12);
    void *exact = memory_copy(builder.bytes.data, builder.bytes.size);
    struct batch batch;
    if (batch_parse(slice_make(exact, builder.bytes.size), &batch) == BATCH_WHOLE) {
        bool valid = record_check_all(&reader, &batch, &(struct record_summary){0}, &error);
        CHECK(valid ? reader.records_left == 0 : error.kind == ERROR_DATA);
    }
    memory_free(exact);
}

static bool parse_marker(char type, int16_t attributes, struct marker *marker)
{
    builder_reset(&builder);
    builder_add(&builder, &(struct record){.key = slice_make((char[]){0, 0, 0, type}, 4),
                                           .value = slice_make("\0\0\0\0\0\x09", 6)});
    builder.batch.attributes = attributes;
    struct batch batch = parse(builder_finish(&builder));
    return marker_parse(&batch, marker);
}

TEST(only_a_control_batch_that_commits_or_aborts_is_a_marker)
{
    struct marker marker;
    CHECK(parse_marker(1, BATCH_CONTROL, &marker) && marker.committed);
    CHECK(parse_marker(0, BATCH_CONTROL, &marker) && !marker.committed);
    CHECK_EQUAL(marker.coordinator_epoch, 9);
    CHECK(!parse_marker(2, BATCH_CONTROL, &marker) && !parse_marker(1, 0, &marker));
}

TEST(sequence_numbers_wrap_to_zero)
{
    CHECK_EQUAL(batch_sequence_after(INT32_MAX - 1, 1), INT32_MAX);
    CHECK_EQUAL(batch_sequence_after(INT32_MAX - 1, 4), 2);
}
