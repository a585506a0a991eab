/* From bytes to the struct that a description declares. */
#include "wire/field.h"

struct decoder {
    struct wire_format format;
    struct arena *arena;
    struct wire_bounds bounds;
    size_t allocated_bytes;
    size_t half_entries;
    const char *failed_at;
};

static void get_struct(struct decoder *decoder, struct cursor *cursor, const struct wire_type *type,
                       uint8_t *value);

static bool is_over_bounds(const struct decoder *decoder)
{
    return decoder->allocated_bytes > decoder->bounds.size_bytes ||
           decoder->half_entries > 2 * decoder->bounds.entries;
}

/* A length or a count, where -1 is null. */
static int64_t get_length(const struct decoder *decoder, struct cursor *cursor, bool is_string,
                          bool nullable)
{
    int64_t length = decoder->format.flexible ? (int64_t)(cursor_uvarint(cursor) - 1)
                     : is_string              ? cursor_int16(cursor)
                                              : cursor_int32(cursor);
    if (length < (nullable ? -1 : 0) || length > (int64_t)cursor_left(cursor) ||
        (is_string && length > INT16_MAX)) {
        cursor_fail(cursor);
        return 0;
    }
    return length;
}

static void get_item(struct decoder *decoder, struct cursor *cursor, const struct wire_field *field,
                     void *item)
{
    switch (field->kind) {
    case WIRE_bool:
        *(bool *)item = cursor_int8(cursor) != 0;
        break;
    case WIRE_int8:
        *(int8_t *)item = cursor_int8(cursor);
        break;
    case WIRE_int16:
        *(int16_t *)item = cursor_int16(cursor);
        break;
    case WIRE_int32:
        *(int32_t *)item = cursor_int32(cursor);
        break;
    case WIRE_int64:
        *(int64_t *)item = cursor_int64(cursor);
        break;
    case WIRE_uuid: {
        struct slice bytes = cursor_take(cursor, sizeof(struct uuid));
        if (bytes.data)
            memcpy(item, bytes.data, bytes.size);
        break;
    }
    case WIRE_string:
    case WIRE_bytes:
    case WIRE_records: { /* which start with a slice */
        bool nullable = !field->is_array && field_nullable(field, decoder->format.version);
        int64_t length = get_length(decoder, cursor, field->kind == WIRE_string, nullable);
        *(struct slice *)item = cursor_take_nullable(cursor, length);
        break;
    }
    case WIRE_struct:
        get_struct(decoder, cursor, field->type(), item);
        break;
    }
}

static void get_array(struct decoder *decoder, struct cursor *cursor,
                      const struct wire_field *field, wire_array *array)
{
    /* Some clients send null for an empty array, so any array may be null. */
    int64_t count = get_length(decoder, cursor, false, true);
    if (count <= 0) {
        array->count = field_nullable(field, decoder->format.version) ? (int32_t)count : 0;
        return;
    }
    decoder->allocated_bytes += (size_t)count * field->size;
    decoder->half_entries += (size_t)count * (field_is_number(field) ? 1 : 2);
    if (is_over_bounds(decoder)) {
        cursor_fail(cursor);
        return;
    }
    array->count = (int32_t)count;
    array->items = field->kind == WIRE_struct
                       ? wire_allocate(field->type(), array->count, decoder->arena)
                       : arena_allocate(decoder->arena, (size_t)count, field->size);
    for (size_t i = 0; i < (size_t)count && !cursor->failed; i++)
        get_item(decoder, cursor, field, array->items + i * field->size);
}

static void get_field(struct decoder *decoder, struct cursor *cursor,
                      const struct wire_field *field, uint8_t *value)
{
    void *member = value + field->offset;
    if (field->is_array)
        get_array(decoder, cursor, field, member);
    else
        get_item(decoder, cursor, field, member);
    if (cursor->failed && decoder->failed_at == NULL)
        decoder->failed_at = field->name;
}

/* Unknown tags are skipped. */
static void get_tagged(struct decoder *decoder, struct cursor *cursor, const struct wire_type *type,
                       uint8_t *value)
{
    uint64_t tag = cursor_uvarint(cursor);
    struct cursor body = cursor_over(cursor_take(cursor, cursor_uvarint(cursor)));
    for (size_t i = 0; i < type->field_count && !cursor->failed; i++) {
        const struct wire_field *field = &type->fields[i];
        if (field->tag_plus_one && field->tag_plus_one - 1U == tag &&
            field_in_version(field, decoder->format.version)) {
            get_field(decoder, &body, field, value);
            if (!cursor_finished(&body))
                cursor_fail(cursor);
        }
    }
}

static void get_struct(struct decoder *decoder, struct cursor *cursor, const struct wire_type *type,
                       uint8_t *value)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const struct wire_field *field = &type->fields[i];
        if (!field->tag_plus_one && field_in_version(field, decoder->format.version))
            get_field(decoder, cursor, field, value);
    }
    if (decoder->format.flexible)
        for (uint64_t tags = cursor_uvarint(cursor); tags > 0 && !cursor->failed; tags--)
            get_tagged(decoder, cursor, type, value);
}

bool wire_decode(const struct wire_type *type, void *value, struct wire_format format,
                 struct cursor *cursor, struct arena *arena, struct error *error)
{
    return wire_decode_within(WIRE_BOUNDS_WIDEST, type, value, format, cursor, arena, error);
}

bool wire_decode_within(struct wire_bounds bounds, const struct wire_type *type, void *value,
                        struct wire_format format, struct cursor *cursor, struct arena *arena,
                        struct error *error)
{
    struct decoder decoder = {.format = format, .arena = arena, .bounds = bounds};
    wire_init(type, value);
    get_struct(&decoder, cursor, type, value);
    if (!cursor->failed)
        return true;
    return error_set(error, ERROR_FAILED, "%s at %s",
                     is_over_bounds(&decoder) ? "too many entries" : "malformed or cut short",
                     decoder.failed_at ? decoder.failed_at : "the tagged fields");
}
