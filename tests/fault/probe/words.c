#include "fault/probe/words.h"

#include "broker/request.h"
#include "fault/probe/probe.h"
#include "record/builder.h"
#include "record/checksum.h"

#include <ctype.h>
#include <stdlib.h>

#define CHECKSUM_AT 17
#define CHECKED_FROM 21
#define ANY_VERSION (-1)

static const struct {
    const char *name;
    size_t at;
    size_t size;
} header_fields[] = {
    {"base_offset", 0, 8},        {"length", 8, 4},
    {"leader_epoch", 12, 4},      {"magic", 16, 1},
    {"checksum", CHECKSUM_AT, 4}, {"attributes", 21, 2},
    {"last_offset_delta", 23, 4}, {"max_timestamp", 35, 8},
    {"producer_id", 43, 8},       {"producer_epoch", 51, 2},
    {"base_sequence", 53, 4},     {"record_count", 57, 4},
};

static struct slice last_batch;

const struct wire_api *words_find_api(const char *name)
{
    for (int16_t key = 0; key < INT8_MAX; key++)
        if (handlers_find(key) && strcmp(handlers_find(key)->api->name, name) == 0)
            return handlers_find(key)->api;
    return NULL;
}

void words_put_hex(uint8_t *to, const char *hex)
{
    for (; hex[0] && hex[1]; hex += 2)
        *to++ = (uint8_t)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16);
}

uint8_t *words_last_batch(void)
{
    return (uint8_t *)last_batch.data;
}

void words_seal_batch(void)
{
    bytes_store32(words_last_batch() + CHECKSUM_AT,
                  (int32_t)checksum_of(slice_after(last_batch, CHECKED_FROM)));
}

static struct slice repeat(struct slice bytes, size_t count, struct arena *arena)
{
    uint8_t *copies = arena_allocate(arena, count * bytes.size + 1, 1);
    for (size_t i = 0; i < count; i++)
        memcpy(copies + i * bytes.size, bytes.data, bytes.size);
    return slice_make(copies, count * bytes.size);
}

static struct slice read_bytes(const char *text, struct arena *arena)
{
    const char *star = strrchr(text, '*');
    if (strcmp(text, "null") == 0)
        return SLICE_NULL;
    if (star && isdigit((unsigned char)star[1]))
        return repeat(slice_make(text, (size_t)(star - text)), strtoul(star + 1, NULL, 10), arena);
    if (strncmp(text, "0x", 2) != 0)
        return slice_text(text);
    uint8_t *bytes = arena_allocate(arena, strlen(text), 1);
    words_put_hex(bytes, text + 2);
    return slice_make(bytes, strlen(text + 2) / 2);
}

static struct slice make_batch(char *records, struct arena *arena)
{
    struct builder builder = {0};
    builder_reset(&builder);
    for (char *time; (time = strsep(&records, ","));) {
        char *value = strsep(&time, "@");
        struct record record = {.timestamp_ms = time ? strtoll(time, NULL, 10) : 0};
        if (strchr(value, ':'))
            record.key = read_bytes(strsep(&value, ":"), arena);
        record.value = read_bytes(value, arena);
        builder_add(&builder, &record);
    }
    struct slice batch = arena_copy(arena, builder_finish(&builder));
    builder_free(&builder);
    return batch;
}

static struct slice compress_batch(struct slice plain, const char *name, struct arena *arena)
{
    struct batch batch;
    struct codec codec = {0};
    struct buffer packed = {0};
    enum codec_kind kind;
    if (!codec_from_name(name, &kind) || batch_parse(plain, &batch) != BATCH_WHOLE)
        probe_fail("cannot compress that batch with %s", name);
    buffer_extend(&packed, BATCH_HEADER_BYTES);
    codec_compress(&codec, kind, batch_body(&batch), &packed);
    batch.size = packed.size;
    batch.attributes = (int16_t)(batch.attributes | (int)kind);
    batch_seal(&batch, packed.data);
    struct slice result = arena_copy(arena, buffer_slice(&packed));
    buffer_free(&packed);
    codec_free(&codec);
    return result;
}

static void set_in_header(const char *name, uint64_t number)
{
    for (size_t i = 0; i < COUNT_OF(header_fields); i++) {
        if (strcmp(header_fields[i].name, name) != 0)
            continue;
        for (size_t left = header_fields[i].size; left > 0; left--, number >>= 8)
            words_last_batch()[header_fields[i].at + left - 1] = (uint8_t)number;
        if (header_fields[i].at != CHECKSUM_AT)
            words_seal_batch();
        return;
    }
    probe_fail("a batch has no field named %s", name);
}

