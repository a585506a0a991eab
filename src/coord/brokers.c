/* Registration and liveness. */
#include "coord/internal.h"

#include <inttypes.h>

/* A killed process's connection closes at once, and a live one is back within this. */
#define RECONNECT_MS 200

struct presence *brokers_presence(const struct coord *coord, int32_t id)
{
    ARRAY_EACH (presence, coord->presences)
        if (presence->id == id)
            return presence;
    return NULL;
}

struct presence *brokers_note_present(struct coord *coord, int32_t id)
{
    struct presence *presence = brokers_presence(coord, id);
    presence = presence ? presence : ARRAY_PUSH(coord->presences);
    presence->id = id;
    presence->deadline_ms = coord->now_ms + coord->cluster.config.broker_session_timeout_ms;
    return presence;
}

static bool all_live_are_present(const struct coord *coord)
{
    ARRAY_EACH (broker, coord->cluster.brokers)
        if (broker->state == BROKER_LIVE && brokers_presence(coord, broker->id) == NULL)
            return false;
    return true;
}

int32_t brokers_live_count(const struct coord *coord)
{
    int32_t count = 0;
    ARRAY_EACH (broker, coord->cluster.brokers)
        count += broker->state == BROKER_LIVE;
    return count;
}

/* Takes a broker that is stopping or dead out of its partitions. */
static void withdraw(struct coord *coord, struct cluster_broker *broker, enum broker_state state)
{
    broker->state = state;
    coord_record_broker(coord, broker);
    EACH_TOPIC (topic, coord) {
        for (int32_t i = 0; i < topic->partitions.count; i++) {
            struct cluster_partition next = topic->partitions.items[i];
            if (!broker_set_has(&next.in_sync, broker->id) ||
                (state == BROKER_STOPPING && next.in_sync.count == 1))
                continue;
            election_leave_in_sync(topic, &next, &(struct broker_set){1, {broker->id}});
            election_settle(coord, topic, i, next);
        }
    }
}

void brokers_expire(struct coord *coord)
{
    ARRAY_EACH (broker, coord->cluster.brokers) {
        const struct presence *presence = brokers_presence(coord, broker->id);
        if (broker->state == BROKER_DEAD || (presence && coord->now_ms < presence->deadline_ms))
            continue;
        if (broker->state == BROKER_LIVE)
            health_note_lost(coord, broker);
        withdraw(coord, broker, BROKER_DEAD);
    }
}

void coord_disconnected(struct coord *coord, int32_t broker)
{
    struct presence *presence = brokers_presence(coord, broker);
    bool stopping = cluster_broker_state(&coord->cluster, broker) == BROKER_STOPPING;
    if (presence == NULL)
        return;
    presence->connected = false;
    presence->deadline_ms =
        MIN(presence->deadline_ms, coord->now_ms + (stopping ? 0 : RECONNECT_MS));
}

void brokers_beat(struct coord *coord, const struct coord_call *call)
{
    const struct beat_request *request = call->request;
    struct cluster_broker *broker = cluster_broker(&coord->cluster, call->broker);
    brokers_note_present(coord, broker->id);
    if (request->stopping && broker->state == BROKER_LIVE)
        withdraw(coord, broker, BROKER_STOPPING);
}

static bool check_forgettable(const struct coord *coord, int32_t id, struct refusal *refusal)
{
    const struct cluster_broker *broker = cluster_broker(&coord->cluster, id);
    if (broker == NULL)
        return refuse(refusal, KAFKA_BROKER_ID_NOT_REGISTERED, "there is no broker %d", id);
    if (broker->state != BROKER_DEAD)
        return refuse(refusal, KAFKA_INVALID_REQUEST, "broker %d is running; stop it first", id);
    EACH_TOPIC (topic, coord)
        ARRAY_EACH (partition, topic->partitions)
            if (broker_set_has(&partition->replicas, id))
                return refuse(refusal, KAFKA_INVALID_REQUEST,
                              "broker %d holds replicas of %s; drain it first", id, topic->name);
    return true;
}

