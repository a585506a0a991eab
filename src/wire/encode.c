/* From the struct that a description declares to bytes. */
#include "wire/field.h"

#include <assert.h>

struct encoder {
    struct wire_format format;
    struct wire_output *output;
    struct buffer *bytes;
};

static void put_struct(const struct encoder *encoder, const struct wire_type *type,
                       const uint8_t *value);

/* A length or a count, where -1 is null. */
static void put_length(const struct encoder *encoder, bool is_string, int64_t length)
{
    if (encoder->format.flexible)
        buffer_put_uvarint(encoder->bytes, (uint64_t)(length + 1));
    else if (is_string)
        buffer_put_int16(encoder->bytes, (int16_t)length);
    else
        buffer_put_int32(encoder->bytes, (int32_t)length);
}

static void put_slice(const struct encoder *encoder, const struct wire_field *field,
                      struct slice slice)
{
    bool is_string = field->kind == WIRE_string;
    bool is_null =
        !slice.data && !field->is_array && field_nullable(field, encoder->format.version);
    /* Only a message that quotes a long name can outgrow a string. */
    if (is_string)
        slice.size = MIN(slice.size, INT16_MAX);
    put_length(encoder, is_string, is_null ? -1 : (int64_t)slice.size);
    if (slice.data)
        buffer_append(encoder->bytes, slice);
}

static void put_records(const struct encoder *encoder, const struct wire_field *field,
                        const struct wire_records *records)
{
    if (records->source == NULL) {
        /* Clients take empty records better than null ones. */
        put_slice(encoder, field, records->bytes.data ? records->bytes : slice_text(""));
        return;
    }
    assert(encoder->output != NULL);
    put_length(encoder, false, (int64_t)records->source->size);
    *ARRAY_PUSH(encoder->output->splices) =
        (struct wire_splice){encoder->bytes->size, records->source};
    encoder->output->spliced_bytes += records->source->size;
}

static void put_item(const struct encoder *encoder, const struct wire_field *field,
                     const void *item)
{
    switch (field->kind) {
    case WIRE_bool:
    case WIRE_int8:
        buffer_put_byte(encoder->bytes, *(const uint8_t *)item);
        break;
    case WIRE_int16:
        buffer_put_int16(encoder->bytes, *(const int16_t *)item);
        break;
    case WIRE_int32:
        buffer_put_int32(encoder->bytes, *(const int32_t *)item);
        break;
    case WIRE_int64:
        buffer_put_int64(encoder->bytes, *(const int64_t *)item);
        break;
    case WIRE_uuid:
        buffer_append(encoder->bytes, slice_make(item, sizeof(struct uuid)));
        break;
    case WIRE_string:
    case WIRE_bytes:
        put_slice(encoder, field, *(const struct slice *)item);
        break;
    case WIRE_records:
        put_records(encoder, field, item);
        break;
    case WIRE_struct:
        put_struct(encoder, field->type(), item);
        break;
    }
}

static void put_field(const struct encoder *encoder, const struct wire_field *field,
                      const void *member)
{
    if (!field->is_array) {
        put_item(encoder, field, member);
        return;
    }
    const wire_array *array = member;
    bool is_null = array->count < 0 && field_nullable(field, encoder->format.version);
    put_length(encoder, false, is_null ? -1 : MAX(array->count, 0));
    for (int32_t i = 0; i < array->count; i++)
        put_item(encoder, field, array->items + (size_t)i * field->size);
}

static bool is_default(const struct wire_field *field, const void *member)
{
    if (field->is_array)
        return ((const wire_array *)member)->count <= 0;
    if (field_is_number(field))
        return field_get_number(field, member) == field->initial;
    if (field->kind == WIRE_uuid)
        return uuid_is_none(*(const struct uuid *)member);
    if (field->kind != WIRE_struct)
        return ((const struct slice *)member)->data == NULL;
    const struct wire_type *type = field->type();
    for (size_t i = 0; i < type->field_count; i++)
        if (!is_default(&type->fields[i], (const uint8_t *)member + type->fields[i].offset))
            return false;
    return true;
}

static bool sends_tag(const struct encoder *encoder, const struct wire_field *field,
                      const uint8_t *value)
{
    return field->tag_plus_one && field_in_version(field, encoder->format.version) &&
           !is_default(field, value + field->offset);
}

static void put_tagged(const struct encoder *encoder, const struct wire_field *field,
                       const void *member)
{
    struct buffer body = {0};
    put_field(&(struct encoder){encoder->format, NULL, &body}, field, member);
    buffer_put_uvarint(encoder->bytes, field->tag_plus_one - 1U);
    buffer_put_uvarint(encoder->bytes, body.size);
    buffer_append(encoder->bytes, buffer_slice(&body));
    buffer_free(&body);
}

static void put_struct(const struct encoder *encoder, const struct wire_type *type,
                       const uint8_t *value)
{
    const struct wire_field *end = type->fields + type->field_count;
    uint64_t tags = 0;
    for (const struct wire_field *field = type->fields; field < end; field++) {
        if (field->tag_plus_one)
            tags += sends_tag(encoder, field, value);
        else if (field_in_version(field, encoder->format.version))
            put_field(encoder, field, value + field->offset);
    }
    if (!encoder->format.flexible)
        return;
    buffer_put_uvarint(encoder->bytes, tags);
    for (const struct wire_field *field = type->fields; tags > 0 && field < end; field++)
        if (sends_tag(encoder, field, value))
            put_tagged(encoder, field, value + field->offset);
}

void wire_encode(const struct wire_type *type, const void *value, struct wire_format format,
                 struct wire_output *output)
{
    put_struct(&(struct encoder){format, output, &output->bytes}, type, value);
}

void wire_encode_flat(const struct wire_type *type, const void *value, struct wire_format format,
                      struct buffer *out)
{
    put_struct(&(struct encoder){format, NULL, out}, type, value);
}

void wire_output_free(struct wire_output *output)
{
    ARRAY_EACH (splice, output->splices)
        if (splice->source->release)
            splice->source->release(splice->source);
    ARRAY_FREE(output->splices);
    buffer_free(&output->bytes);
    output->spliced_bytes = 0;
}