static void change_batch(struct slice *batch, char *value, struct arena *arena)
{
    const char *name = strsep(&value, "=");
    if (value == NULL || batch->size < BATCH_HEADER_BYTES)
        probe_fail("records.%s needs a batch and a value", name);
    last_batch = *batch;
    if (strcmp(name, "codec") == 0)
        last_batch = *batch = compress_batch(*batch, value, arena);
    else if (strcmp(name, "copies") == 0)
        *batch = repeat(*batch, strtoul(value, NULL, 10), arena);
    else
        set_in_header(name, (uint64_t)strtoll(value, NULL, 10));
}

static void set_value(const struct wire_field *field, void *item, char *text, struct arena *arena)
{
    if (field_is_number(field)) {
        field_set_number(field, item, strtoll(text, NULL, 10));
    } else if (field->kind == WIRE_uuid) {
        struct slice bytes = read_bytes(text, arena);
        *(struct uuid *)item = (struct uuid){0};
        if (bytes.data)
            memcpy(item, bytes.data, MIN(bytes.size, sizeof(struct uuid)));
    } else if (field->kind == WIRE_records && strcmp(text, "null") != 0) {
        last_batch = *(struct slice *)item = make_batch(text, arena);
    } else {
        *(struct slice *)item = read_bytes(text, arena);
    }
}

/* Copies share no arrays, so a word changes only the last. */
static void repeat_last(const struct wire_field *field, wire_array *array, int32_t count,
                        struct arena *arena)
{
    uint8_t *items = arena_allocate(arena, (size_t)count, field->size);
    for (size_t i = 0; i < (size_t)count; i++)
        memcpy(items + i * field->size,
               array->items + MIN(i, (size_t)array->count - 1) * field->size, field->size);
    *array = (wire_array){items, count, count};
    if (field->kind == WIRE_struct)
        wire_detach(field->type(), items + (size_t)(count - 1) * field->size, arena);
}

/* The field of that name, or else the first struct that holds one. */
static const struct wire_field *find_field(const struct wire_type *type, struct slice name,
                                           int16_t version)
{
    const struct wire_field *holder = NULL;
    for (const struct wire_field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        if (version != ANY_VERSION && !field_in_version(field, version))
            continue;
        if (slice_is(name, field->name))
            return field;
        if (!holder && field->kind == WIRE_struct && find_field(field->type(), name, version))
            holder = field;
    }
    return holder;
}

static void apply(const struct wire_type *type, int16_t version, uint8_t *value, char *word,
                  struct arena *arena)
{
    struct slice name = slice_make(word, strcspn(word, ".=*+"));
    const struct wire_field *field = find_field(type, name, version);
    field = field ? field : find_field(type, name, ANY_VERSION);
    if (field == NULL || word[name.size] == '\0')
        probe_fail("'%s' sets no field", word);
    bool named = slice_is(name, field->name);
    char *rest = named ? word + name.size + 1 : word;
    int sign = named ? rest[-1] : '.';
    uint8_t *item = value + field->offset;
    if (field->is_array) {
        wire_array *array = (wire_array *)item;
        if (sign == '=' && (strcmp(rest, "null") == 0 || strcmp(rest, "[]") == 0)) {
            array->count = rest[0] == '[' ? 0 : WIRE_NULL_ARRAY;
            return;
        }
        if (array->count <= 0)
            probe_fill_array(field, array, 1, arena);
        if (sign == '*' || sign == '+') {
            repeat_last(field, array,
                        sign == '+' ? array->count + 1 : (int32_t)strtol(rest, NULL, 10), arena);
            return;
        }
        item = array->items + (size_t)(array->count - 1) * field->size;
    }
    if (field->kind == WIRE_struct)
        apply(field->type(), version, item, rest, arena);
    else if (field->kind == WIRE_records && sign == '.')
        change_batch((struct slice *)item, rest, arena);
    else
        set_value(field, item, rest, arena);
}

void words_apply(const struct wire_api *api, int16_t version, void *request, const char *word,
                 struct arena *arena)
{
    apply(api->request(), version, request, (char *)arena_copy(arena, slice_text(word)).data,
          arena);
}
