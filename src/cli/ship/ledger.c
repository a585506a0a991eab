#include "cli/ship/ledger.h"

#include "base/clock.h"
#include "client/admin.h"
#include "client/consumer.h"
#include "record/marker.h"

/* The newest segment is never compacted, and every run reads all of it. */
#define SEGMENT_BYTES "8388608"

void ledger_free(struct ledger *ledger)
{
    TABLE_EACH (entry, &ledger->committed, struct ledger_entry)
        memory_free(entry);
    table_free(&ledger->committed);
    LIST_EACH (entry, &ledger->open, struct ledger_entry, link)
        memory_free(entry);
    ledger->open = (struct list){0};
    ledger->offset = 0;
}

bool ledger_create(struct client *client, struct error *error)
{
    struct create_topics_request_config settings[] = {
        {slice_text("cleanup.policy"), slice_text("compact")},
        {slice_text("segment.bytes"), slice_text(SEGMENT_BYTES)}};
    struct create_topics_request_topic topic = {
        .name = slice_text(SHIPPERS_TOPIC),
        .num_partitions = 1,
        .replication_factor = -1,
        .configs = {.items = settings, .count = COUNT_OF(settings)}};
    return admin_create_topic(client, &topic, true, error);
}

bool ledger_find(struct ledger *ledger, bool create, bool *found, struct error *error)
{
    struct client *client = ledger->client;
    *found = catalog_find(client, SHIPPERS_TOPIC, false, error) != NULL;
    if (*found)
        return true;
    const struct catalog_topic *topic = catalog_get(client, slice_text(SHIPPERS_TOPIC));
    if (error->kind != ERROR_FAILED || topic->error_code != KAFKA_UNKNOWN_TOPIC_OR_PARTITION)
        return false;
    *found = create;
    return !create ||
           (ledger_create(client, error) && catalog_find(client, SHIPPERS_TOPIC, true, error));
}

static bool parse_key(const struct ledger *ledger, struct slice key, int64_t *number,
                      struct slice *name)
{
    struct slice topic;
    struct slice digits;
    *name = key;
    return slice_split(name, '/', &topic) &&
           (ledger->topic == NULL || slice_is(topic, ledger->topic)) &&
           slice_split(name, '/', &digits) && slice_to_int64(digits, number) && name->data &&
           (ledger->name == NULL || slice_is(*name, ledger->name));
}

static void commit(struct ledger *ledger, struct ledger_entry *entry)
{
    struct ledger_entry *older = table_remove(&ledger->committed, entry->key);
    if (older && older->offset > entry->offset) {
        struct ledger_entry *newer = older;
        older = entry;
        entry = newer;
    }
    memory_free(older);
    table_put(&ledger->committed, entry->key, entry);
}

static void take_record(struct ledger *ledger, const struct batch *batch,
                        const struct record *record)
{
    int64_t number;
    struct slice name;
    if (record->offset < ledger->offset || !parse_key(ledger, record->key, &number, &name))
        return;
    struct ledger_entry *entry =
        memory_allocate(sizeof *entry + record->key.size + record->value.size);
    uint8_t *key = (uint8_t *)(entry + 1);
    uint8_t *value = builder_copy(key, record->key);
    builder_copy(value, record->value);
    *entry = (struct ledger_entry){
        .producer_id = batch->producer_id,
        .offset = record->offset,
        .timestamp_ms = record->timestamp_ms,
        .number = number,
        .key = slice_make(key, record->key.size),
        .name = slice_make(value - name.size, name.size),
        .value = record->value.data ? slice_make(value, record->value.size) : SLICE_NULL};
    if (batch->attributes & BATCH_TRANSACTIONAL)
        list_append(&ledger->open, &entry->link);
    else
        commit(ledger, entry);
}

