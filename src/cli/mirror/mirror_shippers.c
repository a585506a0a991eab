/* A mirror's copy of the positions of mq-produce --resume; see mq-produce(1). They name no offset,
 * so order keeps them from getting ahead: they are read first, then the topic's ends are found, and
 * they are written only once the target has reached those. */
#include "cli/mirror/mirror_state.h"

static bool read_ledger(struct ledger *ledger, bool create, bool *found, struct error *error)
{
    return ledger_find(ledger, create, found, error) && (!*found || ledger_read(ledger, -1, error));
}

bool mirror_read_shippers(struct mirror *mirror, struct error *error)
{
    mirror->shippers.client = mirror->source;
    return read_ledger(&mirror->shippers, false, &(bool){false}, error) ||
           mirror_blame_source(error);
}

/* Whether the key's topic is mirrored, and has all that the source had when this round began. */
static bool has_caught_up(const struct mirror *mirror, struct slice key)
{
    struct slice name;
    slice_split(&key, '/', &name);
    const struct mirror_topic *topic = table_get(&mirror->topics, name);
    return topic && mirror_has_caught_up(topic);
}

static bool is_removed(const struct ledger_entry *entry)
{
    return entry == NULL || entry->value.data == NULL;
}

static bool write_differences(const struct mirror *mirror, const struct table *ours,
                              struct producer_topic *positions, struct error *error)
{
    const struct table *theirs = &mirror->shippers.committed;
    TABLE_EACH (entry, theirs, struct ledger_entry) {
        const struct ledger_entry *known = table_get(ours, entry->key);
        struct record record = {
            .timestamp_ms = entry->timestamp_ms, .key = entry->key, .value = entry->value};
        bool same = known && slice_equal(known->value, entry->value) &&
                    known->timestamp_ms == entry->timestamp_ms;
        if (!same && !is_removed(entry) && has_caught_up(mirror, entry->key) &&
            !producer_add(positions, 0, &record, error))
            return false;
    }
    TABLE_EACH (entry, ours, struct ledger_entry) {
        struct record removal = {.timestamp_ms = entry->timestamp_ms, .key = entry->key};
        if (!is_removed(entry) && is_removed(table_get(theirs, entry->key)) &&
            has_caught_up(mirror, entry->key) && !producer_add(positions, 0, &removal, error))
            return false;
    }
    return true;
}

bool mirror_write_shippers(struct mirror *mirror, struct error *error)
{
    struct ledger ours = {.client = mirror->target};
    bool found;
    bool written = read_ledger(&ours, mirror->shippers.committed.count > 0, &found, error);
    if (written && found) {
        /* In one batch, so that a shipper's entries change together. */
        struct producer_options options = {
            .acks = KAFKA_ACKS_ALL, .linger_ms = INT32_MAX, .batch_bytes = BATCH_MAX_BYTES};
        struct producer *producer = producer_create(mirror->target, &options);
        struct producer_topic *positions = producer_open(producer, SHIPPERS_TOPIC, error);
        written = positions && write_differences(mirror, &ours.committed, positions, error) &&
                  producer_flush(producer, error);
        producer_destroy(producer);
    }
    ledger_free(&ours);
    return written || mirror_blame_target(error);
}
