/* Making and copying the structs that descriptions declare. */
#include "wire/field.h"

static void set_defaults(const struct wire_type *type, uint8_t *value)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const struct wire_field *field = &type->fields[i];
        if (field->initial != 0)
            field_set_number(field, value + field->offset, field->initial);
        else if (field->kind == WIRE_struct && !field->is_array)
            set_defaults(field->type(), value + field->offset);
    }
}

void wire_init(const struct wire_type *type, void *value)
{
    set_defaults(type, memset(value, 0, type->size));
}

void *wire_allocate(const struct wire_type *type, int32_t count, struct arena *arena)
{
    uint8_t *items = arena_allocate(arena, (size_t)count, type->size);
    for (size_t i = 0; i < (size_t)count; i++)
        set_defaults(type, items + i * type->size);
    return items;
}

void *wire_make_room(void *items, int32_t *count, int32_t *capacity, size_t size,
                     struct arena *arena)
{
    int32_t used = MAX(*count, 0);
    *count = used + 1;
    if (used < *capacity)
        return items;
    *capacity = MAX(used * 2, 1);
    void *grown = arena_allocate(arena, (size_t)*capacity, size);
    return used > 0 ? memcpy(grown, items, (size_t)used * size) : grown;
}

static void detach_item(const struct wire_field *field, void *item, struct arena *arena)
{
    if (field->kind == WIRE_struct)
        wire_detach(field->type(), item, arena);
    else if (field->kind >= WIRE_string) /* records start with a slice too */
        *(struct slice *)item = arena_copy(arena, *(struct slice *)item);
}

void wire_detach(const struct wire_type *type, void *value, struct arena *arena)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const struct wire_field *field = &type->fields[i];
        void *member = (uint8_t *)value + field->offset;
        if (!field->is_array) {
            detach_item(field, member, arena);
            continue;
        }
        wire_array *array = member;
        array->capacity = 0;
        if (array->count <= 0) {
            array->items = NULL;
            continue;
        }
        size_t size = (size_t)array->count * field->size;
        array->items = memcpy(arena_allocate(arena, 1, size), array->items, size);
        for (size_t at = 0; at < size; at += field->size)
            detach_item(field, array->items + at, arena);
    }
}
