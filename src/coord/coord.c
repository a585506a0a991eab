/* The coordinator's life, and the change that each event builds. */
#include "base/clock.h"
#include "coord/internal.h"

#include <stdarg.h>
#include <stdio.h>

/* A longer gap between events means that this process was held up, not the brokers. */
#define PAUSE_MS 700

static const struct coord_route routes[] = {
    {&beat_api, brokers_beat},
    {&update_api, in_sync_update},
    {&create_topics_api, topics_create},
    {&create_partitions_api, topics_add_partitions},
    {&delete_topics_api, topics_delete},
    {&alter_configs_api, configs_alter},
    {&incremental_alter_configs_api, configs_alter_incrementally},
    {&alter_reassignments_api, moves_alter},
    {&create_acls_api, permissions_create_rules},
    {&delete_acls_api, permissions_delete_rules},
    {&alter_users_api, permissions_alter_users},
    {&elect_leaders_api, election_elect_leaders},
    {&unregister_broker_api, brokers_forget},
};

const struct coord_route *coord_route(int16_t key)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (routes[i].api->key == key)
            return &routes[i];
    return NULL;
}

void coord_init(struct coord *coord, const struct settings *settings, bool recover)
{
    *coord = (struct coord){
        .mode = recover ? COORD_RECOVERING : COORD_WAITING,
        .settings = settings,
        .run_id = uuid_random(),
    };
    cluster_init(&coord->cluster);
}

void coord_start(struct coord *coord, int64_t now_ms)
{
    coord->now_ms = now_ms;
    coord->waiting_until_ms = now_ms + coord->cluster.config.broker_session_timeout_ms;
}

void coord_free(struct coord *coord)
{
    ARRAY_EACH (presence, coord->presences) {
        if (presence->state)
            cluster_free(presence->state);
        memory_free(presence->state);
    }
    ARRAY_FREE(coord->presences);
    TABLE_EACH (reach, &coord->reaches, void)
        memory_free(reach);
    table_free(&coord->reaches);
    cluster_free(&coord->cluster);
    arena_free(&coord->arena);
    ARRAY_FREE(coord->health.lost);
    buffer_free(&coord->news);
}

void coord_tell(struct coord *coord, const char *text, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, text);
    vsnprintf(line, sizeof line, text, arguments);
    va_end(arguments);
    buffer_append(&coord->news, slice_make(line, strlen(line) + 1));
}

struct cluster_change *coord_change(struct coord *coord)
{
    struct cluster *cluster = &coord->cluster;
    struct cluster_change *change = &coord->change;
    if (coord->changed)
        return change;
    assert(coord->mode == COORD_ACTIVE);
    coord->changed = true;
    if (uuid_is_none(cluster->id))
        cluster->id = uuid_random();
    *change = (struct cluster_change){
        .cluster_id = cluster->id,
        .version = ++cluster->version,
        .recovered_version = cluster->recovered_version,
        .settings.count = WIRE_NULL_ARRAY,
    };
    if (!uuid_equal(cluster_run_of(cluster, cluster->version), coord->run_id)) {
        struct run_record run = {cluster->version, coord->run_id};
        cluster_put_run(cluster, run);
        WIRE_PUSH_VALUE(&coord->arena, change->runs, run);
    }
    return change;
}

const struct cluster_change *coord_take_change(struct coord *coord)
{
    if (!coord->changed)
        return NULL;
    coord->changed = false;
    if (coord->change.whole)
        coord->change = cluster_snapshot(&coord->cluster, &coord->arena);
    return &coord->change;
}

void coord_record_broker(struct coord *coord, const struct cluster_broker *broker)
{
    COORD_RECORD(coord, brokers, broker_record, cluster_broker_record(broker));
}

void coord_record_altered(struct coord *coord, const struct altered_record *record)
{
    COORD_RECORD(coord, altered, altered_record, *record);
}

void coord_record_topic(struct coord *coord, const struct cluster_topic *topic)
{
    COORD_RECORD(coord, topics, topic_record, cluster_topic_record(topic));
}

void coord_record_partition(struct coord *coord, const struct cluster_topic *topic, int32_t index)
{
    COORD_RECORD(coord, partitions, partition_record, cluster_partition_record(topic, index));
}

void coord_activate(struct coord *coord)
{
    coord->mode = COORD_ACTIVE;
    struct cluster *cluster = &coord->cluster;
    if (!settings_equal(&cluster->settings, coord->settings)) {
        struct cluster_change *change = coord_change(coord);
        WIRE_BORROW(change->settings, coord->settings->list);
        cluster_put_settings(cluster, coord->settings->list.items, coord->settings->list.count);
        EACH_TOPIC (topic, coord)
            election_settle_topic(coord, topic);
    }
    ARRAY_EACH (presence, coord->presences)
        brokers_note_present(coord, presence->id);
    coord->next_balance_ms =
        coord->now_ms + cluster->config.leader_imbalance_check_interval_seconds * SECOND_MS;
}

void coord_advance(struct coord *coord, int64_t now_ms)
{
    assert(!coord->changed);
    arena_free(&coord->arena);
    int64_t gap_ms = now_ms - coord->now_ms;
    coord->now_ms = now_ms;
    if (gap_ms < PAUSE_MS)
        return;
    coord->waiting_until_ms += gap_ms;
    ARRAY_EACH (presence, coord->presences)
        presence->deadline_ms += gap_ms;
}

void coord_tick(struct coord *coord)
{
    if (coord->mode == COORD_WAITING && coord->has_witness &&
        coord->now_ms >= coord->waiting_until_ms)
        coord_activate(coord);
    if (coord->mode != COORD_ACTIVE)
        return;
    brokers_expire(coord);
    health_review(coord);
    const struct config *config = &coord->cluster.config;
    if (coord->now_ms < coord->next_balance_ms)
        return;
    coord->next_balance_ms =
        coord->now_ms + config->leader_imbalance_check_interval_seconds * SECOND_MS;
    moves_grow_topics(coord);
    if (config->auto_leader_rebalance)
        election_prefer_all(coord);
}