void brokers_forget(struct coord *coord, const struct coord_call *call)
{
    int32_t id = ((const struct unregister_broker_request *)call->request)->broker_id;
    struct unregister_broker_response *response = call->response;
    struct refusal refusal;
    if (!check_forgettable(coord, id, &refusal)) {
        ANSWER_REFUSAL(response, refusal, call->arena);
        return;
    }
    struct cluster_change *change = coord_change(coord);
    WIRE_PUSH_VALUE(&coord->arena, change->forgotten_brokers, id);
    cluster_remove_broker(&coord->cluster, id);
    configs_store_for_broker(coord, id, &(struct settings){0});
    coord_tell(coord, "broker %d is forgotten", id);
}

/* Its own earlier id, or that of a broker at its address whose disk it replaces, or a new one. */
static int32_t choose_id(const struct cluster *cluster, const struct broker_record *newcomer)
{
    struct address address = address_make(newcomer->host, newcomer->port);
    int32_t id = cluster->brokers.count > 0 ? ARRAY_LAST(cluster->brokers).id : 0;
    id = id < INT32_MAX ? id + 1 : 0;
    ARRAY_EACH (broker, cluster->brokers) {
        if (uuid_equal(broker->directory_id, newcomer->directory_id))
            return broker->id;
        if (address_equal(&broker->address, &address))
            id = broker->id;
    }
    return id;
}

bool brokers_check_cluster(const struct register_request *request, struct uuid cluster_id,
                           struct refusal *refusal)
{
    return uuid_is_none(request->cluster_id) || uuid_is_none(cluster_id) ||
           uuid_equal(request->cluster_id, cluster_id) ||
           refuse(refusal, KAFKA_INCONSISTENT_CLUSTER_ID,
                  "the data directory belongs to cluster %s, and the coordinator to cluster %s",
                  uuid_format(request->cluster_id).text, uuid_format(cluster_id).text);
}

static bool check_history(struct coord *coord, const struct register_request *request, int32_t id,
                          struct refusal *refusal)
{
    const struct cluster *cluster = &coord->cluster;
    if (!brokers_check_cluster(request, cluster->id, refusal))
        return false;
    bool ahead = !cluster_descends_from(cluster, request->known_version, request->known_run) ||
                 (!uuid_is_none(request->cluster_id) && uuid_is_none(cluster->id));
    if (ahead && coord->mode != COORD_BEHIND) {
        coord->mode = COORD_BEHIND;
        coord_tell(coord,
                   "broker %d knows changes that this coordinator's store lacks (its state is "
                   "version %" PRId64 ", and ours %" PRId64 "); nothing will be changed until the "
                   "coordinator is started with --recover",
                   id, request->known_version, cluster->version);
    }
    return coord->mode != COORD_BEHIND ||
           refuse(refusal, KAFKA_STALE_BROKER_EPOCH,
                  "the coordinator's store is empty or older than what the brokers know; start the "
                  "coordinator with --recover");
}

static bool wait_for_others(struct coord *coord, const struct register_request *request, int32_t id,
                            struct refusal *refusal)
{
    if (coord->mode != COORD_WAITING)
        return true;
    brokers_note_present(coord, id);
    coord->has_witness |= request->known_version > 0;
    if (!all_live_are_present(coord))
        return refuse(refusal, KAFKA_COORDINATOR_LOAD_IN_PROGRESS,
                      "the coordinator is waiting for the other brokers");
    coord_activate(coord);
    return true;
}

/* A new process that has the old one's directory or port has replaced it. But while the old one
 * is still connected, this may be a copy of its directory, or a late word from the one before. */
static bool is_restart(const struct coord *coord, const struct register_request *request,
                       const struct cluster_broker *old)
{
    const struct presence *presence = brokers_presence(coord, old->id);
    struct address address = address_make(request->broker.host, request->broker.port);
    bool same_port = address_equal(&old->address, &address);
    if (request->registered_before)
        return false;
    if (presence && presence->connected)
        return same_port && (request->known_version == 0 || request->broker.epoch == old->epoch);
    return same_port || uuid_equal(old->directory_id, request->broker.directory_id);
}

