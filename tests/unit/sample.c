#include "unit/sample.h"

#include "record/builder.h"
#include "wire/field.h"

static int64_t make_number(struct sample *sample, const struct wire_field *field)
{
    static const int64_t usual[] = {-1, 0, 0, 0, 1, 1, 2};
    static const int64_t odd[] = {-3, -2, 4, 1000, INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX};
    struct dice *dice = &sample->dice;
    if (field->kind == WIRE_bool)
        return dice_below(dice, 2);
    if (strcmp(field->name, "session_id") == 0)
        return sample->session_id;
    if (dice_one_in(dice, 8))
        return SAMPLE_PICK(sample, odd);
    if (strcmp(field->name, "session_timeout_ms") == 0)
        return 10000;
    return field->initial != 0 && !dice_one_in(dice, 4) ? field->initial
                                                        : SAMPLE_PICK(sample, usual);
}

struct slice sample_batch(struct sample *sample)
{
    struct dice *dice = &sample->dice;
    struct builder builder = {0};
    builder_reset(&builder);
    for (int64_t left = dice_between(dice, 1, 20); left > 0; left--)
        builder_add(&builder, &(struct record){.timestamp_ms = dice_skewed(dice, INT64_MAX / 2),
                                               .value = slice_text("one value of many alike")});
    struct codec codec = {0};
    struct buffer scratch = {0};
    enum codec_kind kind = (enum codec_kind)dice_below(dice, CODEC_COUNT);
    if (kind != CODEC_NONE)
        builder_compress(&builder, kind, &codec, &scratch);
    if (dice_one_in(dice, 2)) {
        builder.batch.producer_id = dice_below(dice, 50);
        builder.batch.producer_epoch = (int16_t)dice_below(dice, 3);
        builder.batch.base_sequence = dice_one_in(dice, 4) ? INT32_MAX : 0;
    }
    builder_finish(&builder);
    if (dice_one_in(dice, 2)) {
        dice_mutate(dice, &builder.bytes);
        if (batch_parse(buffer_slice(&builder.bytes), &builder.batch) == BATCH_WHOLE)
            batch_seal(&builder.batch, builder.bytes.data);
    }
    struct slice batch = arena_copy(&sample->arena, buffer_slice(&builder.bytes));
    codec_free(&codec);
    buffer_free(&scratch);
    builder_free(&builder);
    return batch;
}

static void make_struct(struct sample *sample, const struct wire_type *type, uint8_t *value);

static void make_item(struct sample *sample, const struct wire_field *field, void *item)
{
    static const char *const words[] = {"t", "t",    "t",    "t", "u",  "u",
                                        "",  "../x", "%n\n", "1", "-1", "retention.ms"};
    struct dice *dice = &sample->dice;
    if (field->kind == WIRE_struct)
        make_struct(sample, field->type(), item);
    else if (field_is_number(field))
        field_set_number(field, item, make_number(sample, field));
    else if (field->kind == WIRE_uuid)
        *(struct uuid *)item = dice_one_in(dice, 3) ? (struct uuid){0} : sample->topic_id;
    else if (field->nullable_plus_one && dice_one_in(dice, field->kind == WIRE_string ? 2 : 20))
        *(struct slice *)item = SLICE_NULL;
    else
        *(struct slice *)item = field->kind == WIRE_records
                                    ? sample_batch(sample)
                                    : slice_text(SAMPLE_PICK(sample, words));
}

static void make_struct(struct sample *sample, const struct wire_type *type, uint8_t *value)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const struct wire_field *field = &type->fields[i];
        if (!field->is_array) {
            make_item(sample, field, value + field->offset);
            continue;
        }
        wire_array *array = (wire_array *)(value + field->offset);
        array->count = (int32_t)dice_below(&sample->dice, 4);
        array->items = arena_allocate(&sample->arena, (size_t)array->count, field->size);
        for (int32_t j = 0; j < array->count; j++)
            make_item(sample, field, array->items + (size_t)j * field->size);
        if (field->nullable_plus_one && dice_one_in(&sample->dice, 4))
            array->count = WIRE_NULL_ARRAY;
    }
}

void *sample_value(struct sample *sample, const struct wire_type *type)
{
    void *value = wire_allocate(type, 1, &sample->arena);
    make_struct(sample, type, value);
    return value;
}
