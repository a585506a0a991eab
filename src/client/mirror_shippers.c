/* A mirror's copy of the positions of mq-produce --resume; see mq-produce(1). They name no offset,
 * so order keeps them from getting ahead: they are read first, then the topic's ends are found, and
 * they are written only once the target has reached those. */
#include "client/admin.h"
#include "client/consumer.h"
#include "client/lookup.h"
#include "client/mirror_state.h"
#include "client/producer.h"

/* A position, under a key that begins with its topic and a slash. */
struct entry {
    struct slice key;
    struct slice value; /* null once it is removed */
    int64_t timestamp_ms;
};

static const struct mirror_topic *topic_of(const struct mirror *mirror, struct slice key)
{
    struct slice name;
    return slice_split(&key, '/', &name) ? table_get(&mirror->topics, name) : NULL;
}

static void take_record(struct mirror *mirror, struct table *entries, const struct record *record)
{
    if (topic_of(mirror, record->key) == NULL)
        return;
    struct entry *entry = table_get(entries, record->key);
    if (entry == NULL) {
        entry = ARENA_NEW(&mirror->arena, struct entry);
        entry->key = arena_copy(&mirror->arena, record->key);
        table_put(entries, entry->key, entry);
    }
    entry->value = arena_copy(&mirror->arena, record->value);
    entry->timestamp_ms = record->timestamp_ms;
}

static bool take_parcel(struct mirror *mirror, struct table *entries, const struct parcel *parcel,
                        struct error *error)
{
    struct record_reader reader = {0};
    struct batch batch;
    bool sound = true;
    for (struct slice rest = parcel->batches; sound && batch_next(&rest, &batch);) {
        if (parcel->aborted || (batch.attributes & BATCH_CONTROL))
            continue;
        sound = (batch_intact(&batch) ||
                 error_set(error, ERROR_DATA, "a batch does not match its checksum")) &&
                record_reader_open(&reader, &batch, error);
        for (struct record record; sound && record_next(&reader, &record);)
            take_record(mirror, entries, &record);
        sound = (sound && record_reader_finish(&reader, error)) ||
                parcel_blame(&parcel->span, batch.base_offset, error);
    }
    record_reader_free(&reader);
    return sound;
}

static bool has_positions(struct client *client)
{
    return catalog_get(client, slice_text(MIRROR_SHIPPERS_TOPIC))->error_code !=
           KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
}

/* It reads to the very end, and so waits for open transactions, which are short here. Stopping at
 * one could cut another in two. */
static bool read_entries(struct mirror *mirror, struct client *client, struct table *entries,
                         struct error *error)
{
    struct span span = {.topic = MIRROR_SHIPPERS_TOPIC, .from_beginning = true};
    if (!catalog_find(client, span.topic, false, error) ||
        !lookup_offsets(client, &(struct spans){{&span, 1, 0}}, KAFKA_TIME_LATEST, &span.to, error))
        return false;
    struct source *source = consumer_open(client, &(struct source_options){.warn = client->warn});
    source->assign(source, &span);
    enum source_status status;
    for (struct parcel *parcel;
         (status = source->next(source, true, &parcel, error)) == SOURCE_READY;) {
        bool sound = take_parcel(mirror, entries, parcel, error);
        parcel_free(parcel);
        if (!sound)
            break;
    }
    source->close(source);
    return status == SOURCE_END;
}

bool mirror_read_shippers(struct mirror *mirror, struct error *error)
{
    struct client *source = mirror->source;
    catalog_add(source, slice_text(MIRROR_SHIPPERS_TOPIC));
    return (catalog_load(source, CATALOG_NAMED, error) &&
            (!has_positions(source) || read_entries(mirror, source, &mirror->shippers, error))) ||
           mirror_blame_source(error);
}

static bool has_caught_up(const struct mirror_topic *topic)
{
    for (int32_t i = 0; i < topic->lane_count; i++)
        if (topic->lanes[i].sent_offset < topic->lanes[i].source_end)
            return false;
    return true;
}

static bool create_topic(struct client *client, struct error *error)
{
    struct create_topics_request_config configs[] = {
        {slice_text("cleanup.policy"), slice_text("compact")},
        {slice_text("segment.bytes"), slice_text("8388608")}};
    struct create_topics_request_topic topic = {.name = slice_text(MIRROR_SHIPPERS_TOPIC),
                                                .num_partitions = 1,
                                                .replication_factor = -1,
                                                .configs = {configs, COUNT_OF(configs), 0}};
    return admin_create_topic(client, &topic, true, error);
}

static bool write_entry(const struct mirror *mirror, struct producer_topic *positions,
                        struct entry entry, struct error *error)
{
    struct record record = {
        .timestamp_ms = entry.timestamp_ms, .key = entry.key, .value = entry.value};
    return !has_caught_up(topic_of(mirror, entry.key)) ||
           producer_add(positions, 0, &record, error);
}

static bool write_differences(struct mirror *mirror, const struct table *ours,
                              struct producer_topic *positions, struct error *error)
{
    TABLE_EACH (entry, &mirror->shippers, struct entry) {
        const struct entry *known = table_get(ours, entry->key);
        bool same = entry->value.data == NULL ? known == NULL || known->value.data == NULL
                                              : known && slice_equal(known->value, entry->value) &&
                                                    known->timestamp_ms == entry->timestamp_ms;
        if (!same && !write_entry(mirror, positions, *entry, error))
            return false;
    }
    TABLE_EACH (entry, ours, struct entry)
        if (entry->value.data && table_get(&mirror->shippers, entry->key) == NULL &&
            !write_entry(mirror, positions,
                         (struct entry){entry->key, SLICE_NULL, entry->timestamp_ms}, error))
            return false;
    return true;
}

bool mirror_write_shippers(struct mirror *mirror, struct error *error)
{
    struct client *target = mirror->target;
    if (mirror->shippers.count == 0 && !has_positions(target))
        return true;
    /* In one batch, so that a shipper's entries change together. */
    struct producer_options options = {
        .acks = KAFKA_ACKS_ALL, .linger_ms = INT32_MAX, .batch_bytes = BATCH_MAX_BYTES};
    struct producer *producer = producer_create(target, &options);
    struct producer_topic *positions;
    struct table ours = {0};
    bool written = (has_positions(target) || create_topic(target, error)) &&
                   read_entries(mirror, target, &ours, error) &&
                   (positions = producer_open(producer, MIRROR_SHIPPERS_TOPIC, error)) != NULL &&
                   write_differences(mirror, &ours, positions, error) &&
                   producer_flush(producer, error);
    table_free(&ours);
    producer_destroy(producer);
    return written || mirror_blame_target(error);
}
