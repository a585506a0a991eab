#include "fault/probe/transcript.h"

#include "base/clock.h"
#include "base/table.h"
#include "record/record.h"
#include "wire/field.h"

#include <inttypes.h>

#define OWN_TAGS_FROM 10000

/* Lists of field names, each with a blank on both sides. */
static const char left_out[] = " error_message batch_index_error_message documentation log_dir ";
static const char made_up[] = " topic_id cluster_id member_id leader producer_id session_id ";
static const char incidental[] = " port controller_id coordinator_epoch finalized_features_epoch "
                                 "total_bytes usable_bytes ";
static const char naming[] = " name topic index partition node_id broker_id api_key key group_id "
                             "member_id transactional_id producer_id resource_type resource_name "
                             "pattern_type principal operation user mechanism ";

struct writer {
    const char *step;
    int16_t version;
    struct arena *arena;
    struct transcript transcript;
};

#define TEXT(writer, ...) ((const char *)arena_printf((writer)->arena, __VA_ARGS__).data)

static bool is_among(const struct writer *writer, const char *name, const char *names)
{
    return strstr(names, TEXT(writer, " %s ", name)) != NULL;
}

static const char *spell_bytes(const struct writer *writer, struct slice bytes)
{
    bool plain = true;
    for (size_t i = 0; i < bytes.size; i++)
        plain &= bytes.data[i] > ' ' && bytes.data[i] <= '~';
    if (bytes.data == NULL)
        return "null";
    if (plain)
        return TEXT(writer, "%.*s", SLICE_PRINT(bytes));
    const char *hex = "0x";
    for (size_t i = 0; i < bytes.size; i++)
        hex = TEXT(writer, "%s%02x", hex, bytes.data[i]);
    return hex;
}

static const char *spell(const struct writer *writer, const struct wire_field *field,
                         const void *item)
{
    if (field_is_number(field))
        return TEXT(writer, "%" PRId64, field_get_number(field, item));
    if (field->kind != WIRE_uuid)
        return spell_bytes(writer, *(const struct slice *)item);
    const struct uuid *id = item;
    return spell_bytes(writer, uuid_is_none(*id) ? SLICE_NULL : SLICE_OF(*id));
}

/* Of several that one answer brings, none can be told from the others. */
static const char *show_id(const struct writer *writer, const char *name, const char *value)
{
    static struct table first_seen;
    struct slice key =
        slice_text(TEXT(writer, "%s=%s", strcmp(name, "leader") == 0 ? "member_id" : name, value));
    if (table_get(&first_seen, key) == NULL)
        table_put(&first_seen, key, (void *)TEXT(writer, "<%s>", writer->step));
    return table_get(&first_seen, key);
}

static const char *show(const struct writer *writer, const char *name, const char *value)
{
    int64_t number = 0;
    bool is_number = slice_to_int64(slice_text(value), &number);
    if (value[0] == '\0')
        return "\"\"";
    if (strcmp(value, "null") == 0 || number < 0 ||
        (number == 0 && strcmp(name, "session_id") == 0))
        return value;
    if (is_among(writer, name, made_up))
        return show_id(writer, name, value);
    if (is_among(writer, name, incidental))
        return "some";
    return is_number && imaxabs(number - clock_wall_ms()) < DAY_MS ? "now" : value;
}

static void add(struct writer *writer, const char *path, const char *name, const char *value)
{
    WIRE_PUSH_VALUE(writer->arena, writer->transcript.lines,
                    ((struct transcript_line){TEXT(writer, "%s%s", path, name), name, value,
                                              show(writer, name, value)}));
}

static void add_number(struct writer *writer, const char *path, const char *name, int64_t number)
{
    add(writer, path, name, TEXT(writer, "%" PRId64, number));
}

