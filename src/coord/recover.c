/* Rebuilding a lost or outdated store from what the brokers remember.
 *
 * A broker stores each change before it acts on it, so the newest state among all
 * brokers holds every decision that has had any effect. One that the others remember
 * as dead is waited for too: it may since have come back, and led alone. */
#include "coord/internal.h"

#include <inttypes.h>

/* Far beyond what the lost coordinator can have given out with no broker remembering it.
 * Broker epochs and producer ids come from the version. */
#define VERSION_STEP 100000
#define EPOCH_STEP 1000

static const struct cluster *newest_state(const struct coord *coord)
{
    const struct cluster *newest = NULL;
    ARRAY_EACH (presence, coord->presences)
        if (presence->state && (newest == NULL || presence->state->version > newest->version))
            newest = presence->state;
    return newest;
}

/* A broker from a history that went another way may know topics that nobody else does. */
static void adopt_topics(struct cluster *cluster, const struct cluster *other)
{
    LIST_EACH (topic, &other->topics, struct cluster_topic, link) {
        if (cluster_topic_by_id(cluster, topic->id) ||
            cluster_topic(cluster, slice_text(topic->name)))
            continue;
        struct topic_record record = cluster_topic_record(topic);
        struct cluster_topic *adopted = cluster_put_topic(cluster, &record);
        ARRAY_ASSIGN(adopted->partitions, topic->partitions);
        cluster->partition_count += topic->partitions.count;
    }
}

static void rebuild(struct coord *coord, const struct cluster *newest)
{
    struct cluster *cluster = &coord->cluster;
    int64_t version = MAX(cluster->version, newest->version);
    struct cluster_change snapshot = cluster_snapshot(newest, &coord->arena);
    cluster_free(cluster);
    cluster_init(cluster);
    cluster_apply(cluster, &snapshot, NULL, &(struct error){0});
    ARRAY_EACH (presence, coord->presences) {
        const struct cluster *other = presence->state;
        if (other &&
            !cluster_descends_from(newest, other->version, cluster_run_of(other, other->version)))
            adopt_topics(cluster, other);
    }
    EACH_TOPIC (topic, coord) {
        ARRAY_EACH (partition, topic->partitions) {
            partition->leader_epoch += EPOCH_STEP;
            partition->version += EPOCH_STEP;
        }
    }
    coord_tell(coord, "rebuilt the store from the brokers: %zu topics, as of version %" PRId64,
               cluster->topics.count, newest->version);
    cluster->version = cluster->recovered_version = version + VERSION_STEP;
    coord_activate(coord);
    coord_change(coord)->whole = true;

    ARRAY_EACH (presence, coord->presences) {
        if (presence->state)
            cluster_free(presence->state);
        memory_free(presence->state);
        presence->state = NULL;
    }
}

static bool take_state(struct presence *presence, const struct cluster_change *state,
                       struct refusal *refusal)
{
    struct cluster *cluster = MEMORY_NEW(struct cluster);
    cluster_init(cluster);
    refusal->code = KAFKA_INVALID_REQUEST;
    if (cluster_apply(cluster, state, NULL, &refusal->error)) {
        presence->state = cluster;
        return true;
    }
    cluster_free(cluster);
    memory_free(cluster);
    return false;
}

static bool has_heard_all(struct coord *coord, const struct cluster *newest, bool tells)
{
    bool all = true;
    ARRAY_EACH (broker, newest->brokers) {
        if (brokers_presence(coord, broker->id))
            continue;
        all = false;
        if (tells)
            coord_tell(coord,
                       "recovery waits for broker %d at %s; if its data is lost too, start it "
                       "with an empty directory and --id %d",
                       broker->id, address_format(&broker->address).text, broker->id);
    }
    return all;
}

bool recover_take(struct coord *coord, const struct register_request *request,
                  struct register_response *response, struct refusal *refusal)
{
    const struct cluster *newest = newest_state(coord);
    struct uuid cluster_id = newest ? newest->id : coord->cluster.id;
    if (!brokers_check_cluster(request, cluster_id, refusal))
        return false;
    struct presence *presence = brokers_presence(coord, request->broker.id);
    bool is_new = presence == NULL;
    if (request->known_version > 0 && (is_new || presence->state == NULL)) {
        response->wants_state = !request->state.whole;
        if (response->wants_state)
            return refuse(refusal, KAFKA_COORDINATOR_LOAD_IN_PROGRESS,
                          "the coordinator is recovering");
        if (!take_state(brokers_note_present(coord, request->broker.id), &request->state, refusal))
            return false;
    }
    if (request->broker.id >= 0)
        brokers_note_present(coord, request->broker.id);

    newest = newest_state(coord);
    if (newest && has_heard_all(coord, newest, is_new && request->broker.id >= 0)) {
        rebuild(coord, newest);
        return true;
    }
    return refuse(refusal, KAFKA_COORDINATOR_LOAD_IN_PROGRESS,
                  "the coordinator is recovering, and waits for the other brokers");
}