static bool check_identity(const struct coord *coord, const struct register_request *request,
                           int32_t id, struct refusal *refusal)
{
    const struct cluster_broker *old = cluster_broker(&coord->cluster, id);
    if (old == NULL)
        return coord->cluster.brokers.count < CLUSTER_BROKERS_MAX ||
               refuse(refusal, KAFKA_POLICY_VIOLATION, "the cluster has its limit of %d brokers",
                      CLUSTER_BROKERS_MAX);
    struct address address = address_make(request->broker.host, request->broker.port);
    return old->state == BROKER_DEAD || is_restart(coord, request, old) ||
           uuid_equal(old->process_id, request->broker.process_id) ||
           refuse(refusal, KAFKA_DUPLICATE_BROKER_REGISTRATION,
                  "broker %d is already running at %s%s", id, address_format(&old->address).text,
                  address_equal(&old->address, &address) ? ", unless it has just died"
                                                         : "; give this one another --id");
}

/* Its topic id and index. */
static struct slice key_of(const struct replica_report *report)
{
    return slice_make(report, offsetof(struct replica_report, condition));
}

/* Before it can be elected, a returning broker loses its claim to what it may no longer hold. */
static void doubt_replicas(struct coord *coord, const struct register_request *request, int32_t id,
                           enum replica_condition unreported)
{
    struct table reports = {0};
    ARRAY_EACH (report, request->replicas)
        table_put(&reports, key_of(report), report);
    EACH_TOPIC (topic, coord) {
        for (int32_t i = 0; i < topic->partitions.count; i++) {
            struct cluster_partition next = topic->partitions.items[i];
            if (!broker_set_has(&next.replicas, id))
                continue;
            struct replica_report key = {.topic_id = topic->id, .index = i};
            const struct replica_report *report = table_get(&reports, key_of(&key));
            election_disqualify(&next, id,
                                report ? (enum replica_condition)report->condition : unreported);
            election_settle(coord, topic, i, next);
        }
    }
    table_free(&reports);
}

static enum replica_condition condition_of_unreported(struct coord *coord,
                                                      const struct register_request *request,
                                                      const struct cluster_broker *old)
{
    if (old == NULL)
        return REPLICA_SOUND;
    if (!uuid_equal(old->directory_id, request->broker.directory_id)) {
        coord_tell(coord, "broker %d has a new data directory; it copies its replicas afresh",
                   old->id);
        coord->health.uneasy = true;
        return REPLICA_LOST;
    }
    if (uuid_equal(old->process_id, request->broker.process_id))
        return REPLICA_SOUND;
    if (request->lost_journal)
        return REPLICA_LOST;
    /* One that has forgotten its last registration may have been restored from a backup. */
    return request->broker.epoch == old->epoch ? REPLICA_SOUND : REPLICA_SUSPECT;
}

/* A new process counts as a death followed by a start. */
static void admit(struct coord *coord, const struct register_request *request, int32_t id)
{
    struct cluster_broker *old = cluster_broker(&coord->cluster, id);
    brokers_note_present(coord, id)->connected = true;
    if (old && old->state != BROKER_DEAD && uuid_equal(old->process_id, request->broker.process_id))
        return;
    health_note_admitted(coord, id);
    enum replica_condition unreported = condition_of_unreported(coord, request, old);
    if (old && old->state != BROKER_DEAD)
        withdraw(coord, old, BROKER_DEAD);

    struct broker_record record = request->broker;
    record.id = id;
    record.epoch = coord_change(coord)->version;
    record.state = BROKER_LIVE;
    coord_record_broker(coord, cluster_put_broker(&coord->cluster, &record));
    doubt_replicas(coord, request, id, unreported);
    moves_grow_topics(coord);
}

void coord_register(struct coord *coord, const struct register_request *request,
                    struct register_response *response, struct arena *arena)
{
    struct refusal refusal;
    if (coord->mode == COORD_RECOVERING && !recover_take(coord, request, response, &refusal)) {
        ANSWER_REFUSAL(response, refusal, arena);
        return;
    }
    int32_t id =
        request->broker.id >= 0 ? request->broker.id : choose_id(&coord->cluster, &request->broker);
    if (!check_history(coord, request, id, &refusal) ||
        !wait_for_others(coord, request, id, &refusal) ||
        !check_identity(coord, request, id, &refusal)) {
        ANSWER_REFUSAL(response, refusal, arena);
        return;
    }
    admit(coord, request, id);
    response->broker_id = id;
}