/* A last batch that a limit has cut short is left out, as clients drop it. */
static void add_batches(struct writer *writer, const char *path, struct slice batches)
{
    struct record_reader reader = {0};
    for (struct batch batch; batch_next(&batches, &batch);) {
        const char *at = TEXT(writer, "%sbatches[%" PRId64 "].", path, batch.base_offset);
        add_number(writer, at, "intact", batch_intact(&batch));
        add_number(writer, at, "leader_epoch", batch.leader_epoch);
        add_number(writer, at, "attributes", batch.attributes);
        add_number(writer, at, "max_timestamp", batch.max_timestamp_ms);
        add_number(writer, at, "producer_id", batch.producer_id);
        add_number(writer, at, "producer_epoch", batch.producer_epoch);
        add_number(writer, at, "base_sequence", batch.base_sequence);
        if (!record_reader_open(&reader, &batch, &(struct error){0}))
            continue;
        for (struct record record; record_next(&reader, &record);) {
            const char *in = TEXT(writer, "%srecords[%" PRId64 "].", at, record.offset);
            add_number(writer, in, "timestamp", record.timestamp_ms);
            add(writer, in, "key", spell_bytes(writer, record.key));
            if (!(batch.attributes & BATCH_CONTROL)) /* a marker's has the coordinator's epoch */
                add(writer, in, "value", spell_bytes(writer, record.value));
        }
    }
    record_reader_free(&reader);
}

static const char *name_item(const struct writer *writer, const struct wire_type *type,
                             const uint8_t *item, int32_t place)
{
    const char *name = NULL;
    for (const struct wire_field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        if (!field_in_version(field, writer->version) || !is_among(writer, field->name, naming))
            continue;
        const char *part = show(writer, field->name, spell(writer, field, item + field->offset));
        name = name ? TEXT(writer, "%s,%s", name, part) : part;
        if (strcmp(field->name, "key") == 0 || strcmp(field->name, "transactional_id") == 0)
            break; /* what follows is the answer */
    }
    return name ? name : TEXT(writer, "%d", place);
}

static void add_struct(struct writer *writer, const char *path, const struct wire_type *type,
                       const uint8_t *value);

static void add_array(struct writer *writer, const char *path, const struct wire_field *field,
                      const wire_array *array)
{
    const char *values = NULL;
    for (int32_t i = 0; i < array->count; i++) {
        const uint8_t *item = array->items + (size_t)i * field->size;
        if (field->kind == WIRE_struct)
            add_struct(writer,
                       TEXT(writer, "%s%s[%s].", path, field->name,
                            name_item(writer, field->type(), item, i)),
                       field->type(), item);
        else
            values = TEXT(writer, "%s%s%s", i > 0 ? values : "", i > 0 ? "," : "",
                          spell(writer, field, item));
    }
    if (values || array->count <= 0)
        add(writer, path, field->name, values ? values : array->count == 0 ? "[]" : "null");
}

static void add_struct(struct writer *writer, const char *path, const struct wire_type *type,
                       const uint8_t *value)
{
    for (const struct wire_field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        const uint8_t *item = value + field->offset;
        if (!field_in_version(field, writer->version) || is_among(writer, field->name, left_out) ||
            field->tag_plus_one > OWN_TAGS_FROM)
            continue;
        if (field->is_array)
            add_array(writer, path, field, (const wire_array *)item);
        else if (field->kind == WIRE_struct)
            add_struct(writer, TEXT(writer, "%s%s.", path, field->name), field->type(), item);
        else if (field->kind != WIRE_records)
            add(writer, path, field->name, spell(writer, field, item));
        else if (((const struct slice *)item)->data)
            add_batches(writer, path, *(const struct slice *)item);
        else
            add(writer, path, field->name, "null");
    }
}

struct transcript transcript_make(const char *step, const struct wire_api *api, int16_t version,
                                  const void *response, struct arena *arena)
{
    struct writer writer = {step, version, arena, {{0}}};
    add_struct(&writer, "", api->response(), response);
    return writer.transcript;
}
