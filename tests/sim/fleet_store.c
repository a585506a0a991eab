#include "sim/fleet_store.h"

#include "coord/service.h"

#include <inttypes.h>

#define LEASE_MS 2000

struct fleet_store fleet_store;

struct watched {
    struct state_store store;
    struct state_store *file; /* NULL for the shared store */
    int index;
    uint64_t held_term;
    uint64_t loaded_term;
};

static void trace_partition(const struct partition_record *record)
{
    const struct cluster_topic *topic = cluster_topic_by_id(&fleet_store.witness, record->topic_id);
    const struct cluster_partition *now = cluster_partition(topic, record->index);
    if (now == NULL)
        return;
    fleet_trace("  %s-%d: leader %d, epoch %d, replicas %s, in sync %s, eligible %s, suspects %s, "
                "joining %s, target %s",
                topic->name, record->index, now->leader, now->leader_epoch,
                fleet_format_set(&now->replicas), fleet_format_set(&now->in_sync),
                fleet_format_set(&now->eligible), fleet_format_set(&now->suspects),
                fleet_format_set(&now->joining), fleet_format_set(&now->target));
}

static void witness_change(const struct cluster_change *change)
{
    static const char *const states[] = {"live", "stopping", "dead"};
    struct error error;
    if (fleet.changing)
        fleet.changing(change);
    CHECK_OK(cluster_apply(&fleet_store.witness, change, NULL, &error));
    fleet_trace("version %" PRId64 " is stored", change->version);
    ARRAY_EACH (broker, change->brokers)
        fleet_trace("  b%d: %s, epoch %" PRId64, broker->id, states[broker->state], broker->epoch);
    ARRAY_EACH (partition, change->partitions)
        trace_partition(partition);
}

static bool witness(struct slice records)
{
    struct process *caller = world_enter(fleet.process);
    while (records.size > 0) {
        struct arena arena = {0};
        struct cluster_change change;
        struct error error;
        CHECK_OK(stored_decode(&messages_stored_change, &records, &change, &arena, &error));
        if (change.version > fleet_store.witness.version)
            witness_change(&change);
        arena_free(&arena);
    }
    world_enter(caller);
    return true;
}

/* Asked before a call takes effect, and again after. */
static bool answers(const struct watched *watched, struct error *error)
{
    return (!fleet_store.unreachable[watched->index] &&
            dice_below(world_dice(), 200) >= fleet_store.timeout_percent) ||
           error_set(error, ERROR_RETRY, "the shared store does not answer");
}

static bool has_lease(uint64_t term)
{
    return term == fleet_store.term && clock_steady_ms() < fleet_store.lease_until_ms;
}

static bool hold(struct state_store *store, int64_t *lease_ms, struct error *error)
{
    struct watched *watched = (struct watched *)store;
    if (!answers(watched, error))
        return false;
    if (watched->held_term == 0 && !has_lease(fleet_store.term))
        watched->held_term = ++fleet_store.term;
    else if (!has_lease(watched->held_term))
        watched->held_term = 0;
    *lease_ms = watched->held_term != 0 ? LEASE_MS : 0;
    if (*lease_ms > 0)
        fleet_store.lease_until_ms = clock_steady_ms() + LEASE_MS;
    return answers(watched, error);
}

static bool load(struct state_store *store, struct buffer *records, struct error *error)
{
    struct watched *watched = (struct watched *)store;
    if (watched->file)
        return watched->file->load(watched->file, records, error) && witness(buffer_slice(records));
    if (!answers(watched, error))
        return false;
    watched->loaded_term = watched->held_term;
    buffer_append(records, buffer_slice(&fleet_store.records));
    return true;
}

static bool write_shared(struct watched *watched, struct slice records, bool replace,
                         struct error *error)
{
    if (!answers(watched, error))
        return false;
    if (!has_lease(watched->loaded_term))
        return error_set(error, ERROR_RETRY, "another coordinator has the lease");
    struct process *caller = world_enter(fleet.process);
    fleet_store.records.size = replace ? 0 : fleet_store.records.size;
    buffer_append(&fleet_store.records, records);
    world_enter(caller);
    return witness(records) && answers(watched, error);
}

static bool append(struct state_store *store, struct slice records, struct error *error)
{
    struct watched *watched = (struct watched *)store;
    if (watched->file == NULL)
        return write_shared(watched, records, false, error);
    return watched->file->append(watched->file, records, error) && witness(records);
}

static bool compact(struct state_store *store, struct slice record, struct error *error)
{
    struct watched *watched = (struct watched *)store;
    if (watched->file == NULL)
        return write_shared(watched, record, true, error);
    return watched->file->compact(watched->file, record, error) && witness(record);
}

static void close_store(struct state_store *store)
{
    struct watched *watched = (struct watched *)store;
    if (watched->file)
        watched->file->close(watched->file);
    else if (has_lease(watched->held_term))
        fleet_store.lease_until_ms = 0;
    memory_free(watched);
}

struct state_store *fleet_store_open(const struct node *node, struct error *error)
{
    bool shared = fleet.plan.coordinators > 1;
    struct state_store *file = shared ? NULL : service_open_directory(node->directory, error);
    if (!shared && file == NULL)
        return NULL;
    struct watched *watched = MEMORY_NEW(struct watched);
    *watched = (struct watched){
        .store = {.hold = shared ? hold : NULL,
                  .load = load,
                  .append = append,
                  .compact = compact,
                  .close = close_store},
        .file = file,
        .index = (int)(node - fleet.coordinators),
    };
    return &watched->store;
}