bool ledger_take_batch(struct ledger *ledger, const struct batch *batch,
                       struct record_reader *records, struct error *error)
{
    if (!batch_intact(batch))
        return error_set(error, ERROR_DATA, "a batch does not match its checksum");
    struct marker marker;
    if (marker_parse(batch, &marker)) {
        LIST_EACH (entry, &ledger->open, struct ledger_entry, link) {
            if (entry->producer_id != batch->producer_id)
                continue;
            list_remove(&entry->link);
            if (marker.committed)
                commit(ledger, entry);
            else
                memory_free(entry);
        }
    }
    if (batch->attributes & BATCH_CONTROL)
        return true;
    if (!record_reader_open(records, batch, error))
        return false;
    for (struct record record; record_next(records, &record);)
        take_record(ledger, batch, &record);
    return record_reader_finish(records, error);
}

static bool read_span(struct ledger *ledger, struct source *source, const struct span *span,
                      struct error *error)
{
    struct record_reader records = {0};
    enum source_status status;
    struct parcel *parcel;
    source->assign(source, span);
    while ((status = source->next(source, true, &parcel, error)) == SOURCE_READY) {
        struct batch batch;
        for (struct slice rest = parcel->batches;
             status == SOURCE_READY && batch_next(&rest, &batch);)
            if (!ledger_take_batch(ledger, &batch, &records, error))
                status = (parcel_blame(span, batch.base_offset, error), SOURCE_FAILED);
        parcel_free(parcel);
        if (status != SOURCE_READY)
            break;
    }
    record_reader_free(&records);
    ledger->offset = span->to;
    return status == SOURCE_END;
}

bool ledger_read(struct ledger *ledger, int64_t to, struct error *error)
{
    struct source *source =
        consumer_open(ledger->client, &(struct source_options){.uncommitted = true});
    struct span span = {SHIPPERS_TOPIC, 0, ledger->offset, to,
                        .from_beginning = ledger->offset == 0};
    bool done = to >= 0 || source->look_up(source, &(struct spans){{.items = &span, .count = 1}},
                                           KAFKA_TIME_LATEST, &span.to, error);
    done = done && (span.from >= span.to || read_span(ledger, source, &span, error));
    source->close(source);
    return done || error_wrap(error, "cannot read the positions");
}

static const struct stored_kind *kind_of(int64_t number)
{
    return number == 0 ? &trail_shipper_stored : &trail_stored;
}

bool ledger_load(const struct ledger *ledger, struct slice name, struct ledger_shipper *shipper,
                 struct error *error)
{
    *shipper = (struct ledger_shipper){0};
    TABLE_EACH (entry, &ledger->committed, struct ledger_entry) {
        if (entry->value.data == NULL || !slice_equal(entry->name, name))
            continue;
        struct trail trail;
        struct slice rest = arena_copy(&shipper->arena, entry->value);
        if (!stored_decode(kind_of(entry->number), &rest,
                           entry->number == 0 ? (void *)&shipper->self : &trail, &shipper->arena,
                           error))
            return error_wrap(error, "cannot use the position %.*s", SLICE_PRINT(entry->key));
        if (entry->number == 0)
            shipper->self.host = arena_copy(&shipper->arena, shipper->self.host);
        else if (trail.origin.size > 0 && trail.origin.data[0] == '/' && trail.path.size > 0 &&
                 trail.path.data[0] == '/')
            track_add(&shipper->tracks, entry->number, &trail);
        shipper->seen_ms = MAX(shipper->seen_ms, entry->timestamp_ms);
    }
    return true;
}

void ledger_shipper_free(struct ledger_shipper *shipper)
{
    tracks_free(&shipper->tracks);
    arena_free(&shipper->arena);
    *shipper = (struct ledger_shipper){0};
}

bool ledger_write(const struct ledger *ledger, struct producer_topic *positions, int64_t number,
                  const void *value, struct error *error)
{
    struct buffer bytes = {0};
    buffer_printf(&bytes, "%s/%lld/%s", ledger->topic, (long long)number, ledger->name);
    size_t key_size = bytes.size;
    if (value)
        stored_encode(kind_of(number), value, &bytes);
    struct record record = {.timestamp_ms = clock_wall_ms(),
                            .key = slice_make(bytes.data, key_size),
                            .value =
                                value ? slice_after(buffer_slice(&bytes), key_size) : SLICE_NULL};
    bool added = producer_add(positions, 0, &record, error);
    buffer_free(&bytes);
    return added;
}
