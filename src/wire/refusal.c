#include "wire/refusal.h"

#include "wire/field.h"

struct filling {
    enum kafka_error code;
    const char *message;
    struct arena *arena;
};

/* A struct or a plain value in the request. */
struct asked {
    const struct wire_type *type; /* NULL for a plain value */
    enum wire_kind kind;
    const uint8_t *value;
};

static bool is_named(const struct wire_field *field, const char *name)
{
    return strcmp(field->name, name) == 0;
}

static bool holds_errors(const struct wire_field *field)
{
    if (field->kind != WIRE_struct || !field->is_array)
        return false;
    const struct wire_type *type = field->type();
    for (size_t i = 0; i < type->field_count; i++)
        if (is_named(&type->fields[i], "error_code") || holds_errors(&type->fields[i]))
            return true;
    return false;
}

/* Of the same name, or failing that and with `any`, the first of its kind. */
static const struct wire_field *counterpart(const struct wire_type *type,
                                            const struct wire_field *field, bool any)
{
    const struct wire_field *first = NULL;
    for (size_t i = 0; i < type->field_count; i++) {
        const struct wire_field *other = &type->fields[i];
        if (other->is_array != field->is_array || (!field->is_array && other->kind != field->kind))
            continue;
        if (is_named(other, field->name))
            return other;
        first = first ? first : other;
    }
    return any ? first : NULL;
}

/* Copies what says which item is meant. `first_of_kind` is whether no such field came before. */
static void copy_key(const struct wire_field *field, uint8_t *member, struct asked asked,
                     bool first_of_kind)
{
    if (asked.type == NULL) {
        if (asked.kind == field->kind && first_of_kind)
            memcpy(member, asked.value, field->size);
        return;
    }
    bool names_item = field->kind == WIRE_string || field->kind == WIRE_uuid ||
                      field->kind == WIRE_int8 || is_named(field, "index") ||
                      is_named(field, "partition") || is_named(field, "producer_id");
    const struct wire_field *source =
        counterpart(asked.type, field, first_of_kind && field->kind == WIRE_string);
    if (names_item && source)
        memcpy(member, asked.value + source->offset, field->size);
}

static void fill(const struct filling *filling, const struct wire_type *type, uint8_t *value,
                 struct asked asked, bool is_item);

static void fill_items(const struct filling *filling, const struct wire_field *field,
                       wire_array *items, struct asked asked)
{
    const struct wire_field *same = counterpart(asked.type, field, false);
    for (size_t i = 0; i < asked.type->field_count; i++) {
        const struct wire_field *source = &asked.type->fields[i];
        const wire_array *array = (const void *)(asked.value + source->offset);
        /* DeleteTopics names its topics in one of two arrays, by its version. */
        if (!source->is_array ||
            (same && source != same &&
             ((const wire_array *)(const void *)(asked.value + same->offset))->count > 0))
            continue;
        for (int32_t j = 0; j < array->count; j++) {
            items->items = wire_make_room(items->items, &items->count, &items->capacity,
                                          field->size, filling->arena);
            uint8_t *item = items->items + (size_t)(items->count - 1) * field->size;
            wire_init(field->type(), item);
            fill(filling, field->type(), item,
                 (struct asked){source->type ? source->type() : NULL, source->kind,
                                array->items + (size_t)j * source->size},
                 true);
        }
    }
}

static void fill(const struct filling *filling, const struct wire_type *type, uint8_t *value,
                 struct asked asked, bool is_item)
{
    unsigned kinds_seen = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        const struct wire_field *field = &type->fields[i];
        void *member = value + field->offset;
        if (is_named(field, "error_code")) {
            *(int16_t *)member = (int16_t)filling->code;
        } else if (is_named(field, "error_message")) {
            *(struct slice *)member = slice_text(filling->message);
        } else if (asked.type && holds_errors(field)) {
            fill_items(filling, field, member, asked);
        } else if (is_item && !field->is_array) {
            copy_key(field, member, asked, !(kinds_seen & 1U << field->kind));
            kinds_seen |= 1U << field->kind;
        }
    }
}

void refusal_fill(const struct wire_api *api, const void *request, void *response,
                  enum kafka_error code, const char *message, struct arena *arena)
{
    fill(&(struct filling){code, message, arena}, api->response(), response,
         (struct asked){api->request(), WIRE_struct, request}, false);
}

void refusal_merge(const struct wire_api *api, void *response, const void *refused,
                   struct arena *arena)
{
    const struct wire_type *type = api->response();
    for (size_t i = 0; i < type->field_count; i++) {
        const struct wire_field *field = &type->fields[i];
        if (!holds_errors(field))
            continue;
        wire_array *items = (void *)((uint8_t *)response + field->offset);
        const wire_array *more = (const void *)((const uint8_t *)refused + field->offset);
        for (int32_t j = 0; j < more->count; j++) {
            items->items =
                wire_make_room(items->items, &items->count, &items->capacity, field->size, arena);
            memcpy(items->items + (size_t)(items->count - 1) * field->size,
                   more->items + (size_t)j * field->size, field->size);
        }
    }
}
